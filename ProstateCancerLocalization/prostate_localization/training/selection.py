"""Choosing the SVM's (ν₊, ν₋) by cross-validation over patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mr_lesion_common.errors import InputError
from mr_lesion_common.measures.metrics import auc

from ..classifier.svm import Hyperplane, Problem, Rates, class_rates

NUS, GAMMAS = np.linspace(0.01, 0.5, 50), np.linspace(0.1, 0.9, 17)
RATES = (0.4, 0.6, 0.8)
FALSE_POSITIVE_LIMIT = 0.3
MAX_PIXELS = 8000
"""Of each class, during the search. The rates are shares of a class, so a sample gives the same answer."""


def make_grid(kind: str, positive_share: float) -> list[Rates]:
    if kind == "paper":
        return [class_rates(nu, gamma, positive_share) for nu in NUS for gamma in GAMMAS]
    if kind == "classical":
        top = min(positive_share, 1 - positive_share)
        return [class_rates(nu, 0.5, positive_share) for nu in np.linspace(top / 25, top, 25)]
    return [(positive, negative) for positive in RATES for negative in RATES]


@dataclass(frozen=True)
class Search:
    """Held-out figures at each grid point, at the SVM's own bias; NaN where a fold has no solution."""

    grid: list[Rates]
    error: np.ndarray
    detection: np.ndarray
    false_positives: np.ndarray
    auc: np.ndarray
    """The mean over folds. Platt's posteriors rise with the score, so within a fold theirs is the same."""

    def ranked(self, criterion: str) -> list[Rates]:
        """The usable points, best first."""
        over = np.maximum(self.false_positives - FALSE_POSITIVE_LIMIT, 0)
        merit = {
            "errors": -self.error,
            "detection": np.where(over > 0, -over, self.detection),
            "auc": self.auc,
        }[criterion]
        return [self.grid[index] for index in np.argsort(-merit, kind="stable") if not np.isnan(merit[index])]


def search(x: np.ndarray, y: np.ndarray, folds: np.ndarray, kind: str) -> Search:
    """`folds` numbers each pixel's fold; each fold holds both classes."""
    share = float(y.mean())
    grid = make_grid(kind, share)
    kept = subsample(y, MAX_PIXELS)
    x, y, folds = x[kept], y[kept], folds[kept]
    counts, areas = np.zeros((2, len(grid))), []
    for fold in np.unique(folds):
        held = folds == fold
        cancer, benign = x[held & y], x[held & ~y]
        area = np.full(len(grid), np.nan)
        for index, plane in enumerate(Problem(x[~held], y[~held]).solve_all(grid)):
            if plane is not None:
                positives, negatives = plane(cancer), plane(benign)
                counts[:, index] += (positives > 0).sum(), (negatives > 0).sum()
                area[index] = auc(positives, negatives) if len(cancer) and len(benign) else 0.5
        areas.append(area)
    area = np.mean(areas, axis=0)
    detection, false_positives = np.where(np.isnan(area), np.nan, counts / [[y.sum()], [(~y).sum()]])
    return Search(
        grid, share * (1 - detection) + (1 - share) * false_positives, detection, false_positives, area
    )


def solve_best(x: np.ndarray, y: np.ndarray, found: Search, criterion: str) -> tuple[Rates, Hyperplane]:
    """The best point that also has a solution on all the pixels."""
    problem = Problem(x, y)
    for rates in found.ranked(criterion):
        if (plane := problem.solve_all([rates])[0]) is not None:
            return rates, plane
    raise InputError(
        "The SVM has no usable point on its grid: the channels do not separate cancer in this cohort. "
        "Check the lesion masks, or add channels or patients."
    )


def assign_folds(people: Sequence[str], has_cancer: Sequence[bool], count: int = 5) -> np.ndarray:
    """A fold for each case. A person stays in one, and those with cancer are dealt out evenly."""
    ill = {person for person, cancer in zip(people, has_cancer, strict=True) if cancer}
    order = sorted(set(people), key=lambda person: (person not in ill, person))
    fold = {person: index % min(count, len(ill)) for index, person in enumerate(order)}
    return np.array([fold[person] for person in people])


def subsample(y: np.ndarray, limit: int) -> np.ndarray:
    """The indices of at most `limit` pixels of each class."""
    rng = np.random.default_rng(0)
    classes = [np.flatnonzero(y), np.flatnonzero(~y)]
    return np.sort(
        np.concatenate([rng.choice(side, min(len(side), limit), replace=False) for side in classes])
    )
