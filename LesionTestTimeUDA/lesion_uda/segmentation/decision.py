"""From probabilities to lesions, and the watch over adaptation that needs no labels."""

import numpy as np
import SimpleITK as sitk
from scipy.special import entr, expit, logit

from mr_lesion_common.geometry import to_points
from mr_lesion_common.measures.lesions import find_lesions, voxel_ml

MIN_ML = 0.005
MIN_PEAK = {False: 0.97, True: 0.8}
"""A lesion is all that is connected above one half, and it must be this certain somewhere. Thin scans
average three planes, which agree less than a slice and its mirror do."""
MIN_SUPPORT = 0.2
VOLUME_RANGE = (0.5, 1.5)
SLACK_ML = 0.3
SLOPES = {False: 0.6, True: 0.4}
"""The share of the network's log-odds that holds on an unseen site; less once it has learned its own labels."""
KNEE = -5.0


def lesion_voxels(probability: sitk.Image, *, thin: bool) -> dict[int, np.ndarray]:
    """The lesions, numbered from the largest."""
    values = sitk.GetArrayViewFromImage(probability)
    least = MIN_ML / voxel_ml(probability)
    found = [
        voxels
        for voxels in find_lesions(values > 0.5)
        if len(voxels) >= least and values[tuple(voxels.T)].max() >= MIN_PEAK[thin]
    ]
    found.sort(key=lambda voxels: (-len(voxels), *to_points(voxels, probability).mean(0).round(2)))
    return dict(enumerate(found, 1))


def without_inventions(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """`after`, except in lesions of which the unadapted network saw nothing."""
    after = after.copy()
    for voxels in find_lesions(after > 0.5):
        inside = tuple(voxels.T)
        if before[inside].max() < MIN_SUPPORT:
            after[inside] = before[inside]
    return after


def fault(before: np.ndarray, after: np.ndarray, millilitres: float) -> str | None:
    """Why an adapted result cannot be trusted, if it cannot. `millilitres` is the size of a voxel."""
    if not np.isfinite(after).all():
        return "Adaptation diverged"
    old, new = (np.count_nonzero(values > 0.5) * millilitres for values in (before, after))
    if new < VOLUME_RANGE[0] * old - SLACK_ML:
        return f"Adaptation collapsed, from {old:.1f} to {new:.1f} mL"
    if new > VOLUME_RANGE[1] * old + SLACK_ML:
        return f"Adaptation ran away, from {old:.1f} to {new:.1f} mL"
    return None


def calibrated(probability: np.ndarray, *, adapted: bool) -> np.ndarray:
    """The network's answers made as sure as they deserve. One half stays one half, and 0 stays 0."""
    result, some = np.zeros_like(probability), probability > 0
    log_odds = logit(np.minimum(probability[some], 1 - 1e-6))
    # Below the knee lies plain normal tissue, which flattening would all turn faintly suspicious.
    result[some] = expit(SLOPES[adapted] * np.maximum(log_odds, KNEE) + np.minimum(log_odds - KNEE, 0))
    return result


def uncertainty(probability: np.ndarray) -> np.ndarray:
    """Entropy in bits: 1 where the views and networks that were averaged are split or unsure."""
    result, unsure = np.zeros_like(probability), (probability > 1e-3) & (probability < 1)
    result[unsure] = (entr(probability[unsure]) + entr(1 - probability[unsure])) / np.log(2)
    return np.minimum(result, 1)
