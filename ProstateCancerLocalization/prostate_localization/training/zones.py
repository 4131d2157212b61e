"""Training the zone network: `python -m prostate_localization.training.zones --help`."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

from mr_lesion_common.execution.command import CommandLine
from mr_lesion_common.geometry import as_slices, on_grid, resample_array
from mr_lesion_common.images import as_intensity, as_mask, read_image
from mr_lesion_common.io.cohort import Case, read_cohort
from mr_lesion_common.io.output import check_new_file
from mr_lesion_common.network.checkpoint import Checkpoint
from mr_lesion_common.network.devices import mixed_precision, run_on
from mr_lesion_common.network.model_file import load_network, save_network
from mr_lesion_common.network.randomness import RandomSource
from mr_lesion_common.network.schedule import Schedule
from mr_lesion_common.network.torch_unet import TorchUNet
from mr_lesion_common.network.training import Terms, train_network
from mr_lesion_common.network.volumes import class_loss
from mr_lesion_common.progress import Progress, silent

from ..zones.input import ARCHITECTURE, PZ, TASK, TZ
from ..zones.segmentation import find_zones
from .gland_shapes import GlandShape
from .zone_patches import Pelvis, draw_zone_patch

PATCH = (24, 96, 96)
"""With 16 slices the coarsest level has two, on which torch's bfloat16 convolution gives wrong gradients."""
SCHEDULE = Schedule(7000, batch=2, weight_decay=0.05, fix_norms_from=0.75)


def reference_zones(case: Case) -> sitk.Image:
    """A case's 'pz' and 'gland' as one label map."""
    gland = as_mask(case.read("gland"), "The gland mask")
    pz = resample_array(as_mask(case.read("pz"), "The PZ mask", may_be_empty=True), gland, nearest=True)
    return on_grid(np.where(pz, PZ, TZ * sitk.GetArrayViewFromImage(gland)).astype(np.uint8), gland)


def read_shape(path: Path) -> GlandShape:
    """Odd labels are the PZ and even ones the TZ."""
    image = as_slices(read_image(path), "axial")
    labels = sitk.GetArrayViewFromImage(image)
    return GlandShape.of(on_grid(((labels > 0) * (TZ - labels % 2)).astype(np.uint8), image))


def train_zones(
    cases: Sequence[Case],
    shape_folder: Path,
    other_organs: Sequence[Path],
    output: Path,
    schedule: Schedule,
    *,
    start: Path | None = None,
    progress: Progress = silent,
) -> None:
    """With `start`, training continues from that network, which also labels the cases that have no 'pz'."""
    check_new_file(output)
    first, men = load_network(start) if start else None, []
    cases = [case for case in cases if start or "pz" in case.files]
    for case in cases:
        t2 = as_intensity(case.read("t2"), "The T2")
        men.append(
            Pelvis.of(
                t2, find_zones(t2, start) if start and "pz" not in case.files else reference_zones(case)
            )
        )
    shapes = [read_shape(path) for path in sorted(shape_folder.iterdir())]
    others = [Pelvis.of(as_intensity(read_image(path), "The scan"), None) for path in other_organs]
    checkpoint = Checkpoint.beside(
        output,
        (schedule, first and first.sha256, [case.name for case in cases]),
        [shape.radii for shape in shapes],
    )

    def losses(network: TorchUNet, random: RandomSource) -> Terms:
        batch = torch.stack(
            [draw_zone_patch(men, shapes, others, random, PATCH) for _ in range(schedule.batch)]
        )
        known = batch[:, 3] > 0.5
        zones = batch[:, 1:3] / batch[:, 3:].clamp(min=0.5)
        with mixed_precision(network.device):
            log_odds = network(batch[:, :1])
        labels = torch.cat([(1 - zones.sum(1, keepdim=True)).clamp(min=0), zones], 1)
        return {"zones": class_loss(log_odds, labels, known.float())}

    network, _ = run_on(
        "auto",
        lambda device: train_network(
            first.network if first else ARCHITECTURE,
            losses,
            schedule,
            device,
            progress=progress,
            checkpoint=checkpoint,
        ),
    )
    record = {
        "schedule": asdict(schedule),
        "patients": len(men),
        "model_labelled_patients": sum("pz" not in case.files for case in cases),
        "shapes": len(shapes),
    }
    save_network(
        network,
        {"task": TASK, "training": [*(first.record["training"] if first else []), record]},
        output,
        half=True,
    )
    checkpoint.path.unlink(missing_ok=True)


def main(argv: Sequence[str] | None = None) -> int:
    def train(arguments: argparse.Namespace, progress: Progress) -> None:
        cases = [case for cohort in arguments.cohorts for case in read_cohort(cohort, roles=["t2"])]
        schedule = replace(SCHEDULE, steps=arguments.steps, seed=arguments.seed)
        train_zones(
            cases,
            arguments.shapes,
            arguments.other_organs,
            arguments.output,
            schedule,
            start=arguments.start,
            progress=progress,
        )

    command = CommandLine("zones", "Make the zone network.")
    parser = command.add("train", train, "Train it on cohorts of T2s; run it again to resume.", "MODEL")
    parser.add_argument("cohorts", type=Path, nargs="+", metavar="COHORT")
    parser.add_argument("--shapes", type=Path, required=True, metavar="FOLDER", help="zone maps of other men")
    parser.add_argument(
        "--other-organs", type=Path, nargs="+", default=[], metavar="F", help="scans with no prostate"
    )
    parser.add_argument("--start", type=Path, metavar="M", help="continue from this network")
    parser.add_argument("--steps", type=int, default=SCHEDULE.steps, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    return command.run(argv)


if __name__ == "__main__":
    sys.exit(main())
