"""Checks on an adapted network that need no labels."""

import numpy as np

from mr_lesion_common.measures.lesions import voxel_ml
from mr_lesion_common.network.architecture import Evaluator
from mr_lesion_common.progress import Progress, silent

from ..preprocessing.scan import Scan
from ..segmentation.inference import predict
from ..settings import Plan

VOLUME_RANGE = (0.5, 2.0)
SLACK_ML = 0.3


def predict_or_fall_back(
    network: Evaluator, scan: Scan, before: np.ndarray, plan: Plan, progress: Progress = silent
) -> tuple[np.ndarray, str | None]:
    """The adapted probabilities; or the unadapted ones, `before`, and what went wrong."""
    after = predict(network, scan, progress)
    if problem := adaptation_failure(before, after, voxel_ml(scan.grid)):
        return before, problem
    return (before + after) / 2 if plan.fitted_source else after, None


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
