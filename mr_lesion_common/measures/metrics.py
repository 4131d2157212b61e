"""Agreement between a predicted and a reference mask. A ratio with nothing to count is NaN."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from .lesions import find_lesions


def ratio(part: float | np.integer, whole: float | np.integer) -> float:
    return float(part / whole) if whole else math.nan


def dice(predicted: np.ndarray, reference: np.ndarray) -> float:
    return ratio(
        2 * np.count_nonzero(predicted & reference), np.count_nonzero(predicted) + np.count_nonzero(reference)
    )


def sensitivity(predicted: np.ndarray, reference: np.ndarray) -> float:
    return ratio(np.count_nonzero(predicted & reference), np.count_nonzero(reference))


def auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The chance that a positive outscores a negative; ties count half."""
    ordered = np.sort(negatives)
    wins = (
        np.searchsorted(ordered, positives, "left").sum() + np.searchsorted(ordered, positives, "right").sum()
    )
    return ratio(wins / 2, len(positives) * len(negatives))


def lesions_hit(mask: np.ndarray, by: np.ndarray) -> float:
    """The share of the lesions of `mask` that `by` overlaps."""
    hits = [by[tuple(voxels.T)].any() for voxels in find_lesions(mask)]
    return ratio(sum(hits), len(hits))


def surface_distances(a: np.ndarray, b: np.ndarray, spacing: Sequence[float] | np.ndarray) -> np.ndarray:
    """Millimetres from each surface voxel of either mask to the other's surface."""
    if not (a.any() and b.any()):
        return np.array([math.nan])
    one, other = (np.argwhere(mask & ~ndimage.binary_erosion(mask, mask=mask)) * spacing for mask in (a, b))
    return np.concatenate([KDTree(other).query(one)[0], KDTree(one).query(other)[0]])


def lesion_metrics(
    predicted: np.ndarray, reference: np.ndarray, spacing: Sequence[float] | np.ndarray
) -> dict[str, float]:
    """The metrics of the ISBI 2015 lesion challenge, and the mean symmetric surface distance."""
    distances = surface_distances(predicted, reference, spacing)
    volume = np.count_nonzero(reference)
    return {
        "Dice": dice(predicted, reference),
        "Hausdorff (mm)": float(distances.max()),
        "LFPR": 1 - lesions_hit(predicted, reference),
        "LTPR": lesions_hit(reference, predicted),
        "PPV": sensitivity(reference, predicted),
        "Sensitivity": sensitivity(predicted, reference),
        "Volume difference": ratio(abs(np.count_nonzero(predicted) - volume), volume),
        "Mean distance (mm)": float(distances.mean()),
    }
