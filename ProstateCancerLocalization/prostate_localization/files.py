"""The prostate job from files to an output folder."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import SimpleITK as sitk

from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.nifti import write_nifti
from mr_lesion_common.io.output import atomic_folder, check_new_folder
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.report import write_result
from mr_lesion_common.result import versions

from .classifier.model import load_model
from .pipeline import analyse
from .reading import StudyFiles, read_study
from .result import ProstateResult
from .settings import Settings

SHIPPED_CHANNELS = ("t2", "adc", "hbv", "ktrans")


def predict_files(
    files: StudyFiles, output: Path, settings: Settings, *, progress: Progress = silent
) -> ProstateResult:
    check_new_folder(output)
    progress(Step("Reading"))
    study = read_study(files, _wanted(settings))
    result = analyse(study, settings, progress=progress).result(settings)
    write_result(result, output, {"pz": study.pz, **study.channels}, progress=progress)
    return result


def predict_case(case: Case, output: Path, settings: Settings) -> None:
    predict_files(StudyFiles.of_case(case, _wanted(settings)), output, settings)


def write_maps(maps: Mapping[str, sitk.Image], output: Path, record: Mapping[str, object]) -> None:
    with atomic_folder(output) as scratch:
        for name, image in maps.items():
            write_nifti(image, scratch / f"{name}.nii.gz")
        (scratch / "run.json").write_text(json.dumps({"versions": versions(), **record}, indent=1) + "\n")


def _wanted(settings: Settings) -> Sequence[str]:
    return load_model(settings.model).channels if settings.model else SHIPPED_CHANNELS
