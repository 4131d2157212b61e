"""The `lesion-uda` command. Each action imports what it needs, so that none pays for another."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mr_lesion_common.execution.command import CommandLine, announce
from mr_lesion_common.io.output import display
from mr_lesion_common.network.schedule import DEVICES
from mr_lesion_common.progress import Progress, duration

from .settings import ADAPTATIONS, RECIPES, REGIMES, SHIPPED_MODEL, Settings

if TYPE_CHECKING:
    from mr_lesion_common.execution.batch import BatchJob


def main(argv: Sequence[str] | None = None) -> int:
    command = CommandLine("lesion-uda", "Segment MS lesions on FLAIR with a U-Net that adapts to the scan.")

    parser = command.add(
        "segment", _segment, "Segment one scan. FLAIR and F are image files or DICOM folders."
    )
    parser.add_argument(
        "flair", type=Path, metavar="FLAIR", help="with or without skull; or a whole DICOM study"
    )
    parser.add_argument("--brain", type=Path, metavar="F", help="brain mask (default: found in the scan)")
    parser.add_argument(
        "--also", type=Path, action="append", default=[], metavar="FLAIR", help="a further scan to adapt on"
    )
    _add_settings(parser)

    parser = command.add("compare", _compare, "Find what changed between two scans of one person.")
    parser.add_argument("earlier", type=Path, metavar="EARLIER", help="a FLAIR, as for segment")
    parser.add_argument("later", type=Path, metavar="LATER", help="the results lie on its grid")
    _add_settings(parser)

    parser = command.add(
        "train", _train, "Train a model on labelled cohorts; run it again to resume.", "MODEL"
    )
    parser.add_argument("cohorts", type=Path, nargs="*", metavar="COHORT")
    parser.add_argument("--preset", choices=RECIPES, default="compact")
    parser.add_argument(
        "--widths", type=int, nargs="+", metavar="N", help="channels at each depth of the U-Net"
    )
    parser.add_argument(
        "--start",
        type=Path,
        metavar="M",
        help="continue from this model, which labels cases that have no mask",
    )
    parser.add_argument(
        "--heads", type=Path, metavar="FOLDER", help="label maps of heads, to generate scans from"
    )
    parser.add_argument(
        "--shapes", type=Path, metavar="FOLDER", help="lesion masks, to shape generated lesions"
    )
    parser.add_argument(
        "--workers", type=int, default=0, metavar="N", help="processes that cut patches, to keep a GPU busy"
    )
    _add_run(parser)

    parser = command.add("evaluate", _evaluate, "Compare the adaptation regimes on a labelled cohort.")
    parser.add_argument("cohort", type=Path, metavar="COHORT")
    parser.add_argument("--regimes", nargs="+", choices=REGIMES, default=REGIMES, help="default: all five")
    parser.add_argument(
        "--use-brain-masks", action="store_true", help="use the cohort's own, instead of the raw files alone"
    )
    _add_settings(parser)

    _add_settings(command.add_batch(_batch_job))
    return command.run(argv)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--adapt", choices=ADAPTATIONS, default="quick", help="default: quick")
    parser.add_argument("--source", type=Path, metavar="COHORT", help="labelled scans, for the paper's loss")
    parser.add_argument("--model", type=Path, metavar="M", help="default: the shipped model")
    parser.add_argument("--patch", type=int, metavar="N", help="side of a patch, instead of the preset's")
    _add_run(parser)


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", type=int, metavar="N", help="instead of the preset's")
    parser.add_argument("--batch", type=int, metavar="N", help="patches a step, instead of the preset's")
    parser.add_argument("--device", choices=DEVICES, default="auto")
    parser.add_argument("--seed", type=int, default=0, metavar="N")


def _settings(arguments: argparse.Namespace) -> Settings:
    paths = {name: path.resolve() for name in ("model", "source") if (path := getattr(arguments, name))}
    return Settings(
        **paths,
        **{name: getattr(arguments, name) for name in ("adapt", "device", "seed", "steps", "batch", "patch")},
    )


def _segment(arguments: argparse.Namespace, progress: Progress) -> None:
    from .adaptation.duration import estimate_seconds
    from .files import segment_files

    settings = _settings(arguments)
    if settings.adapt in ("thorough", "paper"):
        print(f"This will take {duration(estimate_seconds(settings))} on this computer's CPU.", flush=True)
    result = segment_files(
        arguments.flair,
        arguments.output,
        settings,
        brain=arguments.brain,
        also=arguments.also,
        progress=progress,
    )
    announce(result, arguments.output)


def _compare(arguments: argparse.Namespace, progress: Progress) -> None:
    from .files import compare_files

    result = compare_files(
        arguments.earlier, arguments.later, arguments.output, _settings(arguments), progress=progress
    )
    announce(result, arguments.output)


def _train(arguments: argparse.Namespace, progress: Progress) -> None:
    from .training.cohorts import train_cohorts

    recipe = RECIPES[arguments.preset].with_schedule(
        steps=arguments.steps, batch=arguments.batch, seed=arguments.seed
    )
    if arguments.widths:
        recipe = recipe.with_widths(tuple(arguments.widths))
    train_cohorts(
        arguments.cohorts,
        arguments.output,
        recipe,
        start=arguments.start,
        heads=arguments.heads,
        shapes=arguments.shapes,
        device=arguments.device,
        workers=arguments.workers,
        progress=progress,
    )
    print(f"Model: {arguments.output}")


def _evaluate(arguments: argparse.Namespace, progress: Progress) -> None:
    from .evaluation.report import evaluate

    options = {"regimes": arguments.regimes, "use_brain": arguments.use_brain_masks}
    for row in evaluate(
        arguments.cohort, arguments.output, _settings(arguments), **options, progress=progress
    ):
        print(
            f"{row['Method']:11}",
            *(f"{name} {display(row[name])} " for name in ("Rank", "Dice", "LFPR", "LTPR")),
        )
    print(f"Report: {arguments.output / 'report.html'}")


def _batch_job(arguments: argparse.Namespace) -> "BatchJob":
    from mr_lesion_common.execution.batch import BatchJob
    from mr_lesion_common.network.model_file import load_network

    from .anatomy.regions import SHIPPED_ANATOMY
    from .files import compare_cases, segment_case
    from .segmentation.model import load_model

    settings = _settings(arguments)
    model = load_model(settings.model or SHIPPED_MODEL)
    networks = model.sha256, load_network(SHIPPED_ANATOMY).sha256
    identity = str((settings.plan, settings.source and settings.source.name, *networks))
    return BatchJob(
        partial(segment_case, settings=settings),
        identity,
        2.0,
        compare=partial(compare_cases, settings=settings) if model.preprocessing == "standard" else None,
        compare_columns={word.capitalize(): word for word in ("new", "enlarged", "shrunk", "resolved")},
    )


if __name__ == "__main__":
    sys.exit(main())
