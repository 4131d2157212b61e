"""Grids in physical space.

Arrays are indexed (k, j, i), as SimpleITK gives them. Points are LPS millimetres unless named RAS.
"""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

THICK_SLICE_RATIO = 1.5
PLANES = {"axial": "LPS", "coronal": "LSP", "sagittal": "PSL"}


LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Its own inverse."""


def swap_lps_ras(points: np.ndarray | Sequence[float]) -> np.ndarray:
    """Points or directions (..., 3) from SimpleITK's LPS to Slicer's RAS, or back."""
    return np.asarray(points) * LPS_TO_RAS.diagonal()[:3]


def affine(grid: sitk.Image) -> np.ndarray:
    """The 4 x 4 matrix from an (i, j, k) index to LPS."""
    matrix = np.eye(4)
    matrix[:3, :3] = np.reshape(grid.GetDirection(), (3, 3)) * grid.GetSpacing()
    matrix[:3, 3] = grid.GetOrigin()
    return matrix


def to_points(voxels: np.ndarray, grid: sitk.Image) -> np.ndarray:
    """LPS points (n, 3) of array indices (n, 3)."""
    matrix = affine(grid)
    return voxels[:, ::-1] @ matrix[:3, :3].T + matrix[:3, 3]


def to_indices(points: np.ndarray, grid: sitk.Image) -> np.ndarray:
    """Continuous array indices (n, 3) of LPS points (n, 3)."""
    inverse = np.linalg.inv(affine(grid))
    return (points @ inverse[:3, :3].T + inverse[:3, 3])[:, ::-1]


def array_spacing(grid: sitk.Image) -> np.ndarray:
    """Millimetres along each array axis."""
    return np.array(grid.GetSpacing()[::-1])


def smoothed(image: sitk.Image, sigma_mm: float | np.ndarray) -> sitk.Image:
    """A Gaussian blur on the same grid; `sigma_mm` is one number, or one for each axis (k, j, i)."""
    values = sitk.GetArrayViewFromImage(image)
    return on_grid(ndimage.gaussian_filter(values, sigma_mm / array_spacing(image), truncate=2.5), image)


def on_grid(array: np.ndarray, grid: sitk.Image) -> sitk.Image:
    """An image of `array` with the geometry of `grid`, and none of its metadata."""
    image = sitk.GetImageFromArray(array.astype(np.uint8) if array.dtype == bool else array)
    image.CopyInformation(grid)
    return image


def acquired_plane(grid: sitk.Image) -> str | None:
    """The plane of the acquired slices, or None if the voxels are about cubic."""
    size, spacing = np.array(grid.GetSize()), np.array(grid.GetSpacing())
    if size.min() == 1:
        axis = size.argmin()
    elif spacing.max() >= THICK_SLICE_RATIO * np.median(spacing):
        axis = spacing.argmax()
    else:
        return None
    return plane_of(np.reshape(grid.GetDirection(), (3, 3))[:, axis])


def plane_of(normal: np.ndarray) -> str:
    return ("sagittal", "coronal", "axial")[np.abs(normal).argmax()]


def as_slices(image: sitk.Image, plane: str | None = None) -> sitk.Image:
    """The same voxels in a standard order, with k counting slices of `plane`.

    The plane defaults to the acquired one, else axial. Axial slices run from feet to head.
    """
    return sitk.DICOMOrient(image, PLANES[plane or acquired_plane(image) or "axial"])


def respaced(grid: sitk.Image, spacing: Sequence[float]) -> sitk.Image:
    """An empty grid with the axes, centre and extent of `grid` at a new (i, j, k) spacing."""
    extent = np.multiply(grid.GetSize(), grid.GetSpacing())
    # The offset keeps exact halves from rounding differently when headers differ in the last digit.
    size = np.maximum(1, np.floor(extent / spacing + 0.501)).astype(int)
    result = sitk.Image(size.tolist(), sitk.sitkUInt8)
    result.SetSpacing([float(step) for step in spacing])
    result.SetDirection(grid.GetDirection())
    first = (extent - (size - 1) * np.asarray(spacing)) / 2 / grid.GetSpacing() - 0.5
    result.SetOrigin(grid.TransformContinuousIndexToPhysicalPoint(first.tolist()))
    return result


def resample(
    image: sitk.Image,
    grid: sitk.Image,
    *,
    nearest: bool = False,
    extend: bool = False,
    transform: sitk.Transform | None = None,
) -> sitk.Image:
    """`image` on `grid`: float32 by linear interpolation, or its own type if `nearest`.

    Outside the image the result is 0, or the closest voxel if `extend`. `transform` maps points
    of the grid to points of the image.
    """
    return sitk.Resample(
        image,
        grid,
        transform or sitk.Transform(),
        sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
        0.0,
        image.GetPixelID() if nearest else sitk.sitkFloat32,
        extend,
    )


def resample_array(
    image: sitk.Image, grid: sitk.Image, *, nearest: bool = False, extend: bool = False
) -> np.ndarray:
    """The array of `resample`."""
    return sitk.GetArrayFromImage(resample(image, grid, nearest=nearest, extend=extend))


def values_at(image: sitk.Image, points: np.ndarray, *, nearest: bool = False) -> np.ndarray:
    """The image at LPS points (n, 3); 0 outside its field of view."""
    array, indices = sitk.GetArrayViewFromImage(image), to_indices(points, image).T
    return ndimage.map_coordinates(array, indices, order=int(not nearest), mode="nearest") * covered(
        points, image
    )


def mask_points(mask: sitk.Image) -> np.ndarray:
    """The LPS points (n, 3) of a mask's voxels."""
    return to_points(np.argwhere(sitk.GetArrayViewFromImage(mask)), mask)


