"""Random deformation, blur and thick slices, for training on volumes (n, 1, k, j, i)."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn import functional

from .devices import to_tensor
from .randomness import RandomSource


def draw_pose(
    random: RandomSource, *, degrees: Sequence[float], scale: tuple[float, float], stretch: float
) -> np.ndarray:
    """A 3 x 3 matrix from millimetres of a patch to those of its source, in (k, j, i), mirrored along i by chance."""
    rng = random.rng
    rotation = Rotation.from_rotvec(rng.triangular(-1, 0, 1, 3) * degrees, degrees=True).as_matrix()
    sizes = np.exp(rng.uniform(*np.log(scale)) + rng.uniform(-stretch, stretch, 3))
    return rotation / sizes * (1, 1, rng.choice((-1, 1)))


def draw_points(
    random: RandomSource,
    shape: Sequence[int],
    spacing: Sequence[float],
    pose: np.ndarray,
    *,
    warp_mm: float,
    knots: int = 6,
) -> torch.Tensor:
    """Where each voxel of a patch lies in its source, in mm from the patch's centre, as (3, k, j, i)."""
    lines = [
        np.linspace(-0.5, 0.5, knots) * (size - 1) * step for size, step in zip(shape, spacing, strict=True)
    ]
    points = np.tensordot(pose, np.array(np.meshgrid(*lines, indexing="ij")), 1)
    points += random.rng.normal(0, warp_mm, points.shape)
    return resize(to_tensor(points.astype(np.float32), random.device)[None], shape)[0]


def resize(volumes: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Linear interpolation from corner to corner, as one matrix product an axis."""
    for axis, size in reversed(list(enumerate(shape))):
        known = volumes.shape[axis + 2]
        volumes = along(volumes, interpolation(np.linspace(0, known - 1, size), known), axis)
    return volumes


def smooth_noise(random: RandomSource, shape: Sequence[int], scale: float | Sequence[float]) -> torch.Tensor:
    """A volume (1, 1, k, j, i) of about unit size that varies over `scale` voxels."""
    return resize(random.normal(1, 1, *(np.divide(shape, scale) + 2).astype(int).tolist()), shape)


def interpolation(places: np.ndarray, size: int) -> np.ndarray:
    """The matrix that samples a line of `size` values linearly at `places`; its ends repeat."""
    return np.maximum(0, 1 - np.abs(places.clip(0, size - 1)[:, None] - np.arange(size)))


def gaussian(places: np.ndarray, size: int, sigma: float) -> np.ndarray:
    """The matrix of Gaussian means of a line around `places`."""
    squares = ((places[:, None] - np.arange(size)) / sigma) ** 2
    weights = np.exp((squares.min(1, keepdims=True) - squares) / 2)
    weights[weights < 1e-4] = 0  # Numbers too small for float32 slow a product down.
    return weights / weights.sum(1, keepdims=True)


def along(volumes: torch.Tensor, matrix: np.ndarray, axis: int) -> torch.Tensor:
    """Apply a matrix to every line along `axis`, which counts from k."""
    weights = to_tensor(matrix.astype(np.float32), volumes.device)
    if axis == 2:
        return volumes @ weights.T
    shape = volumes.shape
    return (weights @ volumes.flatten(axis + 3)).view(*shape[: axis + 2], -1, *shape[axis + 3 :])


def blur(volumes: torch.Tensor, sigmas: Sequence[float]) -> torch.Tensor:
    """A Gaussian of `sigmas` voxels along (k, j, i)."""
    for axis, sigma in enumerate(sigmas):
        size = volumes.shape[axis + 2]
        volumes = along(volumes, gaussian(np.arange(size), size, sigma), axis) if sigma else volumes
    return volumes


def sample_linearly(volume: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    """A volume (channels, k, j, i) at continuous indices (3, ...), as (1, channels, ...); 0 outside."""
    sizes = indices.new_tensor(volume.shape[1:]).view(3, 1, 1, 1)
    grid = ((2 * indices + 1) / sizes - 1).flip(0).movedim(0, -1)
    return functional.grid_sample(volume[None], grid[None], align_corners=False)


def class_loss(log_odds: torch.Tensor, labels: torch.Tensor, known: torch.Tensor) -> torch.Tensor:
    """Cross-entropy plus the mean Dice loss of the classes. `labels` are shares (n, classes, ...) or class numbers."""
    if labels.ndim < log_odds.ndim:
        labels = torch.zeros_like(log_odds).scatter_(1, labels[:, None], 1)
    labels, log_p = labels * known[:, None], log_odds.log_softmax(1)
    p = log_p.exp() * known[:, None]
    both, total = (x.flatten(2).sum((0, 2)) for x in (p * labels, p + labels))
    return -(labels * log_p).sum() / known.sum().clamp(min=1) + (1 - (2 * both + 100) / (total + 100)).mean()
