"""A prepared scan with lesion labels, real or generated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mr_lesion_common.geometry import array_spacing
from mr_lesion_common.measures.lesions import find_lesions

from .scan import THIN_SLICE_MM, Scan

VISIBLE_FRACTION = (0.25, 0.65)


@dataclass(frozen=True, eq=False)
class LabelledScan:
    """Arrays (k, j, i) like those of a `Scan`, with a `label` from 0 to 1."""

    image: np.ndarray
    regions: np.ndarray
    spacing: np.ndarray
    label: np.ndarray
    person: str = ""
    known: np.ndarray | None = None
    """Where the label is trusted; None for everywhere."""
    cortex: np.ndarray | None = None
    """Only a generated head has an exact one."""

    @classmethod
    def of(
        cls, scan: Scan, label: np.ndarray, person: str = "", known: np.ndarray | None = None
    ) -> "LabelledScan":
        return cls(scan.image, scan.regions, array_spacing(scan.grid), label.astype("f2"), person, known)

    @classmethod
    def model_labelled(cls, scan: Scan, probability: np.ndarray, person: str = "") -> "LabelledScan":
        """Labels from a model's own confident answers."""
        return cls.of(scan, probability > 0.5, person, (probability < 0.1) | (probability > 0.5))

    @property
    def thin(self) -> bool:
        return bool(self.spacing[0] <= THIN_SLICE_MM)

    @cached_property
    def brain_voxels(self) -> np.ndarray:
        return np.argwhere(self.image[:, ::4, ::4] > 0) * (1, 4, 4)

    @cached_property
    def lesions(self) -> list[np.ndarray]:
        return find_lesions(self.label > 0.5)


def visible(fraction: np.ndarray) -> np.ndarray:
    """The label of a thick slice, which shows a lesion that fills only a `fraction` of it."""
    low, high = VISIBLE_FRACTION
    return np.clip((fraction - low) / (high - low), 0, 1)
