"""The conditional random field: p(yᵢ | neighbours) = σ(yᵢ (uᵢ + 2 Σⱼ yⱼ κ·μᵢⱼ)), with y = ±1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .logistic import fit_logistic


@dataclass(frozen=True)
class Graph:
    """Edges between n pixels, each listed once, with features μ = [1, |xᵢ − xⱼ|] of shape (edges, 1 + d)."""

    n: int
    ends: np.ndarray
    mu: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray, x: np.ndarray, aspect: float) -> "Graph":
        """Face neighbours inside `mask`; `aspect` is pixel size over slice spacing.

        As in diffusion, an edge counts by its face's area over its length: `aspect`² across slices.
        """
        index = np.full(mask.shape, -1)
        index[mask] = np.arange(len(x))
        ends, scales = [], []
        for axis, scale in enumerate((min(aspect, 1.0) ** 2, 1.0, 1.0)):
            along = np.moveaxis(index, axis, 0)
            both = (along[:-1] >= 0) & (along[1:] >= 0)
            ends.append([along[:-1][both], along[1:][both]])
            scales.append(np.full(both.sum(), scale))
        i, j = np.concatenate(ends, axis=1)
        mu = np.column_stack([np.ones(len(i)), np.abs(x[i] - x[j])]) * np.concatenate(scales)[:, None]
        return cls(len(x), np.array([i, j]), mu)

    @classmethod
    def join(cls, graphs: Sequence["Graph"]) -> "Graph":
        starts = np.cumsum([0, *(graph.n for graph in graphs)])
        ends = np.concatenate(
            [graph.ends + start for graph, start in zip(graphs, starts, strict=False)], axis=1
        )
        return cls(int(starts[-1]), ends, np.concatenate([graph.mu for graph in graphs]))

    def coupling(self, kappa: np.ndarray) -> sparse.csr_array:
        return self.matrix(self.mu @ kappa)

    def matrix(self, weights: np.ndarray) -> sparse.csr_array:
        """The symmetric matrix with one weight an edge."""
        half = sparse.coo_array((weights, tuple(self.ends)), (self.n, self.n))
        return (half + half.T).tocsr()

    def neighbour_sums(self, y: np.ndarray) -> np.ndarray:
        """2 Σⱼ yⱼ μᵢⱼ for boolean labels: given these, pseudo-likelihood is logistic regression."""
        (i, j), signs = self.ends, np.where(y, 2.0, -2.0)
        return np.column_stack(
            [
                np.bincount(i, signs[j] * mu, self.n) + np.bincount(j, signs[i] * mu, self.n)
                for mu in self.mu.T
            ]
        )


def fit_kappa(sums: np.ndarray, y: np.ndarray, unary: np.ndarray, tau: float) -> np.ndarray:
    """The κ of greatest pseudo-likelihood less |κ|²/2τ²."""
    return fit_logistic(sums, y, offset=unary, precision=tau**-2)


def fit_jointly(
    x: np.ndarray, sums: np.ndarray, y: np.ndarray, tau: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """The classical CRF: w, b and κ from one pseudo-likelihood."""
    d = x.shape[1]
    precision = np.r_[np.full(d + 1, 1e-3), np.full(sums.shape[1], tau**-2)]
    weights = fit_logistic(np.column_stack([x, np.ones(len(x)), sums]), y, precision=precision)
    return weights[:d], float(weights[d]), weights[d + 1 :]


def mean_field(unary: np.ndarray, coupling: sparse.csr_array, *, steps: int = 100) -> np.ndarray:
    """Approximate marginal log-odds. All pixels move at once, half-way, so voxel order cannot matter."""
    m = np.tanh(unary / 2)
    for _ in range(steps):
        change = np.tanh(unary / 2 + coupling @ m) - m
        m += change / 2
        if np.abs(change).max() < 2e-3:
            break
    return unary + 2 * (coupling @ m)
