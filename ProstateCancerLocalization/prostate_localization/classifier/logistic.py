"""Penalised logistic regression: Platt scaling and pseudo-likelihood are both of this form."""

import numpy as np
from scipy.special import expit


def objective(
    weights: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    offset: np.ndarray | float,
    precision: np.ndarray | float,
) -> tuple[float, np.ndarray]:
    """The negative log-likelihood of y in [0, 1] under σ(offset + x·w), plus ½Σ precision·w², and its gradient."""
    z = x @ weights + offset
    loss = (
        np.sum(np.log1p(np.exp(-np.abs(z))) + np.maximum(z, 0) - y * z) + np.sum(precision * weights**2) / 2
    )
    return float(loss), (expit(z) - y) @ x + precision * weights


def fit_logistic(
    x: np.ndarray, y: np.ndarray, *, offset: np.ndarray | float = 0.0, precision: np.ndarray | float = 1e-6
) -> np.ndarray:
    """The minimum of `objective`, by Newton's method with step halving."""
    weights = np.zeros(x.shape[1])
    loss, gradient = objective(weights, x, y, offset, precision)
    for _ in range(100):
        p = expit(x @ weights + offset)
        hessian = (x.T * (p * (1 - p))) @ x + np.eye(len(weights)) * precision
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-10 * (1 + loss):
            return weights - step
        while (trial := objective(weights - step, x, y, offset, precision))[0] > loss:
            step = step / 2
        weights, (loss, gradient) = weights - step, trial
    return weights


def fit_platt(scores: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Slope and intercept from scores to log-odds, with Platt's softened targets."""
    positives, negatives = y.sum(), len(y) - y.sum()
    targets = np.where(y, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre, spread = scores.mean(), scores.std() or 1.0
    slope, intercept = fit_logistic(np.column_stack([(scores - centre) / spread, np.ones(len(y))]), targets)
    return float(slope / spread), float(intercept - slope * centre / spread)
