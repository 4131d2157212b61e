"""A labelled cohort as pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import covered, mask_points
from mr_lesion_common.images import as_mask
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.provenance import check_together
from mr_lesion_common.progress import Progress, Step, silent

from ..channels import NOT_CHANNELS, in_order
from ..classifier.features import Pixels, extract
from ..preprocessing.alignment import register_channels
from ..preprocessing.crop import gather
from ..settings import Recipe


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    person: str
    maps: dict[str, sitk.Image]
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
    """`wanted`, or else the channels that every case has."""
    shared = set.intersection(*(set(case.files) for case in cases)) - set(NOT_CHANNELS)
    if not (wanted or shared):
        raise InputError("The cases share no channel. Give each the same images, such as adc.nii.gz.")
    return in_order({name.lower() for name in wanted} if wanted else shared)


def read_samples(
    cases: Sequence[Case], channels: Sequence[str], recipes: Sequence[Recipe], progress: Progress = silent
) -> list[list[Sample]]:
    """For each recipe, every case under its features."""
    samples: list[list[Sample]] = [[] for _ in recipes]
    for index, case in enumerate(cases):
        progress(Step("Reading cases", index, len(cases)))
        try:
            pz, labels = case.read("pz"), case.read("lesion")
            check_together({"the PZ mask": pz, "the lesion mask": labels})
            maps = register_channels(gather({name: case.read(name) for name in channels}, pz))[0]
            lesion = as_mask(labels, "The lesion mask", lesions=True)
            if not covered(mask_points(maps["pz"]), lesion).any():
                raise InputError("The lesion mask lies away from the PZ mask. Give the masks of one scan.")
            for recipe, group in zip(recipes, samples, strict=True):
                pixels = extract(maps, recipe.features, recipe.spacing_mm)
                group.append(Sample(case.name, case.person, maps, pixels, pixels.take(lesion)))
        except InputError as error:
            raise InputError(f"In {case.folder}: {error}") from error
    return samples


def pooled(samples: Sequence[Sample]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([sample.pixels.x for sample in samples]), np.concatenate(
        [sample.y for sample in samples]
    )


def census(samples: Sequence[Sample]) -> dict[str, int]:
    return {
        "patients": len({sample.person for sample in samples}),
        "cancers": len({sample.person for sample in samples if sample.has_cancer}),
        "pixels": sum(len(sample.y) for sample in samples),
    }
