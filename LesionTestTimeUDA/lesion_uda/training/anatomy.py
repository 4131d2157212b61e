"""Training the anatomy network on synthetic heads: `python -m lesion_uda.training.anatomy --help`."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch
from torch.nn import functional

from mr_lesion_common.execution.command import CommandLine
from mr_lesion_common.io.output import check_new_file
from mr_lesion_common.network.architecture import Network
from mr_lesion_common.network.checkpoint import Checkpoint
from mr_lesion_common.network.devices import mixed_precision, run_on
from mr_lesion_common.network.feed import Feed
from mr_lesion_common.network.model_file import save_network
from mr_lesion_common.network.randomness import RandomSource
from mr_lesion_common.network.schedule import Schedule
from mr_lesion_common.network.torch_unet import TorchUNet
from mr_lesion_common.network.training import Terms, train_network
from mr_lesion_common.network.volumes import class_loss
from mr_lesion_common.progress import Progress, silent

from ..anatomy.classes import ARCHITECTURE, LEFT_OUTPUT, TASK
from ..synthesis.heads import draw_head_patch
from ..synthesis.tissues import Head, read_head

PATCH = (32, 80, 80)
SCHEDULE = Schedule(12_500, batch=2, weight_decay=0.02, fix_norms_from=0.75)
SIDE_WEIGHT = 0.15


def draw_anatomy_batch(heads: Sequence[Head], n: int, random: RandomSource) -> list[torch.Tensor]:
    patches = [
        draw_head_patch(heads[index], random, PATCH) for index in random.rng.choice(len(heads), n).tolist()
    ]
    return [
        torch.stack([getattr(patch, name) for patch in patches])
        for name in ("image", "regions", "left", "known")
    ]


def anatomy_losses(network: TorchUNet, batch: Sequence[torch.Tensor]) -> Terms:
    image, regions, left, known = batch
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


def train_anatomy(
    labels: Path, output: Path, schedule: Schedule, *, workers: int = 0, progress: Progress = silent
) -> None:
    check_new_file(output)
    heads = [read_head(path) for path in sorted(labels.iterdir())]
    checkpoint = Checkpoint.beside(output, schedule, [head.centre for head in heads])

    def train(device: torch.device) -> Network:
        feed = Feed(partial(draw_anatomy_batch, heads, schedule.batch), schedule, workers)
        return train_network(
            ARCHITECTURE,
            lambda network, random: anatomy_losses(network, feed.take(random)),
            schedule,
            device,
            progress=progress,
            checkpoint=checkpoint,
        )[0]

    network = run_on("auto", train)
    save_network(
        network,
        {"task": TASK, "training": [{"schedule": asdict(schedule), "heads": len(heads)}]},
        output,
        half=True,
    )
    checkpoint.path.unlink(missing_ok=True)


def main(argv: Sequence[str] | None = None) -> int:
    def train(arguments: argparse.Namespace, progress: Progress) -> None:
        schedule = replace(SCHEDULE, steps=arguments.steps)
        train_anatomy(
            arguments.labels, arguments.output, schedule, workers=arguments.workers, progress=progress
        )

    command = CommandLine("anatomy", "Make the anatomy network.")
    parser = command.add(
        "train", train, "Train it on label maps of whole heads; run it again to resume.", "MODEL"
    )
    parser.add_argument("labels", type=Path, metavar="FOLDER")
    parser.add_argument("--steps", type=int, default=SCHEDULE.steps, metavar="N")
    parser.add_argument("--workers", type=int, default=0, metavar="N")
    return command.run(argv)


if __name__ == "__main__":
    sys.exit(main())
