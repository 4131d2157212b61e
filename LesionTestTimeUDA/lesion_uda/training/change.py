"""Training the change network on generated visits: `python -m lesion_uda.training.change --help`."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from mr_lesion_common.execution.command import CommandLine
from mr_lesion_common.io.cohort import list_case
from mr_lesion_common.io.output import check_new_file
from mr_lesion_common.network.architecture import Network
from mr_lesion_common.network.checkpoint import Checkpoint
from mr_lesion_common.network.devices import mixed_precision, run_on, to_tensor
from mr_lesion_common.network.feed import Feed
from mr_lesion_common.network.model_file import save_network
from mr_lesion_common.network.randomness import RandomSource
from mr_lesion_common.network.schedule import Schedule
from mr_lesion_common.network.torch_unet import TorchUNet
from mr_lesion_common.network.training import Terms, train_network
from mr_lesion_common.progress import Progress, silent

from ..change.model import ARCHITECTURE, SLICES, TASK
from ..synthesis.augment import blur, degrade, draw_affine, warp
from ..synthesis.pool import Material, Pool
from ..synthesis.scanners import change_scanner
from ..synthesis.visits import Visits, draw_visits
from .cases import read_labelled_scans
from .cuts import Cut
from .losses import supervised_loss
from .material import read_material
from .patches import MARGIN

PATCH = 80
SCHEDULE = Schedule(20_000, 14, 2e-3, weight_decay=0.05)
LESION_WEIGHT = 0.3


def cut_pairs(pool: Pool[Visits], n: int, random: RandomSource) -> list[torch.Tensor]:
    return [to_tensor(np.stack([_cut_pair(visits, random.rng) for visits in pool.draw(random, n)]), "cpu")]


def draw_pair_batch(patches: torch.Tensor, random: RandomSource) -> list[torch.Tensor]:
    """From `cut_pairs`: the slices of one scan and then of the other; the first's change; and its lesions."""
    affine = draw_affine(random, len(patches), degrees=18, scale=(0.88, 1.18), shear=0.05, shift=0.1)
    first, second, change, lesion, other = warp(patches, affine, size=PATCH).split(
        [SLICES, SLICES, 1, 1, 1], 1
    )
    unlike = random.per_image(0, 1.4, first).clamp(0.15, 1)  # One scanner gives two visits much alike.
    first, second = (
        torch.lerp(image, _at_its_visit(image, label, random), unlike)
        for image, label in ((first, lesion), (second, other))
    )
    noise = random.per_image(0.005, 0.03, first)
    both = torch.cat([first, _misregistered(second, random)], 1)
    first, second = change_scanner(both, torch.maximum(lesion, other), noise, random).split(SLICES, 1)
    second = second + (second - blur(second)) * random.per_image(-0.9, 0.3, second)
    return [torch.cat([first, second], 1), change, lesion]


def _cut_pair(visits: Visits, rng: np.random.Generator) -> np.ndarray:
    side = int(rng.integers(2))
    scan, other = visits.scans[side], visits.scans[1 - side]
    focus = visits.changed[side] if rng.random() < 0.65 else scan
    cut = Cut.draw(focus, rng, size=int(MARGIN * PATCH), focus=0.8, slabs=True)
    # The other visit's slices lie between these, and are interpolated.
    moved = replace(cut, depth=max(1, cut.depth + int(rng.integers(-1, 2)))) if cut.depth > 1 else cut
    pitch, offsets = abs(cut.pitch), cut.offsets(SLICES, scan)
    if pitch > 1:
        below = int(rng.integers(pitch))
        share = np.clip((below + rng.normal(0, 0.5)) / pitch, 0, 1)
        weights = {-below: 1 - share, pitch - below: share}
        spread = below / pitch * (1 - below / pitch)
    else:
        phase, error = rng.random(), rng.normal(0, 0.4 / scan.spacing[0] + 0.08)
        spread = phase * (1 - phase)
        weights = {-1: spread / 2 + max(-error, 0), 0: 1 - spread - abs(error), 1: spread / 2 + max(error, 0)}
    # Matching blurs the first scan alike.
    alike = spread * rng.uniform(0.3, 0.6)
    channels = _mixed(cut, scan.image, offsets, {-pitch: alike, 0: 1 - 2 * alike, pitch: alike})
    channels += _mixed(moved, other.image, offsets, weights)
    channels += [cut.label(volume) for volume in (visits.changes[side], scan.label, other.label)]
    return np.array(channels, np.float32)[..., :: rng.choice((-1, 1))]


