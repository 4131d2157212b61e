"""The MS job from files to an output folder."""

from collections.abc import Sequence
from pathlib import Path

from mr_lesion_common.errors import InputError
from mr_lesion_common.images import read_image
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.output import check_new_folder, checkpoint_path
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.report import write_result

from .anatomy.contrast import is_flair
from .pipeline import segment
from .result import LesionResult
from .settings import Settings


def segment_files(
    flair: Path,
    output: Path,
    settings: Settings,
    *,
    brain: Path | None = None,
    also: Sequence[Path] = (),
    progress: Progress = silent,
) -> LesionResult:
    """The paper's adaptation, if interrupted, goes on from `<output>.checkpoint`."""
    check_new_folder(output)
    progress(Step("Reading"))
    image, *others = (read_image(path, "FLAIR", is_flair) for path in (flair, *also))
    mask = read_image(brain, "brain mask") if brain else None

    resumable = output.resolve() if settings.adapt == "paper" else None
    result = segment(image, settings, brain=mask, also=others, resume_beside=resumable, progress=progress)
    write_result(result, output, {"flair": image}, progress=progress)
    if resumable:
        checkpoint_path(resumable).unlink(missing_ok=True)
    return result


def segment_case(case: Case, output: Path, settings: Settings) -> None:
    """One case of a batch: its 'flair', or else the FLAIR in its DICOM 'study' folder."""
    flair = case.files.get("flair") or case.files.get("study")
    if flair is None:
        raise InputError(
            f"{case.folder} has no FLAIR. Add flair.nii.gz, or a DICOM folder named flair or study."
        )
    segment_files(flair, output, settings, brain=case.files.get("brain"))
