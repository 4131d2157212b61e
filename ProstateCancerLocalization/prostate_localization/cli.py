"""The `prostate-localization` command. Each action imports what it needs, so that none pays for another."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mr_lesion_common.errors import InputError
from mr_lesion_common.execution.command import CommandLine, announce
from mr_lesion_common.io.output import check_new_folder, display
from mr_lesion_common.progress import Progress

from .settings import CRITERIA, PRESETS, Settings

if TYPE_CHECKING:
    from mr_lesion_common.execution.batch import BatchJob

NAMED = {"t2": "T2-weighted image", "adc": "ADC map", "hbv": "high-b image", "ktrans": "Ktrans map"}


def main(argv: Sequence[str] | None = None) -> int:
    command = CommandLine(
        "prostate-localization", "Localize cancer in the peripheral zone (PZ) on multiparametric MRI."
    )

    parser = command.add(
        "predict", _predict, "Map cancer in one study. F is an image file or a DICOM folder."
    )
    for name, text in NAMED.items():
        parser.add_argument(f"--{name}", type=Path, metavar="F", help=text)
    parser.add_argument(
        "--channel", action="append", default=[], metavar="NAME=F", help="any other channel of the model"
    )
    parser.add_argument(
        "--dwi", type=Path, metavar="F", help="multi-b diffusion to compute ADC and high-b from"
    )
    parser.add_argument(
        "--study", type=Path, metavar="DIR", help="DICOM study to pick the remaining channels from"
    )
    parser.add_argument("--pz", type=Path, required=True, metavar="F", help="peripheral-zone mask")
    parser.add_argument("--gland", type=Path, metavar="F", help="whole-gland mask, for side and level")
    parser.add_argument(
        "--slice", type=int, metavar="K", help="only this slice of the mask, from 0, feet to head"
    )
    _add_settings(parser)

    parser = command.add("train", _train, "Train a model on a labelled cohort.", "MODEL")
    _add_cohort(parser)
    parser.add_argument("--preset", choices=PRESETS, default="default")
    parser.add_argument(
        "--criterion", choices=CRITERIA, default="auc", help="how the SVM's parameters are selected"
    )
    parser.add_argument(
        "--t2-cohort", type=Path, metavar="COHORT", help="add T2 from a few cases, held to a prior"
    )

    _add_cohort(command.add("evaluate", _evaluate, "Compare all methods by nested leave-one-patient-out."))

    parser = command.add("dce", _dce, "Make kep, kel and IAUC maps from a dynamic series.")
    parser.add_argument("series", type=Path, metavar="SERIES", help="DICOM folder or 4D file")
    parser.add_argument(
        "--mask", type=Path, metavar="F", help="tissue to time the bolus in (default: the middle)"
    )
    timing = parser.add_mutually_exclusive_group()
    timing.add_argument("--frame-seconds", type=float, metavar="S", help="time between frames")
    timing.add_argument("--times", type=float, nargs="+", metavar="S", help="time of each frame")

    parser = command.add("dwi", _dwi, "Make ADC and computed high-b maps from multi-b diffusion.")
    parser.add_argument("series", type=Path, metavar="SERIES", help="DICOM folder or 4D file")
    parser.add_argument(
        "--b-values", type=float, nargs="+", metavar="B", help="for a 4D file with no .bval beside it"
    )
    parser.add_argument(
        "--high-b", type=float, default=1400.0, metavar="B", help="b-value to compute (default: 1400)"
    )

    _add_settings(command.add_batch(_batch_job))
    return command.run(argv)


def _add_cohort(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cohort", type=Path, metavar="COHORT")
    parser.add_argument("--channels", nargs="+", metavar="NAME", help="default: those that every case has")


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", type=Path, metavar="M", help="default: the shipped model for the channels given"
    )
    parser.add_argument(
        "--sensitivity", type=float, default=0.0, metavar="S", help="-3 to 3; higher marks more"
    )
    parser.add_argument("--no-crf", action="store_true", help="use the SVM alone")
    parser.add_argument("--no-register", action="store_true", help="do not register the channels to T2")


def _settings(arguments: argparse.Namespace) -> Settings:
    model = arguments.model and arguments.model.resolve()
    return Settings(
        model,
        getattr(arguments, "slice", None),
        arguments.sensitivity,
        not arguments.no_crf,
        not arguments.no_register,
    )


def _predict(arguments: argparse.Namespace, progress: Progress) -> None:
    from .files import predict_files
    from .reading import StudyFiles

    channels = {name: path for name in NAMED if (path := getattr(arguments, name))}
    for option in arguments.channel:
        name, _, path = option.partition("=")
        if not path or name.lower() in channels:
            raise InputError(
                f"'--channel {option}' is incomplete or repeats a channel. Write NAME=FILE, once for each."
            )
        channels[name.lower()] = Path(path)
    files = StudyFiles(channels, arguments.pz, arguments.gland, arguments.study, arguments.dwi)
    announce(
        predict_files(files, arguments.output, _settings(arguments), progress=progress), arguments.output
    )


def _train(arguments: argparse.Namespace, progress: Progress) -> None:
    from .training.fitting import train_cohort

    recipe = replace(PRESETS[arguments.preset], criterion=arguments.criterion)
    options = {"channels": arguments.channels, "t2_cohort": arguments.t2_cohort}
    model = train_cohort(arguments.cohort, arguments.output, recipe, **options, progress=progress)
    print(f"{arguments.output}: {', '.join(model.channels)}; {model.basis()}.")


def _evaluate(arguments: argparse.Namespace, progress: Progress) -> None:
    from .evaluation.report import evaluate

    for row in evaluate(arguments.cohort, arguments.output, channels=arguments.channels, progress=progress):
        print(f"{row['Method']:20} Dice {display(row['Dice'])}  AUC {display(row['AUC'])}  {row['Note']}")
    print(f"Report: {arguments.output / 'report.html'}")


def _dce(arguments: argparse.Namespace, progress: Progress) -> None:
    from .files import write_maps
    from .maps.dce import dce_maps
    from .maps.frames import read_dynamic
    from .reading import read_mask_file

    check_new_folder(arguments.output)
    frames = read_dynamic(arguments.series, frame_seconds=arguments.frame_seconds, times=arguments.times)
    result = dce_maps(
        frames, mask=read_mask_file(arguments.mask, "timing") if arguments.mask else None, progress=progress
    )
    write_maps(
        result.maps, arguments.output, {"bolus_s": result.bolus_seconds, "times_s": frames.axis.tolist()}
    )
    print(
        f"{len(frames.axis)} frames; the bolus arrives at {result.bolus_seconds:.1f} s. Maps: {arguments.output}"
    )


def _dwi(arguments: argparse.Namespace, progress: Progress) -> None:
    from .files import write_maps
    from .maps.dwi import diffusion_maps
    from .maps.frames import read_diffusion

    check_new_folder(arguments.output)
    frames = read_diffusion(arguments.series, arguments.b_values)
    record = {"b_values": frames.axis.tolist(), "high_b": arguments.high_b}
    write_maps(diffusion_maps(frames, arguments.high_b), arguments.output, record)
    print(f"b-values {', '.join(f'{b:g}' for b in sorted(set(frames.axis)))}. Maps: {arguments.output}")


def _batch_job(arguments: argparse.Namespace) -> "BatchJob":
    from mr_lesion_common.execution.batch import BatchJob

    from .classifier.model import load_model
    from .files import predict_case

    settings = _settings(arguments)
    identity = f"{replace(settings, model=None)} {load_model(settings.model).sha256 if settings.model else 'shipped'}"
    return BatchJob(partial(predict_case, settings=settings), identity, 0.5, {"Case score": "case_score"})


if __name__ == "__main__":
    sys.exit(main())
