"""The MS jobs from files to an output folder."""

from collections.abc import Sequence
from pathlib import Path

import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.images import as_magnitude, read_image
from mr_lesion_common.io.cohort import Case, check_numbered_visits
from mr_lesion_common.io.output import check_new_folder, checkpoint_path
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.report import read_result_files, write_result

from .anatomy.regions import find_anatomy
from .change.result import ChangeResult
from .naming import is_flair, role_of_file
from .pipeline import compare, segment
from .result import LesionResult
from .settings import Settings


def segment_files(
    flair: Path,
    output: Path,
    settings: Settings,
    *,
    brain: Path | None = None,
    also: Sequence[Path] = (),
    notes: Sequence[str] = (),
    progress: Progress = silent,
) -> LesionResult:
    """The paper's adaptation, if interrupted, goes on from `<output>.checkpoint`."""
    check_new_folder(output)
    progress(Step("Reading"))
    image, *others = (read_image(path, "FLAIR", is_flair) for path in (flair, *also))
    mask = read_image(brain, "brain mask") if brain else None

    resumable = output.resolve() if settings.adapt == "paper" else None
    result = segment(image, settings, brain=mask, also=others, resume_beside=resumable, progress=progress)
    result.record["warnings"] += notes
    write_result(result, output, {"flair": image}, progress=progress)
    if resumable:
        checkpoint_path(resumable).unlink(missing_ok=True)
    return result


def segment_case(case: Case, output: Path, settings: Settings, *, progress: Progress = silent) -> None:
    flair, brain = flair_path(case), case.named_by(role_of_file).files.get("brain")
    segment_files(
        flair, output, settings, brain=brain, notes=case.describe_unused([flair, brain]), progress=progress
    )


def compare_files(
    earlier: Path, later: Path, output: Path, settings: Settings, *, progress: Progress = silent
) -> ChangeResult:
    check_new_folder(output)
    progress(Step("Reading"))
    first, second = read_image(earlier, "earlier FLAIR", is_flair), read_image(later, "later FLAIR", is_flair)
    result = compare(first, second, settings, progress=progress)
    write_result(result, output, {"flair": second}, progress=progress)
    return result


def compare_cases(earlier: Case, later: Case, output: Path, settings: Settings) -> None:
    check_numbered_visits(earlier, later)
    compare_files(flair_path(earlier), flair_path(later), output, settings)


def flair_path(case: Case) -> Path:
    """A case's 'flair', or else its DICOM 'study' folder."""
    if (flair := case.named_by(role_of_file).files.get("flair") or case.files.get("study")) is None:
        raise InputError(
            f"{case.folder} has no FLAIR. Add flair.nii.gz, or a DICOM folder named flair or study."
        )
    return flair


def read_flair(case: Case) -> sitk.Image:
    return read_image(flair_path(case), "FLAIR", is_flair)


def read_result(folder: Path, flair: sitk.Image) -> LesionResult:
    """The result that `segment_files` wrote for this FLAIR."""
    probability, voxels, record = read_result_files(folder)
    maps = {name: read_image(folder / f"{name}.nii.gz") for name in ("unadapted", "uncertainty")}
    if "midline" in record:
        maps["anatomy"] = read_image(folder / "anatomy.nii.gz")
    else:  # Release 0.1 wrote none.
        anatomy = find_anatomy(as_magnitude(flair))
        maps["anatomy"], record["midline"] = anatomy.regions, anatomy.midline
    return LesionResult(probability, voxels, maps | {"brain": maps["anatomy"] > 0, "flair": flair}, record)
