"""The cases of a cohort as prepared scans with labels."""

from collections.abc import Sequence

import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.images import as_intensity, as_mask
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.provenance import check_together
from mr_lesion_common.network.architecture import Evaluator
from mr_lesion_common.progress import Progress, Step, silent

from ..preprocessing.labelled import LabelledScan
from ..preprocessing.scan import Scan, prepare
from ..segmentation.inference import predict


def prepare_case(
    case: Case, preprocessing: str, *, use_brain: bool = True
) -> tuple[sitk.Image, Scan, sitk.Image | None]:
    """The FLAIR, the same prepared, and the lesion mask if the case has one."""
    roles = [role for role in ("flair", "lesion", "brain")[: 2 + use_brain] if role in case.files]
    images = {role: case.read(role) for role in roles}
    try:
        check_together({case.files[role].name: image for role, image in images.items()})
        flair = as_intensity(images["flair"], "The FLAIR")
        brain = as_mask(images["brain"], "The brain mask") if "brain" in images else None
        lesion = (
            as_mask(images["lesion"], "The lesion mask", may_be_empty=True) if "lesion" in images else None
        )
        scan = prepare(flair, brain, preprocessing=preprocessing)
        if (
            lesion is not None
            and sitk.GetArrayViewFromImage(lesion).any()
            and not scan.take(lesion)[scan.brain].any()
        ):
            raise InputError("The lesion mask lies outside the brain. Give the mask of this FLAIR.")
    except InputError as error:
        raise InputError(f"In {case.folder}: {error}") from error
    return flair, scan, lesion


def labelled(scan: Scan, lesion: sitk.Image, person: str) -> LabelledScan:
    return LabelledScan.of(scan, scan.take(lesion), person)


def read_labelled_scans(
    cases: Sequence[Case],
    preprocessing: str,
    *,
    teacher: Evaluator | None = None,
    progress: Progress = silent,
) -> list[LabelledScan]:
    """`teacher` labels the cases that have no lesion mask."""
    examples = []
    for index, case in enumerate(cases):
        progress(Step("Reading labelled scans", index, len(cases)))
        _, scan, lesion = prepare_case(case, preprocessing)
        person = str(case.folder.with_name(case.person))
        if lesion is not None:
            examples.append(labelled(scan, lesion, person))
        elif teacher is not None:
            examples.append(LabelledScan.model_labelled(scan, predict(teacher, scan), person))
    if cases and not any(example.lesions for example in examples):
        raise InputError("No labelled scan has a lesion. Add cases whose lesion masks are not empty.")
    return examples
