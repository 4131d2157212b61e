"""A FLAIR made ready for the network, and the way back to its own grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import (
    array_spacing,
    as_slices,
    crop_around,
    on_grid,
    resample,
    respaced,
    smoothed,
)
from mr_lesion_common.images import as_magnitude

from ..anatomy.checks import check_field_of_view, check_flair
from ..anatomy.regions import Anatomy, find_anatomy
from .shading import estimate_shading

THIN_SLICE_MM = 1.6
NATIVE_PIXEL_MM = (0.85, 1.15)
FINE_PIXEL_MM = 0.6
MAX_EXTENT_MM = 400.0


@dataclass(frozen=True)
class Scan:
    """Slices (k, j, i) around the brain, at about 1 mm, with normal tissue near 1."""

    head: np.ndarray
    brain: np.ndarray
    grid: sitk.Image
    anatomy: Anatomy
    """On the grid of the FLAIR."""
    transform: sitk.Transform | None = None
    """From points of `grid` to points of the FLAIR, where the scan was registered."""

    @cached_property
    def image(self) -> np.ndarray:
        """With 0 outside the brain."""
        return self.head * self.brain

    @property
    def thin(self) -> bool:
        """Whether it can be cut in all three planes."""
        return self.grid.GetSpacing()[2] <= THIN_SLICE_MM

    @cached_property
    def regions(self) -> np.ndarray:
        """The `Region` of each voxel."""
        return sitk.GetArrayFromImage(
            resample(self.anatomy.regions, self.grid, nearest=True, transform=self.transform)
        )

    def take(self, mask: sitk.Image) -> np.ndarray:
        """The fraction of each voxel that a mask in the FLAIR's space covers."""
        return sitk.GetArrayFromImage(resample(mask, self.grid, transform=self.transform))

    def restore(self, values: np.ndarray, flair: sitk.Image, *, nearest: bool = False) -> sitk.Image:
        """`values`, shaped like `image`, on the grid of the FLAIR."""
        back = self.transform.GetInverse() if self.transform else None
        return resample(on_grid(values, self.grid), flair, nearest=nearest, transform=back)


def prepare(flair: sitk.Image, brain: sitk.Image | None = None, *, preprocessing: str = "standard") -> Scan:
    """`flair` is float and `brain` 0/1, as `as_intensity` and `as_mask` give them. What is no FLAIR is refused."""
    check_field_of_view(flair)
    flair = as_magnitude(flair)
    anatomy = find_anatomy(flair)
    check_flair(flair, anatomy)
    brain = as_slices(anatomy.regions > 0 if brain is None else resample(brain, flair, nearest=True))
    if not sitk.GetArrayViewFromImage(brain).any():
        raise InputError("The brain mask does not overlap the FLAIR. Give the mask of this scan, or none.")
    if preprocessing == "paper":
        from .standard_space import to_standard_space

        values, inside, grid, transform = to_standard_space(flair, brain)
        return Scan(np.clip(values / np.median(values[inside]), 0, 3), inside, grid, anatomy, transform)
    box = crop_around(brain, (4, 4, 2))
    if np.multiply(box.GetSize(), box.GetSpacing()).max() > MAX_EXTENT_MM:
        raise InputError(
            f"The brain mask spans over {MAX_EXTENT_MM:g} mm. Give a mask of the brain alone, or none."
        )
    spacing = [step if NATIVE_PIXEL_MM[0] <= step <= NATIVE_PIXEL_MM[1] else 1.0 for step in box.GetSpacing()]
    if box.GetSpacing()[2] > THIN_SLICE_MM:
        spacing[2] = box.GetSpacing()[2]
    grid = respaced(box, spacing)
    if grid.GetSpacing()[2] <= THIN_SLICE_MM:
        grid = as_slices(grid, "axial")
    inside = sitk.GetArrayFromImage(resample(brain, grid)) >= 0.5
    values = sitk.GetArrayFromImage(resample(_without_fine_noise(flair), grid, extend=True))
    if not (values[inside] > 0).any():
        raise InputError("The FLAIR has no positive signal inside the brain mask. Give the scan as acquired.")
    level = estimate_shading(values, inside, array_spacing(grid), sigma_mm=30)
    return Scan(np.clip(values / level, 0, 3), inside, grid, anatomy)


def _without_fine_noise(flair: sitk.Image) -> sitk.Image:
    """Sampling fine voxels at 1 mm would keep all their noise, so they are averaged first."""
    fine = array_spacing(flair) < FINE_PIXEL_MM
    return smoothed(flair, 0.3 * fine) if fine.any() else flair
