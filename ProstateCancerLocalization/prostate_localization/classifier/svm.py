"""The linear 2ν-SVM, solved in feature space.

Its dual is the shortest vector between the reduced convex hulls of the two classes, in which no
pixel weighs more than 1/(ν₊n₊) or 1/(ν₋n₋). That vector has only d coordinates. Wolfe's method finds
it from the hulls' extreme points in a few directions, each costing one pass over the pixels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.optimize import lsq_linear, nnls

GAP = 1e-7
"""The relative duality gap at which to stop; the angle to the optimum is below its square root."""
ZERO = 1e-6
"""A vector this short, in units of the features' spread, means that the hulls overlap."""
MAX_PASSES = 2000

type Rates = tuple[float, float]
"""(ν₊, ν₋): the share of each class that may lie inside the margin."""


class InfeasibleError(ValueError):
    """ν₊ or ν₋ is outside (0, 1]."""


class OverlapError(ValueError):
    """The reduced hulls overlap, so w = 0 and there is no classifier."""


@dataclass(frozen=True)
class Hyperplane:
    """Scaled so that the margins are at w·x + b = ±1."""

    w: np.ndarray
    b: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x @ self.w + self.b


def class_rates(nu: float, gamma: float, positive_share: float) -> Rates:
    """(ν₊, ν₋) for the paper's (ν, γ)."""
    return nu / (2 * gamma * positive_share), nu / (2 * (1 - gamma) * (1 - positive_share))


def is_feasible(rates: Rates) -> bool:
    return min(rates) > 0 and max(rates) <= 1 + 1e-12


class Problem:
    """Pixels x (n, d) with boolean labels y of both classes, ready to be solved at any rates."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        if y.all() or not y.any():
            raise InfeasibleError("The SVM needs pixels of both classes; these are all of one class.")
        self.centre = x.mean(0, dtype=float)
        centred = x - self.centre
        self.spread = math.sqrt(np.vdot(centred, centred) / len(x)) or 1.0
        centred /= self.spread
        # With the negatives mirrored, both hulls are searched for their lowest point along w.
        self.sides = [np.ascontiguousarray(centred[y].T), np.ascontiguousarray(-centred[~y].T)]

    def solve(self, rates: Rates, *, start: np.ndarray | None = None) -> Hyperplane:
        if not is_feasible(rates):
            raise InfeasibleError(
                f"ν₊ = {rates[0]:.3g} and ν₋ = {rates[1]:.3g} must both be in (0, 1]. Lower ν."
            )
        hulls = [_Hull(side, rate) for side, rate in zip(self.sides, rates, strict=True)]
        w = self.sides[0].mean(1) + self.sides[1].mean(1) if start is None else start
        # The point of least norm in the hull of some vertices is the normalised solution of
        # min |[V; 1]λ − [0; 1]| with λ ≥ 0.
        vertices = np.ones((len(w) + 1, 0))
        target = np.append(np.zeros(len(w)), 1.0)
        for count in range(MAX_PASSES):
            (low, positive), (high, negative) = hulls[0].lowest(w), hulls[1].lowest(w)
            vertex = positive + negative
            if count and w @ (w - vertex) <= GAP * (w @ w) + 1e-15:
                break
            vertices = np.concatenate([vertices, target[:, None]], axis=1)
            vertices[:-1, -1] = vertex
            weights = _nonnegative_weights(vertices, target)
            w = vertices[:-1] @ weights / weights.sum()
            if w @ w < ZERO**2:
                raise OverlapError(
                    f"At ν₊ = {rates[0]:.3g}, ν₋ = {rates[1]:.3g} the solution is w = 0. Raise ν."
                )
            if vertices.shape[1] > 12 * len(target):
                vertices = vertices[:, weights > 0]
        else:
            raise OverlapError("The hulls are too close to tell w from 0. Raise ν.")
        margin = (low + high) / 2
        w = w / (margin * self.spread)
        return Hyperplane(w, float((high - low) / (2 * margin) - w @ self.centre))

    def solve_all(self, grid: Sequence[Rates]) -> list[Hyperplane | None]:
        """The solution at each point; None where it is infeasible or w = 0."""
        solutions: list[Hyperplane | None] = [None] * len(grid)
        overlaps: list[Rates] = []
        solved: list[int] = []
        places = np.array(grid)
        feasible = [index for index, rates in enumerate(grid) if is_feasible(rates)]
        # Hulls grow as the rates fall: once two overlap, so do those of all lower rates.
        for index in sorted(feasible, key=lambda index: -grid[index][0] * grid[index][1]):
            positive, negative = grid[index]
            if any(positive <= above and negative <= beside for above, beside in overlaps):
                continue
            distances = np.abs(places[solved] - places[index]).sum(1)
            nearest = solutions[solved[distances.argmin()]] if solved else None
            try:
                solutions[index] = self.solve(grid[index], start=nearest.w if nearest else None)
                solved.append(index)
            except OverlapError:
                overlaps.append(grid[index])
        return solutions


def _nonnegative_weights(vertices: np.ndarray, target: np.ndarray) -> np.ndarray:
    if scipy.__version__.startswith(
        ("1.12", "1.13", "1.14")
    ):  # Their nnls is unstable, and Slicer 5.10 has one.
        return np.maximum(lsq_linear(vertices, target, (0, np.inf), "bvls", 1e-14).x, 0)
    return nnls(vertices, target, maxiter=50 * vertices.size)[0]


class _Hull:
    """The reduced convex hull of points (d, n): all means of a share `rate` of them."""

    def __init__(self, points: np.ndarray, rate: float) -> None:
        self.points = points
        self.count = min(rate, 1.0) * points.shape[1]
        self.rank = max(math.ceil(self.count - 1e-9), 1) - 1

    def lowest(self, w: np.ndarray) -> tuple[float, np.ndarray]:
        """The score at which the share is reached, and the hull's extreme point against w."""
        scores = w @ self.points
        edge = np.partition(scores, self.rank)[self.rank]
        below, ties = scores < edge, (scores == edge).nonzero()[0]
        weights = below.astype(float)
        weights[ties] = (self.count - np.count_nonzero(below)) / len(ties)
        return edge, self.points @ weights / self.count
