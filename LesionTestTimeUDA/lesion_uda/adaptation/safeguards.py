"""Checks on an adapted network that need no labels."""

import numpy as np

from mr_lesion_common.measures.lesions import find_lesions, voxel_ml
from mr_lesion_common.network.architecture import Evaluator
from mr_lesion_common.progress import Progress, silent

from ..preprocessing.scan import Scan
from ..segmentation.inference import predict
from ..settings import Plan

MIN_SUPPORT = 0.2
VOLUME_RANGE = (0.5, 1.5)
SLACK_ML = 0.3


def predict_or_fall_back(
    network: Evaluator, scan: Scan, before: np.ndarray, plan: Plan, progress: Progress = silent
) -> tuple[np.ndarray, str | None]:
    """The adapted network's probabilities; or the unadapted ones, `before`, and what went wrong."""
    after = predict(network, scan, progress)
    if problem := adaptation_failure(before, after, voxel_ml(scan.grid)):
        return before, problem
    return without_unsupported(before, after) if plan.drop_unsupported else after, None


def without_unsupported(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """`after`, except in lesions of which the unadapted network saw nothing."""
    after = after.copy()
    for voxels in find_lesions(after > 0.5):
        inside = tuple(voxels.T)
        if before[inside].max() < MIN_SUPPORT:
            after[inside] = before[inside]
    return after


def adaptation_failure(before: np.ndarray, after: np.ndarray, millilitres: float) -> str | None:
    """Why an adapted result cannot be trusted, if it cannot. `millilitres` is the size of a voxel."""
    if not np.isfinite(after).all():
        return "Adaptation diverged"
    old, new = (np.count_nonzero(values > 0.5) * millilitres for values in (before, after))
    if new < VOLUME_RANGE[0] * old - SLACK_ML:
        return f"Adaptation collapsed, from {old:.1f} to {new:.1f} mL"
    if new > VOLUME_RANGE[1] * old + SLACK_ML:
        return f"Adaptation ran away, from {old:.1f} to {new:.1f} mL"
    return None
