"""Fitting E(t) = A·kep·(e^(−kel·t) − e^(−kep·t)) / (kep − kel) to many curves at once.

Every such curve is a difference of two exponentials, and all exponentials of plausible rate lie in a
space of about a dozen dimensions. Curves are projected there once. A is linear given the rates, so
only two numbers a curve are searched: first on a grid, then by damped Gauss-Newton steps.
"""

import numpy as np

MIN_RATE, MAX_RATE = -0.3, 30.0
"""In 1/min. A negative kel is enhancement that keeps rising."""
KNEE = 0.3
TABLE = 8192
COARSE = 22
STEPS = 12
CHUNK = 4096


def brix(
    minutes: np.ndarray, a: np.ndarray | float, kep: np.ndarray | float, kel: np.ndarray | float
) -> np.ndarray:
    t = np.maximum(minutes, 0)
    return a * kep * (np.exp(-kel * t) - np.exp(-kep * t)) / (kep - kel)


def fit_brix(minutes: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """A, kep and kel, as (3, n), of curves (n, frames) at `minutes` after the bolus. A flat curve gives zeros."""
    t = np.maximum(minutes, 0)
    # Rates are tabulated evenly near 0 and by ratio above the knee.
    rates = KNEE * np.sinh(np.linspace(np.arcsinh(MIN_RATE / KNEE), np.arcsinh(MAX_RATE / KNEE), TABLE))
    exponentials = np.exp(-np.outer(rates, t)) - 1
    _, sizes, basis = np.linalg.svd(exponentials[::32], full_matrices=False)
    basis = basis[sizes > 1e-6 * sizes[0]]
    table = exponentials @ basis.T
    tables = table, np.gradient(table, axis=0)
    slow, fast = np.linspace(0, TABLE - 1, COARSE).astype(int)[np.array(np.triu_indices(COARSE, 1))]
    slow, fast = slow[rates[fast] > 0], fast[rates[fast] > 0]
    atoms = table[slow] - table[fast]
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    lowest = int(np.searchsorted(rates, 0.01))
    result = np.zeros((3, len(curves)))
    for first in range(0, len(curves), CHUNK):
        y = curves[first : first + CHUNK] @ basis.T
        best = (y @ atoms.T).argmax(1)
        i, j, size = _refine(y, slow[best], np.maximum(fast[best], lowest), tables, lowest)
        result[:, first : first + CHUNK] = (size > 0) * np.array(
            [size * (1 - rates[i] / rates[j]), rates[j], rates[i]]
        )
    return result


def _refine(
    y: np.ndarray, slow: np.ndarray, fast: np.ndarray, tables: tuple[np.ndarray, np.ndarray], lowest: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Better table indices of kel and kep, and the multiple of their exponentials' difference."""
    table, slopes = tables
    damping, active = np.full(len(y), 1e-3), np.arange(len(y))
    for _ in range(STEPS):
        i, j, data = slow[active], fast[active], y[active]
        atom, u, v = table[i] - table[j], slopes[i], -slopes[j]
        norm, along, au, av = _dot(atom, atom), _dot(atom, data), _dot(atom, u), _dot(atom, v)
        size = np.maximum(along / norm, 1e-12)
        # The normal equations, with the direction that A takes care of projected out.
        uu, vv, uv = _dot(u, u) - au * au / norm, _dot(v, v) - av * av / norm, _dot(u, v) - au * av / norm
        gu, gv = _dot(u, data) / size - au, _dot(v, data) / size - av
        # An index that presses on its limit stays there, and the other moves alone.
        free_u, free_v = (i > 0) | (gu > 0), ((j < TABLE - 1) | (gv < 0)) & ((j > lowest) | (gv > 0))
        gu, gv, uv = gu * free_u, gv * free_v, uv * (free_u & free_v)
        uu, vv = uu * (1 + damping[active]) + 1e-30, vv * (1 + damping[active]) + 1e-30
        determinant = np.maximum(uu * vv - uv * uv, 1e-60)
        moves = np.array([vv * gu - uv * gv, uu * gv - uv * gu]) / determinant
        moves /= np.maximum(1, np.abs(moves).max(0) / (TABLE / 8))
        ends = np.clip(np.rint(moves + np.array([i, j])), 0, TABLE - 1).astype(int)
        new_j = np.maximum(ends.max(0), lowest)
        new_i = np.minimum(ends.min(0), new_j - 8)
        trial = table[new_i] - table[new_j]
        gain = _dot(trial, data) / np.sqrt(_dot(trial, trial)) - along / np.sqrt(norm)
        better = gain > 0
        slow[active[better]], fast[active[better]] = new_i[better], new_j[better]
        damping[active] = np.where(better, damping[active] / 5, damping[active] * 20 + 0.01)
        active = active[
            (np.abs(moves).max(0) > 1) & (along > 0) & ~(better & (gain * np.sqrt(norm) < 1e-8 * along))
        ]
    atom = table[slow] - table[fast]
    return slow, fast, np.maximum(_dot(atom, y) / _dot(atom, atom), 0)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)
