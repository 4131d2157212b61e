"""A small, smooth deformation between two images that are already aligned, by SimpleITK's demons."""

import numpy as np
import SimpleITK as sitk

from ..geometry import THICK_SLICE_RATIO, respaced

ITERATIONS, SMOOTHING_MM, KNOT_MM = 12, 4.5, 6.0


def smooth_warp(fixed: sitk.Image, moving: sitk.Image) -> sitk.Image:
    """The displacement from points of `fixed` to those of `moving`, which is on its grid and has its contrast.

    It is blurred at every step, so that nothing small can grow or shrink. Thick slices cannot show a displacement
    across them, so none is given.
    """
    demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
    demons.SetNumberOfIterations(ITERATIONS)
    demons.SetStandardDeviations(np.divide(SMOOTHING_MM, fixed.GetSpacing()).tolist())
    demons.SetMaximumRMSError(0)
    field = demons.Execute(fixed, moving)
    field = sitk.Resample(field, respaced(field, [KNOT_MM] * 3), useNearestNeighborExtrapolator=True)
    axes = np.reshape(fixed.GetDirection(), (3, 3))
    axes = axes[:, np.less(fixed.GetSpacing(), THICK_SLICE_RATIO * min(fixed.GetSpacing()))]
    return _mapped(field, axes @ axes.T)


def as_transform(field: sitk.Image, *, inverse: bool = False) -> sitk.Transform:
    """The inverse of a displacement that is small and smooth is its negative."""
    return sitk.DisplacementFieldTransform(_mapped(field, np.eye(3) * (-1 if inverse else 1)))


def _mapped(field: sitk.Image, matrix: np.ndarray) -> sitk.Image:
    result = sitk.GetImageFromArray(sitk.GetArrayViewFromImage(field) @ matrix.T, isVector=True)
    result.CopyInformation(field)
    return result
