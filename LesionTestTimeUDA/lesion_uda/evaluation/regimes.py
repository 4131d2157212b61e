"""The five regimes of the paper's comparison, on a labelled target cohort."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
import torch

from mr_lesion_common.network.torch_unet import TorchUNet
from mr_lesion_common.progress import Progress, Step

from ..adaptation.adapter import Adaptation
from ..adaptation.safeguards import predict_or_fall_back
from ..preprocessing.labelled import LabelledScan
from ..preprocessing.scan import Scan
from ..segmentation.inference import predict
from ..segmentation.model import Model
from ..settings import RECIPES, REGIMES, Plan
from ..synthesis.pool import Material
from ..training.cases import labelled
from ..training.lesions import train

NONE, CLASSIC, ONE_SHOT, TEST_TIME, SUPERVISED = REGIMES
GROUP = 3


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    person: str
    flair: sitk.Image
    scan: Scan
    lesion: sitk.Image


def training_sets(targets: Sequence[Target], regime: str) -> dict[tuple[Target, ...], list[Target]]:
    """The scans that each run learns from, with the scans that it is then tested on.

    People go in threes. A three's own scans are its test-time set, and the next three's its classic set.
    """
    people = list(dict.fromkeys(target.person for target in targets))
    sets: dict[tuple[Target, ...], list[Target]] = {}
    for target in targets:
        first = people.index(target.person) // GROUP * GROUP
        own, following = (
            [people[(start + step) % len(people)] for step in range(GROUP)]
            for start in (first, first + GROUP)
        )
        tested = people[first : first + GROUP] if len(people) > GROUP else [target.person]
        used = {
            NONE: [],
            ONE_SHOT: [target],
            TEST_TIME: [other for other in targets if other.person in own],
            CLASSIC: [other for other in targets if other.person in following and other.person not in tested],
            SUPERVISED: [other for other in targets if other.person not in tested],
        }[regime]
        sets.setdefault(tuple(used), []).append(target)
    return sets


def run_regimes(
    model: Model,
    targets: Sequence[Target],
    source: Sequence[LabelledScan],
    plan: Plan | None,
    regimes: Sequence[str],
    *,
    device: torch.device,
    progress: Progress,
) -> Iterator[tuple[str, Target, TorchUNet, np.ndarray, str | None]]:
    """For each regime and scan: the network, its probabilities, and why adaptation fell back if it did."""
    network = TorchUNet.of(model.network).to(device)
    before = {target: predict(network, target.scan) for target in targets}
    shared: dict[tuple[Target, ...], TorchUNet] = {}
    for regime in regimes:
        for used, tested in training_sets(targets, regime).items():

            def report(step: Step, message: str = f"{regime}: {tested[0].name}") -> None:
                progress(replace(step, message=message, stoppable=False))

            if regime == NONE or plan is None:
                yield from ((regime, target, network, before[target], None) for target in tested)
            elif regime == SUPERVISED:
                examples = [labelled(target.scan, target.lesion, target.person) for target in used]
                recipe = replace(
                    RECIPES["compact" if network.architecture.norm == "batch" else "paper"], patch=plan.patch
                )
                recipe = recipe.with_schedule(
                    steps=plan.schedule.steps,
                    batch=max(plan.schedule.batch, 8),
                    learning_rate=1e-3,
                    seed=plan.schedule.seed,
                )
                tuned = TorchUNet.of(
                    train(Material(examples), recipe, device, start=model.network, progress=report)[0]
                ).to(device)
                yield from ((regime, target, tuned, predict(tuned, target.scan), None) for target in tested)
            else:
                scans, predictions = [target.scan for target in used], [before[target] for target in used]
                if (adapted := shared.get(used)) is None:
                    adaptation = Adaptation(model, scans, predictions, source, plan, device)
                    adaptation.run(report)
                    adapted = adaptation.network
                if regime != ONE_SHOT:
                    shared[used] = adapted
                yield from (
                    (
                        regime,
                        target,
                        adapted,
                        *predict_or_fall_back(adapted, target.scan, before[target], plan),
                    )
                    for target in tested
                )
