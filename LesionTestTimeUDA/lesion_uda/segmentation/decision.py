"""From probabilities to lesions."""

import numpy as np
import SimpleITK as sitk
from scipy.special import entr, expit, logit

from mr_lesion_common.geometry import to_points
from mr_lesion_common.measures.lesions import find_lesions, voxel_ml

MIN_ML = 0.005
KNEE = -5.0


def lesion_voxels(probability: sitk.Image, min_peak: float) -> dict[int, np.ndarray]:
    """All that is connected above one half and somewhere reaches `min_peak`, numbered from the largest."""
    values = sitk.GetArrayViewFromImage(probability)
    least = MIN_ML / voxel_ml(probability)
    found = [
        voxels
        for voxels in find_lesions(values > 0.5)
        if len(voxels) >= least and values[tuple(voxels.T)].max() >= min_peak
    ]
    found.sort(key=lambda voxels: (-len(voxels), *to_points(voxels, probability).mean(0).round(2)))
    return dict(enumerate(found, 1))


def calibrated(probability: np.ndarray, slope: float) -> np.ndarray:
    """The network's answers made as sure as they deserve. One half stays one half, and 0 stays 0."""
    result, some = np.zeros_like(probability), probability > 0
    log_odds = logit(np.minimum(probability[some], 1 - 1e-6))
    # Below the knee lies plain normal tissue, which flattening would all turn faintly suspicious.
    result[some] = expit(slope * np.maximum(log_odds, KNEE) + np.minimum(log_odds - KNEE, 0))
    return result


def uncertainty(probability: np.ndarray) -> np.ndarray:
    """Entropy in bits: 1 where the views and networks that were averaged are split or unsure."""
    result, unsure = np.zeros_like(probability), (probability > 1e-3) & (probability < 1)
    result[unsure] = (entr(probability[unsure]) + entr(1 - probability[unsure])) / np.log(2)
    return np.minimum(result, 1)