def _mixed(cut: Cut, image: np.ndarray, offsets: np.ndarray, weights: dict[int, float]) -> list[np.ndarray]:
    """At each offset, the weighted sum of the slabs around it."""
    slab = cache(partial(cut.slab, image))
    return [
        np.sum([float(weight) * slab(offset + step) for step, weight in weights.items()], 0)
        for offset in offsets
    ]


def _at_its_visit(image: torch.Tensor, lesion: torch.Tensor, random: RandomSource) -> torch.Tensor:
    """The differences that are left after two scans have been matched in contrast."""
    brain, excess = image > 0, (image - 1).clamp(min=0)
    near = blur((blur(lesion) > 0.05).float())
    image = image + excess * (near * random.per_image(-0.18, 0.18, image) + 0.08 * random.field(14, image))
    image = (image.clamp(min=1e-3).log() * random.per_image(-0.12, 0.12, image).exp()).exp()
    mottle = random.per_image(0, 0.03, image) * random.field(4, image) + 0.015 * random.field(16, image)
    return degrade(image * (1 + mottle), random, bias=0.02) * brain


def _misregistered(image: torch.Tensor, random: RandomSource) -> torch.Tensor:
    """Moved by up to about a pixel, and not the same way everywhere."""
    shift = torch.cat([random.field(18, image) + random.per_image(-1, 1, image) for _ in range(2)], 1)
    shift = shift * random.per_image(0.05, 0.65, image) * 2 / PATCH
    line = torch.linspace(-1, 1, PATCH, device=image.device)
    grid = torch.stack(torch.meshgrid(line, line, indexing="xy"), -1) + shift.movedim(1, -1)
    return functional.grid_sample(image, grid, padding_mode="border", align_corners=True)


def _losses(network: TorchUNet, batch: Sequence[torch.Tensor]) -> Terms:
    images, *labels = batch
    with mixed_precision(network.device):
        outputs = network(images).split(1, 1)
    change, lesion = (
        supervised_loss(output, label, torch.ones_like(label), balanced=True)
        for output, label in zip(outputs, labels, strict=True)
    )
    return {"change": change, "lesion": LESION_WEIGHT * lesion}


def train_change(
    material: Material, output: Path, schedule: Schedule, *, workers: int = 0, progress: Progress = silent
) -> None:
    check_new_file(output)
    checkpoint = Checkpoint.beside(output, schedule, material.fingerprint())

    def train(device: torch.device) -> Network:
        pool = Pool(partial(draw_visits, material), schedule.seed, workers)
        feed = Feed(partial(cut_pairs, pool, schedule.batch), schedule, workers)
        return train_network(
            ARCHITECTURE,
            lambda network, random: _losses(network, draw_pair_batch(feed.take(random)[0], random)),
            schedule,
            device,
            progress=progress,
            checkpoint=checkpoint,
        )[0]

    network = run_on("auto", train)
    record = {"schedule": asdict(schedule), "heads": len(material.heads), "scans": len(material.real)}
    save_network(network, {"task": TASK, "training": [record]}, output, half=True)
    checkpoint.path.unlink(missing_ok=True)


def main(argv: Sequence[str] | None = None) -> int:
    def train(arguments: argparse.Namespace, progress: Progress) -> None:
        real = read_labelled_scans(
            [list_case(case) for case in arguments.cases], "standard", progress=progress
        )
        material = read_material(real, arguments.heads, arguments.shapes)
        schedule = replace(SCHEDULE, steps=arguments.steps)
        train_change(material, arguments.output, schedule, workers=arguments.workers, progress=progress)

    command = CommandLine("change", "Make the change network.")
    parser = command.add("train", train, "Train it on generated visits; run it again to resume.", "MODEL")
    parser.add_argument(
        "cases", type=Path, nargs="+", metavar="CASE", help="folders with a flair and a lesion"
    )
    parser.add_argument("--heads", type=Path, metavar="FOLDER")
    parser.add_argument("--shapes", type=Path, metavar="FOLDER")
    parser.add_argument("--steps", type=int, default=SCHEDULE.steps, metavar="N")
    parser.add_argument("--workers", type=int, default=0, metavar="N")
    return command.run(argv)


if __name__ == "__main__":
    sys.exit(main())
