"""Checking a scan against the anatomy found in it."""

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import array_spacing, as_slices, bounding_box

from .classes import Region
from .regions import Anatomy

FIELD_MM = (30.0, 600.0)
MAX_BRAIN_MM = (200.0, 225.0, 185.0)
"""Height, length and width. A brain scaled to the MNI template is about 155 x 185 x 150."""
MIN_WHOLE_BRAIN_MM = 80.0
MIN_CERTAINTY = 0.55
T1_CORTEX, T2_VENTRICLES = 0.97, 1.15
CLIPPED_LEVEL, CLIPPED_SHARE = 1.45, 0.005
CUT_CM2 = 25.0
"""The brainstem, and a last slice that grazes the brain, are smaller than this."""
ENDS = (("bottom", "top"), ("front", "back"), ("right side", "left side"))


def check_field_of_view(flair: sitk.Image) -> None:
    extent = np.multiply(flair.GetSize(), flair.GetSpacing())
    if min(flair.GetSize()) < 4:
        raise InputError("The FLAIR has fewer than 4 slices. Give the whole series.")
    if extent.min() < FIELD_MM[0] or extent.max() > FIELD_MM[1]:
        raise _wrong_size("The FLAIR", extent)


def check_flair(flair: sitk.Image, anatomy: Anatomy) -> None:
    """Refuse a scan of an impossible size, of another contrast, or with its bright values cut off."""
    brain, spacing = _axial_brain(anatomy.regions)
    box = bounding_box(brain)
    extent = np.array([part.stop - part.start for part in box]) * spacing
    ends = np.array([[brain[box].take(end, axis).mean() for end in (0, -1)] for axis in range(3)])
    # A slab of a real brain is cut widely on one side at least; a squashed brain tapers on both.
    if (extent > MAX_BRAIN_MM).any() or ((extent < MIN_WHOLE_BRAIN_MM) & (ends.max(1) < 0.4)).any():
        raise _wrong_size("The brain", extent[::-1])
    if anatomy.certainty < MIN_CERTAINTY:
        raise InputError(
            "The brain in the FLAIR could not be made out. Check that it is a head FLAIR, and its voxel size."
        )
    if anatomy.levels.get(Region.VENTRICLES, 0) > T2_VENTRICLES:
        raise InputError("The FLAIR looks T2-weighted: its fluid is bright. Choose the FLAIR series.")
    if anatomy.levels.get(Region.CORTEX, 1) < T1_CORTEX:
        raise InputError(
            "The FLAIR looks T1-weighted: its cortex is darker than its white matter. Choose the FLAIR series."
        )
    values = sitk.GetArrayViewFromImage(flair)[sitk.GetArrayViewFromImage(anatomy.regions) > 0]
    if np.mean(values == values.max()) > CLIPPED_SHARE and values.max() < CLIPPED_LEVEL * np.median(values):
        raise InputError(
            "The FLAIR's bright values are cut off, and its lesions with them. Give the scan as acquired."
        )


def uncovered_parts(flair: sitk.Image, regions: sitk.Image) -> list[str]:
    """The ends of the brain at which the scan stops short. Blank slices count as not scanned."""
    brain, spacing = _axial_brain(regions)
    scanned = as_slices(flair, "axial")
    brain = brain[bounding_box(sitk.GetArrayViewFromImage(scanned) != 0)]
    return [
        name
        for axis, names in enumerate(ENDS)
        for end, name in zip((0, -1), names, strict=True)
        if np.count_nonzero(brain.take(end, axis)) * spacing.prod() / spacing[axis] > 100 * CUT_CM2
    ]


def _axial_brain(regions: sitk.Image) -> tuple[np.ndarray, np.ndarray]:
    axial = as_slices(regions, "axial")
    return sitk.GetArrayViewFromImage(axial) > 0, array_spacing(axial)


def _wrong_size(what: str, extent: np.ndarray) -> InputError:
    return InputError(
        f"{what} measures {' x '.join(f'{side:.3g}' for side in extent)} mm, so the voxel size in its header "
        "cannot be right. Correct it, in mm, or convert the scan again."
    )
