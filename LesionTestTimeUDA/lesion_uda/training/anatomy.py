"""Training the anatomy network on synthetic heads: `python -m lesion_uda.training.anatomy --help`."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch.nn import functional

from mr_lesion_common.execution.command import CommandLine
from mr_lesion_common.io.output import check_new_file
from mr_lesion_common.network.checkpoint import Checkpoint
from mr_lesion_common.network.devices import mixed_precision, run_on
from mr_lesion_common.network.model_file import save_network
from mr_lesion_common.network.randomness import RandomSource
from mr_lesion_common.network.schedule import Schedule
from mr_lesion_common.network.torch_unet import TorchUNet
from mr_lesion_common.network.training import Terms, train_network
from mr_lesion_common.network.volumes import class_loss
from mr_lesion_common.progress import Progress, silent

from ..anatomy.classes import ARCHITECTURE, LEFT_OUTPUT, TASK
from ..synthesis.heads import HeadPatch, draw_head_patch
from ..synthesis.tissues import read_head

PATCH = (32, 80, 80)
SCHEDULE = Schedule(8000, batch=2, weight_decay=0.02, fix_norms_from=0.75)
SIDE_WEIGHT = 0.15


def anatomy_losses(network: TorchUNet, patches: Sequence[HeadPatch]) -> Terms:
    image, regions, left, known = (
        torch.stack([getattr(patch, name) for patch in patches])
        for name in ("image", "regions", "left", "known")
    )
    with mixed_precision(network.device):
        log_odds = network(image[:, None])
    tissue, side = log_odds.split([LEFT_OUTPUT, 1], 1)
    brain = (regions > 0) * known
    weights = SIDE_WEIGHT * brain / (brain.sum() + 2000)
    return {
        "regions": class_loss(tissue, regions, known),
        "side": functional.binary_cross_entropy_with_logits(
            side[:, 0], left.float(), weights, reduction="sum"
        ),
    }


def train_anatomy(labels: Path, output: Path, schedule: Schedule, *, progress: Progress = silent) -> None:
    check_new_file(output)
    heads = [read_head(path) for path in sorted(labels.iterdir())]
    checkpoint = Checkpoint.beside(output, schedule, [head.centre for head in heads])

    def losses(network: TorchUNet, random: RandomSource) -> Terms:
        chosen = random.rng.choice(len(heads), schedule.batch)
        return anatomy_losses(network, [draw_head_patch(heads[index], random, PATCH) for index in chosen])

    network, _ = run_on(
        "auto",
        lambda device: train_network(
            ARCHITECTURE, losses, schedule, device, progress=progress, checkpoint=checkpoint
        ),
    )
    save_network(
        network,
        {"task": TASK, "training": [{"schedule": asdict(schedule), "heads": len(heads)}]},
        output,
        half=True,
    )
    checkpoint.path.unlink(missing_ok=True)


def main(argv: Sequence[str] | None = None) -> int:
    def train(arguments: argparse.Namespace, progress: Progress) -> None:
        train_anatomy(
            arguments.labels, arguments.output, replace(SCHEDULE, steps=arguments.steps), progress=progress
        )

    command = CommandLine("anatomy", "Make the anatomy network.")
    parser = command.add(
        "train", train, "Train it on label maps of whole heads; run it again to resume.", "MODEL"
    )
    parser.add_argument("labels", type=Path, metavar="FOLDER")
    parser.add_argument("--steps", type=int, default=SCHEDULE.steps, metavar="N")
    return command.run(argv)


if __name__ == "__main__":
    sys.exit(main())
