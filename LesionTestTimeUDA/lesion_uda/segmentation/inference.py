"""Running a network over a whole scan."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from mr_lesion_common.geometry import array_spacing, bounding_box
from mr_lesion_common.network.architecture import Architecture, Evaluator
from mr_lesion_common.progress import Progress, Step, silent

from ..preprocessing.scan import Scan

BATCH = 4
NEIGHBOUR_MM = 2.0


def neighbour_offsets(slices: int, spacing: float) -> np.ndarray:
    """Which slices a network with this many inputs reads, counted from the one that it labels."""
    return (np.arange(slices) - slices // 2) * max(1, round(NEIGHBOUR_MM / spacing))


def predict(
    network: Evaluator, scan: Scan, progress: Progress = silent, *, beside: np.ndarray | None = None
) -> np.ndarray:
    """Probabilities: the mean over three planes of a thin scan, or over a thick one and its mirror.

    `beside` is a second image on the same grid, for a network that reads two.
    """
    images = scan.image[None] if beside is None else np.stack([scan.image, beside])
    views = [(0, False), (1, True), (2, False)] if scan.thin else [(0, False), (0, True)]
    total, spacing = np.zeros(scan.image.shape, np.float32), array_spacing(scan.grid)
    slices = network.architecture.inputs // len(images)
    parts = [
        part
        for axis, mirror in views
        for part in _batches(images, total, axis, mirror, neighbour_offsets(slices, spacing[axis]))
    ]
    margins = [_margins(network.architecture, target.shape[1:]) for *_, target in parts]
    inputs = (
        np.pad(np.concatenate(columns[:, numbers], 1), ((0, 0), (0, 0), *margin))
        for (columns, numbers, _), margin in zip(parts, margins, strict=True)
    )
    for index, log_odds in enumerate(network.log_odds(inputs)):
        progress(Step("Segmenting" if beside is None else "Comparing", index, len(parts)))
        target, ((top, _), (left, _)) = parts[index][2], margins[index]
        target += expit(log_odds[:, 0, top : top + target.shape[1], left : left + target.shape[2]])
    return total * scan.brain / np.float32(len(views))


def _batches(
    images: np.ndarray, total: np.ndarray, axis: int, mirror: bool, offsets: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For a few slices at a time, cut to their non-zero pixels: the images, the slices to read, and their `total`."""
    images, total = (
        np.moveaxis(array, axis - 3, -3)[..., :: -1 if mirror else 1] for array in (images, total)
    )
    numbers = np.clip(np.arange(len(total))[:, None] + (-offsets if mirror else offsets), 0, len(total) - 1)
    for first in range(0, len(total), BATCH):
        batch = slice(first, first + BATCH)
        if (used := images[0, batch] != 0).any():
            box = bounding_box(used)[1:]
            yield images[:, :, *box], numbers[batch], total[batch, *box]


def _margins(architecture: Architecture, shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """Instance normalisation counts the background, so it must see the 256 pixels it was trained on."""
    margins = []
    for size, stride in zip(shape, architecture.strides, strict=True):
        least = 256 if architecture.norm == "instance" else 2 * stride
        extra = max(least, -(-(size + 4) // stride) * stride) - size
        margins.append((extra // 2, extra - extra // 2))
    return margins
