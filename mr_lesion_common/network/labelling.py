"""From a 3D network's answers to a label map."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ..geometry import crop_to, on_grid, resample, resample_array
from .architecture import Evaluator


def mirrored_log_odds(network: Evaluator, values: np.ndarray) -> list[np.ndarray]:
    """Log-odds (classes, k, j, i) of a volume of any size, and those of its left-right mirror, mirrored back."""
    extra = np.negative(values.shape) % network.architecture.strides
    padded = np.pad(values, np.column_stack([extra // 2, extra - extra // 2]))[None, None]
    box: tuple[Any, ...] = (0, slice(None), *map(slice, extra // 2, extra // 2 + values.shape))
    plain, mirrored = network.log_odds([padded, padded[..., ::-1]])
    return [plain[box], mirrored[..., ::-1][box]]


def largest_part(mask: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The face-connected part with the most voxels, or with the most weight."""
    labels = ndimage.label(mask)[0]
    sizes = np.bincount(labels[mask], None if weights is None else weights[mask], 2)
    return labels == 1 + sizes[1:].argmax()


def most_likely(
    scores: Iterable[np.ndarray], inside: np.ndarray, grid: sitk.Image, target: sitk.Image
) -> sitk.Image:
    """On `target`: 0 where the probability `inside` is under one half, else the best of `scores`, counted from 1.

    All are arrays on `grid`, and are interpolated before they are compared, which keeps outlines smooth.
    """
    part = crop_to(target, grid)
    best, labels = (
        np.full(part.GetSize()[::-1], -np.inf, np.float32),
        np.zeros(part.GetSize()[::-1], np.uint8),
    )
    for number, score in enumerate(scores, 1):
        values = resample_array(on_grid(score, grid), part, extend=True)
        np.putmask(labels, values > best, number)
        np.maximum(best, values, out=best)
    labels *= resample_array(on_grid(inside, grid), part, extend=True) > 0.5
    return resample(on_grid(labels, part), target, nearest=True)
