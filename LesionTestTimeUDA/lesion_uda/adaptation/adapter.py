"""Adapting a network to unlabelled scans. No label of a target scan can be passed in here."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from mr_lesion_common.network.devices import mixed_precision
from mr_lesion_common.network.randomness import Draw
from mr_lesion_common.network.torch_unet import UNet
from mr_lesion_common.network.training import Checkpoint, optimise
from mr_lesion_common.progress import Progress, silent

from ..preprocessing.scan import Scan
from ..segmentation.inference import fold_norms
from ..settings import Plan
from ..synthesis.augment import degrade, draw_affine, warp
from ..training.losses import dice_loss, supervised_loss
from ..training.patches import Example, draw_paper_batch, draw_pasted_batch, draw_patches
from .discriminator import Discriminator
from .self_labels import self_labels

CONSISTENCY, ADVERSARIAL = 0.3, 0.1
DISCRIMINATOR_RATE = 1e-4
MESSAGE = "Adapting"

Terms = dict[str, torch.Tensor]


class Adaptation(nn.Module):
    """A copy of a network on its way to the `targets`, of which it has made the `predictions`."""

    def __init__(
        self,
        network: UNet,
        targets: Sequence[Scan],
        predictions: Sequence[np.ndarray],
        source: Sequence[Example],
        plan: Plan,
        seed: int,
    ) -> None:
        super().__init__()
        self.plan, self.seed, self.source = plan, seed, source
        self.targets = [
            Example(scan, self_labels(scan, probability), str(index))
            for index, (scan, probability) in enumerate(zip(targets, predictions, strict=True))
        ]
        self.device = next(network.parameters()).device
        # Batch statistics stay fixed, as one scan would skew them; folding them in makes a step cheaper.
        self.network = fold_norms(network) if plan.self_taught else copy.deepcopy(network).eval()
        self.network.encoder.requires_grad_(not plan.self_taught)
        groups = [
            {"params": [p for p in self.network.parameters() if p.requires_grad], "lr": plan.learning_rate}
        ]
        if source:
            with torch.random.fork_rng([]):
                torch.manual_seed(seed)
                self.discriminator = Discriminator(
                    channels=sum(network.architecture.widths[:-1]), patch=plan.patch
                )
            groups.append({"params": list(self.discriminator.parameters()), "lr": DISCRIMINATOR_RATE})
        self.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizer = torch.optim.Adam(groups, foreach=True)  # Adam keeps the groups' states apart.

    def run(self, progress: Progress = silent, checkpoint: Checkpoint | None = None) -> int:
        """Returns the steps taken."""
        plan = self.plan
        return optimise(
            self,
            self.optimizer,
            self.losses,
            steps=plan.steps,
            seed=self.seed,
            decay=plan.self_taught,
            message=MESSAGE,
            progress=progress,
            checkpoint=checkpoint,
        )

    def losses(self, draw: Draw) -> Terms:
        n = self.plan.batch
        if not self.plan.self_taught:
            return self._paper_terms(draw, n)
        if not self.source:
            return self._own_term(draw, n)
        return self._own_term(draw, n // 2) | self._paper_terms(draw, max(2, n // 4))

    def _own_term(self, draw: Draw, n: int) -> Terms:
        batch = draw_pasted_batch(self.targets, draw, n=n, size=self.plan.patch)
        with mixed_precision(self.device):
            log_odds = self.network(batch.image)
        return {"own labels": supervised_loss(log_odds, batch.label, batch.weight, balanced=True)}

    def _paper_terms(self, draw: Draw, n: int) -> Terms:
        source = draw_paper_batch(self.source, draw, n=n, size=self.plan.patch)
        target = draw_patches(
            self.targets, draw, n=n, size=self.plan.patch, focus=0.5 * self.plan.self_taught
        )[:, :1]
        affine = draw_affine(draw, n)
        slices = torch.cat([source.image, target, degrade(warp(target, affine), draw)])
        with mixed_precision(self.device):
            features = self.network.features(slices)
            labelled, clean, augmented = self.network.head(features[-1]).float().split(n)
            domain = self.discriminator([x[: 2 * n] for x in features])
        is_target = (torch.arange(2 * n, device=self.device) >= n).float()
        return {
            "source": supervised_loss(labelled, source.label, source.weight, balanced=False),
            "consistency": CONSISTENCY * paired_consistency(clean.sigmoid(), augmented.sigmoid(), affine),
            "adversarial": ADVERSARIAL * functional.binary_cross_entropy_with_logits(domain, is_target),
        }


def paired_consistency(clean: torch.Tensor, augmented: torch.Tensor, affine: torch.Tensor) -> torch.Tensor:
    """Dice loss between the prediction on a warped slice and the warped prediction; both get gradients."""
    return dice_loss(warp(clean, affine), augmented)
