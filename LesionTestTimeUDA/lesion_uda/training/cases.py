"""The cases of a cohort as prepared scans with labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import array_spacing
from mr_lesion_common.images import as_intensity, as_mask
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.provenance import check_together
from mr_lesion_common.measures.lesions import find_lesions
from mr_lesion_common.network.architecture import Evaluator
from mr_lesion_common.progress import Progress, Step, silent

from ..anatomy.classes import Region
from ..preprocessing.scan import Scan, prepare
from ..segmentation.inference import predict


@dataclass(frozen=True)
class LabelledScan:
    """A scan with labels from 0 to 1; where `known` is False they are not trusted."""

    scan: Scan
    label: np.ndarray
    person: str = ""
    known: np.ndarray | None = None

    @classmethod
    def model_labelled(cls, scan: Scan, probability: np.ndarray, person: str = "") -> "LabelledScan":
        """Labels from a model's own confident answers."""
        return cls(scan, probability > 0.5, person, (probability < 0.1) | (probability > 0.5))

    @cached_property
    def brain_voxels(self) -> np.ndarray:
        return np.argwhere(self.scan.brain[:, ::4, ::4]) * (1, 4, 4)

    @cached_property
    def lining(self) -> np.ndarray:
        """From 0 to 1, the thin wall of the ventricles, which is bright on many scanners."""
        ventricles = (self.scan.regions == Region.VENTRICLES) & (self.scan.image < 0.6)
        near = ndimage.gaussian_filter(
            ventricles.astype(np.float32), 1.5 / array_spacing(self.scan.grid), truncate=3
        )
        return (np.clip(5 * near, 0, 1) * np.clip((self.scan.image - 0.5) / 0.35, 0, 1)).astype(np.float16)

    @cached_property
    def lesions(self) -> list[np.ndarray]:
        return find_lesions(self.label > 0.5)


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
    return LabelledScan(scan, scan.take(lesion).astype("float16"), person)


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
    if not any(example.lesions for example in examples):
        raise InputError("No labelled scan has a lesion. Add cases whose lesion masks are not empty.")
    return examples
