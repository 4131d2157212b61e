"""A labelled cohort as pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import covered, mask_points
from mr_lesion_common.images import as_mask, is_scan
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.provenance import check_together
from mr_lesion_common.progress import Progress, Step, silent

from ..channels import LABELS, in_order
from ..classifier.features import Pixels, extract
from ..classifier.model import Model
from ..preprocessing.prepare import prepare
from ..reading import StudyFiles, read_study
from ..settings import Recipe
from ..study import MASK_ROLES, Study


@dataclass(frozen=True, eq=False)
class LabelledCase:
    name: str
    person: str
    study: Study
    pixels: Pixels
    y: np.ndarray

    @cached_property
    def has_cancer(self) -> bool:
        return bool(self.y.any())

    @cached_property
    def slices(self) -> np.ndarray:
        return self.pixels.mask.nonzero()[0]

    @cached_property
    def neighbour_sums(self) -> np.ndarray:
        return self.pixels.graph.neighbour_sums(self.y)


def shared_channels(cases: Sequence[Case], wanted: Sequence[str] | None = None) -> tuple[str, ...]:
    """`wanted`, or else the channels that every case has. A file of an unknown name is one if it holds a scan."""
    if wanted:
        return in_order({name.lower() for name in wanted})
    roles = set.intersection(*(set(case.files) for case in cases)) - {*MASK_ROLES, "study"}
    if shared := [role for role in roles if role in LABELS or is_scan(cases[0].read(role))]:
        return in_order(shared)
    raise InputError("The cases share no channel. Give each the same images, such as adc.nii.gz.")


def read_labelled_cases(
    cases: Sequence[Case], channels: Sequence[str], recipes: Sequence[Recipe], progress: Progress = silent
) -> list[list[LabelledCase]]:
    """For each recipe, every case under its features."""
    groups: list[list[LabelledCase]] = [[] for _ in recipes]
    for index, case in enumerate(cases):
        progress(Step("Reading cases", index, len(cases)))
        try:
            study, labels = read_study(StudyFiles.of_case(case, channels), channels), case.read("lesion")
            for missing in set(channels) - set(study.channels):
                case.path(missing)
            check_together({"the PZ mask": study.pz, "the lesion mask": labels})
            study, lesion = prepare(study)[0], as_mask(labels, "The lesion mask", lesions=True)
            if not covered(mask_points(study.pz), lesion).any():
                raise InputError("The lesion mask lies away from the PZ mask. Give the masks of one scan.")
            for recipe, group in zip(recipes, groups, strict=True):
                pixels = extract(study, recipe.features, recipe.spacing_mm)
                group.append(LabelledCase(case.name, case.person, study, pixels, pixels.take(lesion)))
        except InputError as error:
            raise InputError(f"In {case.folder}: {error}") from error
    return groups


def pooled(cases: Sequence[LabelledCase]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([case.pixels.x for case in cases]), np.concatenate([case.y for case in cases])


def pooled_log_odds(model: Model, cases: Sequence[LabelledCase]) -> np.ndarray:
    return np.concatenate([model.log_odds(case.pixels.features) for case in cases])


def census(cases: Sequence[LabelledCase]) -> dict[str, int]:
    return {
        "patients": len({case.person for case in cases}),
        "cancers": len({case.person for case in cases if case.has_cancer}),
        "pixels": sum(len(case.y) for case in cases),
    }
