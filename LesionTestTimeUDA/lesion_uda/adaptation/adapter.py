"""Adapting a network to unlabelled scans. No label of a target scan can be passed in here."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from mr_lesion_common.network.checkpoint import Checkpoint
from mr_lesion_common.network.devices import mixed_precision, one_thread, run_on
from mr_lesion_common.network.randomness import RandomSource
from mr_lesion_common.network.torch_unet import TorchUNet
from mr_lesion_common.network.training import Terms, optimise
from mr_lesion_common.progress import Progress, silent

from ..preprocessing.labelled import LabelledScan
from ..preprocessing.scan import Scan
from ..segmentation.model import Model
from ..settings import Plan
from ..synthesis.augment import degrade, draw_affine, warp
from ..synthesis.pool import FIRST_STREAM, draw_scans
from ..training.losses import dice_loss, supervised_loss
from ..training.patches import draw_patches, paper_augmented
from .discriminator import Discriminator
from .fitted_source import fitted_scans, self_labelled
from .safeguards import predict_or_fall_back

CONSISTENCY, ADVERSARIAL = 0.3, 0.1
DISCRIMINATOR_RATE = 1e-4


class Adaptation(nn.Module):
    """A copy of a model's network on its way to the `targets`, of which it has made the `predictions`."""

    def __init__(
        self,
        model: Model,
        targets: Sequence[Scan],
        predictions: Sequence[np.ndarray],
        source: Sequence[LabelledScan],
        plan: Plan,
        device: torch.device,
    ) -> None:
        super().__init__()
        self.plan, self.source, self.device = plan, source, device
        self.targets: list[LabelledScan] = []
        self.fitted: list[LabelledScan] = []
        random = RandomSource(seed=plan.schedule.seed, step=FIRST_STREAM)
        for index, (scan, probability) in enumerate(zip(targets, predictions, strict=True)):
            example, contrast = self_labelled(scan, probability, str(index))
            self.targets.append(example)
            self.fitted += fitted_scans(example, contrast, random) if plan.fitted_source else []
        # Batch statistics stay fixed, as one scan would skew them; folding them in makes a step cheaper.
        self.network = TorchUNet.of(model.network)
        if plan.freeze_encoder:
            self.network = self.network.with_folded_norms()
        self.network.encoder.requires_grad_(not plan.freeze_encoder)
        groups = [
            {
                "params": [p for p in self.network.parameters() if p.requires_grad],
                "lr": plan.schedule.learning_rate,
            }
        ]
        if source:
            with torch.random.fork_rng([]):
                torch.manual_seed(plan.schedule.seed)
                self.discriminator = Discriminator(
                    channels=sum(self.network.architecture.widths[:-1]),
                    patch=plan.patch // self.network.architecture.cell[0],
                )
            groups.append({"params": list(self.discriminator.parameters()), "lr": DISCRIMINATOR_RATE})
        self.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizer = torch.optim.Adam(groups, foreach=True)  # Adam keeps the groups' states apart.

    def run(self, progress: Progress = silent, checkpoint: Checkpoint | None = None) -> int:
        """Returns the steps taken."""
        return optimise(
            self, self.optimizer, self.losses, self.plan.schedule, "Adapting", progress, checkpoint
        )

    def losses(self, random: RandomSource) -> Terms:
        n = self.plan.schedule.batch
        if not self.plan.fitted_source:
            return self._paper_terms(random, n)
        if not self.source:
            return self._fitted_term(random, n)
        return self._fitted_term(random, max(1, n // 2)) | self._paper_terms(random, max(2, n // 4))

    def _fitted_term(self, random: RandomSource, n: int) -> Terms:
        batch = draw_patches(
            draw_scans(self.fitted, random.rng, n),
            random,
            size=self.plan.patch,
            slices=self.network.architecture.inputs,
        )
        with mixed_precision(self.device):
            log_odds = self.network(batch.image)[:, :1]
        return {"generated": supervised_loss(log_odds, batch.label, batch.weight, balanced=True)}

    def _paper_terms(self, random: RandomSource, n: int) -> Terms:
        size, depth = self.plan.patch, self.network.architecture.inputs
        source = draw_patches(draw_scans(self.source, random.rng, n), random, size=size, slices=depth)
        source = paper_augmented(source, random)
        target = draw_patches(draw_scans(self.targets, random.rng, n), random, size=size, slices=depth).image
        affine = draw_affine(random, n)
        slices = torch.cat([source.image, degrade(warp(target, affine), random), target])
        with mixed_precision(self.device):
            features = self.network.features(slices)
            labelled, augmented, clean = self.network.classify(features[-1])[:, :1].split(n)
            # It sees both domains sampled and augmented alike, or it would learn the augmentation.
            domain = self.discriminator([x[: 2 * n] for x in features])
        is_target = (torch.arange(2 * n, device=self.device) >= n).float()
        return {
            "source": supervised_loss(labelled, source.label, source.weight, balanced=False),
            "consistency": CONSISTENCY * paired_consistency(clean.sigmoid(), augmented.sigmoid(), affine),
            "adversarial": ADVERSARIAL * functional.binary_cross_entropy_with_logits(domain, is_target),
        }


@dataclass(frozen=True)
class Adapted:
    probabilities: list[np.ndarray] | None
    """None if adaptation failed."""
    steps: int
    device: str
    warnings: list[str]


def adapt_and_predict(
    model: Model,
    scans: Sequence[Scan],
    predictions: Sequence[np.ndarray],
    source: Sequence[LabelledScan],
    plan: Plan,
    device: str,
    *,
    wanted: int = 1,
    resume_beside: Path | None = None,
    progress: Progress = silent,
) -> Adapted:
    """Adapt to all `scans`, of which the model has made the `predictions`, and segment the first `wanted` again."""
    arrays = [scan.brain for scan in scans] + [example.label for example in source]
    checkpoint = Checkpoint.beside(resume_beside, (plan, model.sha256), arrays) if resume_beside else None
    warnings: list[str] = []

    def run(on: torch.device) -> Adapted:
        adaptation = Adaptation(model, scans, predictions, source, plan, on)
        steps = adaptation.run(progress, checkpoint)
        outcomes = [
            predict_or_fall_back(adaptation.network, scans[index], predictions[index], plan, progress)
            for index in range(wanted)
        ]
        if steps < plan.schedule.steps:
            warnings.append(f"Adaptation was stopped after {steps} of {plan.schedule.steps} steps.")
        if problem := next((problem for _, problem in outcomes if problem), None):
            warnings.append(f"{problem}, so the unadapted result is kept.")
        return Adapted(None if problem else [after for after, _ in outcomes], steps, on.type, warnings)

    with (
        one_thread() if plan.fitted_source else nullcontext()
    ):  # The paper's steps are large enough to share.
        return run_on(device, run, warnings.append)


def paired_consistency(clean: torch.Tensor, augmented: torch.Tensor, affine: torch.Tensor) -> torch.Tensor:
    """Dice loss between the prediction on a warped slice and the warped prediction; both get gradients."""
    return dice_loss(warp(clean, affine), augmented)
