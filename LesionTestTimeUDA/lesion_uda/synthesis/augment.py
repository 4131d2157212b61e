"""The paper's augmentations, on batches (n, c, h, w). Drawing parameters is apart from applying them."""

import math

import torch
from torch.nn import functional

from mr_lesion_common.network.randomness import RandomSource


def draw_affine(
    random: RandomSource,
    n: int,
    *,
    degrees: float = 5.0,
    scale: tuple[float, float] = (0.9, 1.2),
    shear: float = 0.01,
    shift: float = 0.05,
) -> torch.Tensor:
    """Matrices (n, 2, 3) from output to input coordinates, both running from −1 to 1."""
    angle = random.uniform(-degrees, degrees, n) * math.pi / 180
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(n, 2, 2)
    skew = torch.eye(2, device=angle.device) + random.uniform(-shear, shear, n, 2, 2)
    linear = rotation @ skew / random.uniform(*scale, n, 1, 1)
    return torch.cat([linear, random.uniform(-shift, shift, n, 2, 1)], dim=2)


def warp(slices: torch.Tensor, affine: torch.Tensor, *, size: int | None = None) -> torch.Tensor:
    """Apply `affine`, differentiably. With `size`, only the central square of that side is made."""
    n, channels, height, width = slices.shape
    if size is not None:
        affine = affine * affine.new_tensor([size / width, size / height, 1])
        height = width = size
    grid = functional.affine_grid(affine, [n, channels, height, width], align_corners=False)
    return functional.grid_sample(slices, grid, align_corners=False)


def draw_bias_field(random: RandomSource, n: int, *, order: int = 3, size: float = 0.2) -> torch.Tensor:
    """Coefficients (n, order + 1, order + 1) of yᵃxᵇ, zero where a + b exceeds `order`."""
    return random.uniform(-size, size, n, order + 1, order + 1).triu().flip(-1)


def add_bias_field(slices: torch.Tensor, coefficients: torch.Tensor) -> torch.Tensor:
    """Multiply by the exponential of a polynomial."""
    y, x = (
        torch.linalg.vander(torch.linspace(-1, 1, size, device=slices.device), N=coefficients.shape[-1])
        for size in slices.shape[-2:]
    )
    return slices * (y @ coefficients @ x.T).exp()[:, None]


def draw_k_space(random: RandomSource, like: torch.Tensor) -> torch.Tensor:
    """A complex factor (n, 1, h, w) on k-space: movement, ghosting and truncation, each by chance."""
    height, width = like.shape[-2:]
    ky = torch.fft.fftfreq(height, device=like.device)[:, None]
    kx = torch.fft.fftfreq(width, device=like.device)[None, :]
    across = random.chance(0.5, like)
    line = across * kx + (1 - across) * ky
    # A shift of the head while the outer lines are acquired is a phase ramp on those lines.
    moved = (line > random.per_image(0.06, 0.3, like)) * random.chance(0.3, like)
    phase = -2 * math.pi * moved * (kx * random.per_image(-2, 2, like) + ky * random.per_image(-2, 2, like))
    # A periodic change from line to line repeats the image along the phase axis.
    ghost = (
        random.chance(0.25, like)
        * random.per_image(0, 0.06, like)
        * (1 - (line * random.per_image(60, 300, like)).cos())
    )
    kept = line.abs() <= 0.5 - random.chance(0.4, like) * random.per_image(0, 0.25, like)
    return torch.polar((1 - ghost) * kept, phase)


def filter_k_space(slices: torch.Tensor, factor: torch.Tensor) -> torch.Tensor:
    """The magnitude image after multiplying k-space by `factor`."""
    return torch.fft.ifft2(torch.fft.fft2(slices) * factor).abs()


def degrade(slices: torch.Tensor, random: RandomSource, *, bias: float = 0.2) -> torch.Tensor:
    """A random bias field, then random k-space artefacts."""
    shaded = add_bias_field(slices, draw_bias_field(random, len(slices), size=bias))
    return filter_k_space(shaded, draw_k_space(random, slices))


def blur(slices: torch.Tensor, radius: int = 1) -> torch.Tensor:
    """The mean over a square of side 2·radius + 1, with zeros beyond the edge."""
    rows, columns = (
        slices.new_ones(size, size).triu(-radius).tril(radius) / (2 * radius + 1)
        for size in slices.shape[-2:]
    )
    return rows @ slices @ columns