def thinned(items: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` of them, evenly spread."""
    return items[:: len(items) // limit + 1]


def crop_to(image: sitk.Image, grid: sitk.Image) -> sitk.Image:
    """The part of `image` needed to sample it on `grid`, which it must overlap."""
    corners = to_points(np.array(list(np.ndindex(2, 2, 2))) * grid.GetSize()[::-1] - 0.5, grid)
    indices, shape = to_indices(corners, image), np.array(image.GetSize()[::-1])
    low = np.clip(np.floor(indices.min(0)), 0, shape - 1).astype(int).tolist()
    high = np.clip(np.ceil(indices.max(0)) + 1, 1, shape).astype(int).tolist()
    return image[tuple(map(slice, low, high))[::-1]]


def covered(points: np.ndarray, image: sitk.Image) -> np.ndarray:
    """Which LPS points (n, 3) lie inside the image's field of view."""
    indices = to_indices(points, image)
    return ((indices >= -0.501) & (indices <= np.array(image.GetSize()[::-1]) - 0.499)).all(axis=1)


def bounding_box(mask: np.ndarray, margin: Sequence[int] | np.ndarray = (0, 0, 0)) -> tuple[slice, ...]:
    """The box around a non-empty 3D mask, widened by `margin` voxels within the array."""
    box = []
    for axis, pad in enumerate(margin):
        used = np.flatnonzero(mask.any(axis=tuple({0, 1, 2} - {axis})))
        box.append(slice(int(max(used[0] - pad, 0)), int(min(used[-1] + 1 + pad, mask.shape[axis]))))
    return tuple(box)


def crop_around(mask: sitk.Image, margin_mm: Sequence[float]) -> sitk.Image:
    """A non-empty mask cut to its box plus an (i, j, k) margin."""
    margin = np.ceil(np.divide(margin_mm, mask.GetSpacing()) - 1e-3).astype(int)
    return mask[bounding_box(sitk.GetArrayViewFromImage(mask), margin[::-1])[::-1]]


def padded(mask: sitk.Image, margin_mm: Sequence[float]) -> sitk.Image:
    """A mask with an empty (i, j, k) margin added."""
    margin = np.ceil(np.divide(margin_mm, mask.GetSpacing()) - 1e-3).astype(int).tolist()
    return sitk.ConstantPad(mask, margin, margin)
