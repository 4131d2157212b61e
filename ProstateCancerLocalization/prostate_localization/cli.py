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

from .settings import CRITERIA, PRESETS, ZONES, Settings

if TYPE_CHECKING:
    from mr_lesion_common.execution.batch import BatchJob

NAMED = {"t2": "T2-weighted image", "adc": "ADC map", "hbv": "high-b image", "ktrans": "Ktrans map"}


def main(argv: Sequence[str] | None = None) -> int:
    command = CommandLine("prostate-localization", "Localize prostate cancer on multiparametric MRI.")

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
    masks = parser.add_mutually_exclusive_group()
    masks.add_argument(
        "--pz", type=Path, metavar="F", help="assess only this peripheral zone (default: the whole gland)"
    )
    masks.add_argument(
        "--zones", type=Path, metavar="F", help="your own two zones (default: found on the T2)"
    )
    parser.add_argument("--psa", type=float, metavar="NG_PER_ML", help="for the PSA density")
    parser.add_argument("--gland", type=Path, metavar="F", help="whole-gland mask, for side and level")
    parser.add_argument(
        "--slice", type=int, metavar="K", help="only this slice of the mask, from 0, feet to head"
    )
    _add_settings(parser)

    parser = command.add(
        "zones", _zones, "Outline the peripheral zone and the rest of the gland on an axial T2."
    )
    parser.add_argument("t2", type=Path, metavar="T2", help="an image file, a DICOM series or a whole study")

    parser = command.add("train", _train, "Train a model on a labelled cohort.", "MODEL")
    _add_cohort(parser)
    parser.add_argument("--preset", choices=PRESETS, default="default")
    parser.add_argument(
        "--criterion", choices=CRITERIA, default="auc", help="how the SVM's parameters are selected"
    )
    parser.add_argument(
        "--t2-cohort", type=Path, metavar="COHORT", help="add T2 from a few cases, held to a prior"
    )
    parser.add_argument(
        "--gland-cohort",
        type=Path,
        metavar="COHORT",
        help="whole volumes, to set the lesion level for whole glands on",
    )

    parser.add_argument(
        "--computed-high-b",
        action="store_true",
        help="for studies with no high-b image: compute one from T2 and ADC",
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
    parser.add_argument(
        "--zone", choices=ZONES, default="pz", help="'tz' is the gland less the PZ (default: pz)"
    )


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        type=Path,
        action="append",
        default=[],
        metavar="M",
        help="in place of the shipped model for its zone",
    )
    parser.add_argument(
        "--sensitivity", type=float, default=0.0, metavar="S", help="-3 to 3; higher marks more"
    )
    parser.add_argument("--no-crf", action="store_true", help="use the SVM alone")
    parser.add_argument("--no-register", action="store_true", help="do not register the channels to T2")


def _settings(arguments: argparse.Namespace) -> Settings:
    model = tuple(path.resolve() for path in arguments.model)
    return Settings(
        model,
        getattr(arguments, "slice", None),
        arguments.sensitivity,
        not arguments.no_crf,
        not arguments.no_register,
        getattr(arguments, "psa", None),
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
    files = StudyFiles(
        channels, arguments.pz, arguments.gland, arguments.study, arguments.dwi, arguments.zones
    )
    announce(
        predict_files(files, arguments.output, _settings(arguments), progress=progress), arguments.output
    )


def _zones(arguments: argparse.Namespace, progress: Progress) -> None:
    from .files import write_zones

    volumes = write_zones(arguments.t2, arguments.output)
    print(
        f"Gland {volumes['gland_ml']:.1f} mL, TZ {volumes['tz_ml']:.1f} mL. Zones: {arguments.output / 'zones.nii.gz'}"
    )


def _train(arguments: argparse.Namespace, progress: Progress) -> None:
    from .training.fitting import train_cohort

    recipe = replace(PRESETS[arguments.preset], criterion=arguments.criterion, zone=arguments.zone)
    options = {
        "channels": arguments.channels,
        "t2_cohort": arguments.t2_cohort,
        "computed_high_b": arguments.computed_high_b,
        "gland_cohort": arguments.gland_cohort,
    }
    model = train_cohort(arguments.cohort, arguments.output, recipe, **options, progress=progress)
    print(f"{arguments.output}: {', '.join(model.channels)}; {model.basis()}.")


def _evaluate(arguments: argparse.Namespace, progress: Progress) -> None:
    from .evaluation.report import evaluate

    for row in evaluate(
        arguments.cohort,
        arguments.output,
        channels=arguments.channels,
        zone=arguments.zone,
        progress=progress,
    ):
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
    identity = f"{replace(settings, model=None)} {[load_model(path).sha256 for path in settings.models]}"
    return BatchJob(
        partial(predict_case, settings=settings),
        identity,
        0.5,
        {"Case score": "case_score", "Gland (mL)": "gland_ml"},
    )


if __name__ == "__main__":
    sys.exit(main())
