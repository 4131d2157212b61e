"""Running a network over a whole scan."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from mr_lesion_common.geometry import bounding_box
from mr_lesion_common.network.architecture import Architecture, Evaluator
from mr_lesion_common.progress import Progress, Step, silent

from ..preprocessing.scan import Scan

BATCH = 4


def predict(network: Evaluator, scan: Scan, progress: Progress = silent) -> np.ndarray:
    """Lesion probabilities: the mean over three planes of a thin scan, or over a thick one and its mirror."""
    views = [(0, False), (1, True), (2, False)] if scan.thin else [(0, False), (0, True)]
    total = np.zeros(scan.image.shape, np.float32)
    parts = [part for axis, mirror in views for part in _batches(scan.image, total, axis, mirror)]
    margins = [_margins(network.architecture, slices.shape[1:]) for slices, _ in parts]
    inputs = (
        np.pad(slices, ((0, 0), *margin))[:, None] for (slices, _), margin in zip(parts, margins, strict=True)
    )
    for index, log_odds in enumerate(network.log_odds(inputs)):
        progress(Step("Segmenting", index, len(parts)))
        target, ((top, _), (left, _)) = parts[index][1], margins[index]
        target += expit(log_odds[:, 0, top : top + target.shape[1], left : left + target.shape[2]])
    return total * scan.brain / np.float32(len(views))


def _batches(
    image: np.ndarray, total: np.ndarray, axis: int, mirror: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Views of a few slices of both arrays, cut to the box of the image's non-zero pixels."""
    image, total = (np.moveaxis(array, axis, 0)[..., :: -1 if mirror else 1] for array in (image, total))
    for first in range(0, len(image), BATCH):
        batch = slice(first, first + BATCH)
        if (used := image[batch] != 0).any():
            box = (batch, *bounding_box(used)[1:])
            yield image[box], total[box]


def _margins(architecture: Architecture, shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """Instance normalisation counts the background, so it must see the 256 pixels it was trained on."""
    margins = []
    for size, stride in zip(shape, architecture.strides, strict=True):
        least = 256 if architecture.norm == "instance" else 2 * stride
        extra = max(least, -(-(size + 4) // stride) * stride) - size
        margins.append((extra // 2, extra - extra // 2))
    return margins
