"""Intervals, paired tests and ranks over cases. Cases that are NaN are left out."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import stats

from ..io.output import Row

RESAMPLES = 2000
LEVEL = 0.05


def bootstrap_interval(
    name: str, *samples: Sequence[float] | np.ndarray, statistic: Callable[..., float] = np.mean
) -> Row:
    """Three columns: a statistic and the ends of its 95% bootstrap interval."""
    arrays = [values[~np.isnan(values)] for values in (np.asarray(sample, float) for sample in samples)]
    figures = [math.nan] * 3
    if all(len(values) for values in arrays):
        rng = np.random.default_rng(0)
        draws = zip(*(rng.choice(values, (RESAMPLES, len(values))) for values in arrays), strict=True)
        figures = [statistic(*arrays), *np.percentile([statistic(*draw) for draw in draws], (2.5, 97.5))]
    return dict(zip((name, f"{name} low", f"{name} high"), map(float, figures), strict=True))


def with_intervals(row: Row) -> Row:
    """For display: each estimate and its interval in one cell."""

    def cell(name: str) -> str:
        value, low, high = (float(row[name + end]) for end in ("", " low", " high"))
        digits = 0 if value >= 10 else 2
        text = f"{value:.{digits + 1}f} ({low:.{digits}f}–\N{WORD JOINER}{high:.{digits}f})"
        return "–" if math.isnan(value) else text

    return {
        name: cell(name) if f"{name} low" in row else value
        for name, value in row.items()
        if not name.endswith((" low", " high"))
    }


def paired_p(
    a: Sequence[float] | np.ndarray, b: Sequence[float] | np.ndarray, alternative: str = "two-sided"
) -> float:
    """Wilcoxon's signed-rank test of `a` against `b`."""
    differences = np.subtract(a, b)
    differences = differences[np.abs(differences) > 0]
    return float(stats.wilcoxon(differences, alternative=alternative).pvalue) if len(differences) else 1.0


def significance_rank(scores: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Each method's mean rank, from its (cases, metrics) scores in which higher is better.

    For each metric, methods are ranked by how many others they beat in a one-sided paired test.
    """
    tables = list(scores.values())
    wins = [
        [
            sum(paired_p(own[:, metric], other[:, metric], "greater") < LEVEL for other in tables)
            for own in tables
        ]
        for metric in range(tables[0].shape[1])
    ]
    return dict(zip(scores, stats.rankdata(-np.array(wins), axis=1).mean(0).tolist(), strict=True))
