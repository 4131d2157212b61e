"""The slow change of brightness across a head."""

import numpy as np
from scipy import ndimage

COARSE_MM = 6.0


def estimate_shading(
    values: np.ndarray, brain: np.ndarray, spacing: np.ndarray, *, sigma_mm: float
) -> np.ndarray:
    """The local level of normal tissue at every voxel; dividing by it brings the brain to about 1.

    It is a Gaussian mean over the voxels of `brain` that are neither fluid nor lesion.
    """
    steps = np.maximum(1, np.rint(COARSE_MM / spacing)).astype(int)
    fine = tuple(slice(None, None, max(1, step // 2)) for step in steps)
    sigma = sigma_mm / (spacing * [part.step for part in fine])
    coarse, inside = values[fine], brain[fine]
    median = float(np.median(coarse[inside & (coarse > 0.5 * coarse[inside].mean())]))
    level = np.full(coarse.shape, median, np.float32)
    for low, high in ((0.6, 1.4), (0.72, 1.25)):
        weight = (inside & (coarse > low * level) & (coarse < high * level)).astype(np.float32)
        total, count = (
            ndimage.gaussian_filter(x, sigma, mode="constant", truncate=3) for x in (weight * coarse, weight)
        )
        level = (total + 1e-4 * median) / (count + 1e-4)
    for axis, part in enumerate(fine):
        level = level.repeat(part.step, axis)
    return level[tuple(slice(size) for size in values.shape)]
