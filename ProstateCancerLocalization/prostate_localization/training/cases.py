"""A labelled cohort as pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import covered, mask_points, resample
from mr_lesion_common.images import as_mask, is_scan
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.provenance import check_together
from mr_lesion_common.progress import Progress, Step, silent

from ..channels import LABELS, in_order
from ..classifier.decision import Classifier
from ..classifier.features import Pixels, WorkingGrid
from ..classifier.model import Model
from ..preprocessing.prepare import prepare
from ..reading import StudyFiles, read_study, role_of_file
from ..settings import Recipe
from ..study import MASK_ROLES, Study
from ..zones.masks import peripheral_zone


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

    def for_model(self, model: Model) -> "LabelledCase":
        return replace(self, pixels=WorkingGrid(self.study, model.spacing_mm).for_model(model))

    def classifier(self, model: Model) -> Classifier:
        return Classifier({model.zone: model}, {model.zone: self.pixels})

    @cached_property
    def neighbour_sums(self) -> np.ndarray:
        return self.pixels.graph.neighbour_sums(self.y)


def shared_channels(cases: Sequence[Case], wanted: Sequence[str] | None = None) -> tuple[str, ...]:
    """`wanted`, or else the channels that every case has. A file of an unknown name is one if it holds a scan."""
    if wanted:
        return in_order({name.lower() for name in wanted})
    cases = [case.named_by(role_of_file) for case in cases]
    roles = set.intersection(*(set(case.files) for case in cases)) - {
        *MASK_ROLES,
        "study",
        "dwi",
        "probability",
    }
    if shared := [role for role in roles if role in LABELS or is_scan(cases[0].read(role))]:
        return in_order(shared)
    raise InputError("The cases share no channel. Give each the same images, such as adc.nii.gz.")


def read_labelled_cases(
    cases: Sequence[Case], channels: Sequence[str], recipes: Sequence[Recipe], progress: Progress = silent
) -> list[list[LabelledCase]]:
    """For each recipe, every case under its features. The recipes are for one zone."""
    groups: list[list[LabelledCase]] = [[] for _ in recipes]
    for index, case in enumerate(cases):
        progress(Step("Reading cases", index, len(cases)))
        try:
            study, lesion = read_labelled_study(case, channels, recipes[0].zone)
            for recipe, group in zip(recipes, groups, strict=True):
                pixels = WorkingGrid(study, recipe.spacing_mm).extract(recipe.features, recipe.zone)
                group.append(LabelledCase(case.name, case.person, study, pixels, pixels.take(lesion)))
        except InputError as error:
            raise InputError(f"In {case.folder}: {error}") from error
    return groups


def read_labelled_study(case: Case, channels: Sequence[str], zone: str) -> tuple[Study, sitk.Image]:
    """The prepared study with only `zone` assessed, and its lesion mask."""
    study, labels = read_study(StudyFiles.of_case(case, channels), channels), case.read("lesion")
    for missing in set(channels) - set(study.channels):
        case.path(missing)
    check_together(
        {f"the {role} mask": mask for role, mask in study.zones.items()} | {"the lesion mask": labels}
    )
    if zone == "tz" and list(study.zones) == ["pz"]:
        gland = as_mask(case.read("gland"), "The gland mask")
        pz = as_mask(
            study.zones["pz"], "The PZ mask", may_be_empty=True
        )  # A slice at the base may have none.
        if sitk.GetArrayViewFromImage(pz).any():
            pz = peripheral_zone(study.zones["pz"])[0]
        study = replace(study, zones={"tz": gland > resample(pz, gland, nearest=True)})
    study, lesion = prepare(study).study, as_mask(labels, "The lesion mask", may_be_empty=True)
    if not covered(mask_points(study.assessed), lesion).any():
        raise InputError("The lesion mask lies away from the zones. Give the masks of one scan.")
    return replace(study, zones={zone: study.zones[zone]}), lesion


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
