"""Outlining a missed lesion from one click."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ..errors import InputError
from ..geometry import array_spacing, covered, resample_array, to_indices
from ..measures.lesions import number_parts

REACH_MM, SEARCH_MM, SMOOTH_MM = 14.0, 2.0, 0.5


def outline_at(
    point: np.ndarray, image: sitk.Image, grid: sitk.Image, taken: np.ndarray, *, bright: bool
) -> np.ndarray:
    """The voxels of `grid` around an LPS point that stand out at least half as much as it does, less those `taken`.

    Where nothing stands out, or it has no end, they are a small ball.
    """
    if not covered(point[None], grid)[0]:
        raise InputError("That point lies outside the result. Click on the lesion itself.")
    spacing, seed = array_spacing(grid), np.rint(to_indices(point[None], grid)[0]).astype(int)
    seed = seed.clip(0, np.subtract(taken.shape, 1))
    if taken[tuple(seed)]:
        raise InputError("That point is in a listed lesion already. Select it, and edit it if need be.")
    reach = np.ceil(REACH_MM / spacing).astype(int)
    low = np.maximum(seed - reach, 0)
    box = tuple(
        slice(int(start), int(end))
        for start, end in zip(low, np.minimum(seed + reach + 1, taken.shape), strict=True)
    )
    values = resample_array(image, grid[box[::-1]], extend=True) * (1 if bright else -1)
    values = ndimage.gaussian_filter(values, SMOOTH_MM / spacing)
    distance = np.linalg.norm((np.moveaxis(np.indices(values.shape), 0, -1) + low - seed) * spacing, axis=-1)
    ball, free = (distance <= SEARCH_MM) & ~taken[box], (distance <= REACH_MM) & ~taken[box]
    peak = np.unravel_index(np.where(ball, values, -np.inf).argmax(), values.shape)
    height = values[peak] - (level := np.median(values[free]))
    for share in (0.5, 0.65, 0.8) if height > 0 else ():
        parts = number_parts((values > level + share * height) & free)
        if distance[part := parts == parts[peak]].max() < REACH_MM - spacing.min():
            return np.argwhere(part) + low
    return np.argwhere(ball) + low
