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
    coarse = _coarse(spacing)
    values, inside = values[coarse], brain[coarse]
    median = float(np.median(values[inside & (values > 0.5 * values[inside].mean())]))
    level = np.full(values.shape, median, np.float32)
    for low, high in ((0.6, 1.4), (0.72, 1.25)):
        level = _mean(
            values, inside & (values > low * level) & (values < high * level), spacing, sigma_mm, median
        )
    return _fine(level, spacing, brain.shape)


def local_mean(
    values: np.ndarray, mask: np.ndarray, spacing: np.ndarray, *, sigma_mm: float, prior: float
) -> np.ndarray:
    """The Gaussian mean of the values in `mask` around every voxel, or `prior` where none is near."""
    coarse = _coarse(spacing)
    return _fine(_mean(values[coarse], mask[coarse], spacing, sigma_mm, prior), spacing, mask.shape)


def _coarse(spacing: np.ndarray) -> tuple[slice, ...]:
    return tuple(slice(None, None, max(1, step // 2)) for step in np.rint(COARSE_MM / spacing).astype(int))


def _mean(
    values: np.ndarray, mask: np.ndarray, spacing: np.ndarray, sigma_mm: float, prior: float
) -> np.ndarray:
    sigma, weight = sigma_mm / (spacing * [part.step for part in _coarse(spacing)]), mask.astype(np.float32)
    total, count = (
        ndimage.gaussian_filter(x, sigma, mode="constant", truncate=3) for x in (weight * values, weight)
    )
    return (total + 1e-4 * prior) / (count + 1e-4)


def _fine(values: np.ndarray, spacing: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    for axis, part in enumerate(_coarse(spacing)):
        values = values.repeat(part.step, axis)
    return values[tuple(map(slice, shape))]
