"""From the SVM's log-odds to lesions: the operating point, the CRF and each lesion's core."""

import numpy as np
from scipy.special import expit

from mr_lesion_common.measures.lesions import label_voxels, number_parts

from .crf import mean_field
from .features import Pixels
from .model import Model

CORE_MM2 = 10.0


def decision_field(pixels: Pixels, model: Model, *, sensitivity: float = 0.0, crf: bool = True) -> np.ndarray:
    """Positive where a pixel is marked."""
    field = model.log_odds(pixels.features) - model.bias + sensitivity
    return mean_field(field, pixels.graph.coupling(np.array(model.kappa))) if crf else field


def without_weak_lesions(
    pixels: Pixels, model: Model, field: np.ndarray, sensitivity: float = 0.0
) -> np.ndarray:
    """`field` made negative in each lesion that is smaller than a core, or whose core is too faint."""
    if model.min_level is None:
        return field
    log_odds, field = model.log_odds(pixels.features), field.copy()
    labels = number_parts(pixels.spread(field > 0))[pixels.mask]
    slices, area = pixels.mask.nonzero()[0], model.spacing_mm**2
    for [members] in map(np.transpose, label_voxels(labels).values()):
        faint = core_level(log_odds[members], slices[members], area) < model.min_level - sensitivity
        if faint or len(members) * area < CORE_MM2:
            field[members] *= -1
    return field


def core_levels(log_odds: np.ndarray, slices: np.ndarray, pixel_mm2: float) -> np.ndarray:
    """In each slice, in order, the log-odds that the most suspicious 10 mm² all reach."""
    count = max(1, round(CORE_MM2 / pixel_mm2))
    return np.array([np.sort(log_odds[slices == index])[-count:][0] for index in np.unique(slices)])


def core_level(log_odds: np.ndarray, slices: np.ndarray, pixel_mm2: float) -> float:
    """The highest of `core_levels`, among slices that hold a whole core if any does."""
    levels, sizes = core_levels(log_odds, slices, pixel_mm2), np.unique(slices, return_counts=True)[1]
    return float(levels[sizes >= min(round(CORE_MM2 / pixel_mm2), sizes.max())].max())


def score(calibration: list[float], level: float) -> float:
    """The calibrated chance that tissue with such a core is cancer."""
    return float(expit(calibration[0] * level + calibration[1]))
