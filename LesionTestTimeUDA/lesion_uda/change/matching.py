"""One scan beside another, on its grid and with its contrast and sharpness."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.geometry import array_spacing, on_grid, resample, smoothed

from ..anatomy.classes import Region
from ..preprocessing.scan import Scan
from ..preprocessing.shading import local_mean

SLICE_SIGMA = 0.33
"""The blur of a slice, as a share of its spacing."""
QUANTILES = (1, 3, 7, 15, 30, 50, 70, 85, 93, 97)
SHADING_MM = 9.0
BLANK = 1e-3
"""Resampling leaves a zero not quite zero."""


@dataclass(frozen=True)
class Pair:
    scan: Scan
    """Blurred to the other's sharpness, with only the brain that both show."""
    other: np.ndarray


def match(scan: Scan, other: Scan, transform: sitk.Transform) -> Pair:
    """`transform` takes points of `scan` to those of `other`."""
    turn = _rotation(transform, scan)
    numbers = np.arange(len(other.head), dtype="f4")[:, None, None] + np.zeros_like(other.head)
    placed, seen, blank, position = (
        sitk.GetArrayFromImage(resample(on_grid(values, other.grid), scan.grid, transform=transform))
        for values in (
            _softened(other, scan, turn.T),
            _seen(other),
            _blank(other).astype(np.float32),
            numbers,
        )
    )
    own = _as_interpolated(_softened(scan, other, turn), position % 1, scan, other, turn)
    shared = _seen(scan) & (seen > 0.5) & (blank < 0.05)
    return Pair(replace(scan, head=own, brain=shared), _with_contrast_of(own, placed, shared, scan) * shared)


def _blank(scan: Scan) -> np.ndarray:
    """Where there is no image: a scan that was turned or padded ends inside its grid."""
    return ndimage.minimum_filter(scan.head < BLANK, (1, 5, 5)) & (scan.regions != Region.VENTRICLES)


def _seen(scan: Scan) -> np.ndarray:
    """The brain, away from any blank inside it."""
    blank = scan.brain & _blank(scan)
    return scan.brain & ~ndimage.maximum_filter(blank, (3, 9, 9)) if blank.any() else scan.brain


def _rotation(transform: sitk.Transform, scan: Scan) -> np.ndarray:
    """From directions in `scan` to those in the other."""
    centre = np.array(scan.grid.TransformIndexToPhysicalPoint([size // 2 for size in scan.grid.GetSize()]))
    ends = [
        [transform.TransformPoint((centre + side * step).tolist()) for step in np.eye(3)]
        for side in (20, -20)
    ]
    return np.subtract(ends[0], ends[1]).T / 40


def _along_own_axes(variances: np.ndarray, scan: Scan, other: Scan, turn: np.ndarray) -> np.ndarray:
    """A blur in mm² along the axes (k, j, i) of `other`, as one along those of `scan`."""
    own, others = (np.reshape(one.grid.GetDirection(), (3, 3))[:, ::-1] for one in (scan, other))
    return np.square(others.T @ turn @ own).T @ variances


def _softened(scan: Scan, other: Scan, turn: np.ndarray) -> np.ndarray:
    """The image, blurred along each axis by what the other scan's slices blur beyond its own."""
    theirs = _along_own_axes(array_spacing(other.grid) ** 2, scan, other, turn)
    sigma = SLICE_SIGMA * np.sqrt(np.maximum(theirs - array_spacing(scan.grid) ** 2, 0))
    return sitk.GetArrayFromImage(smoothed(on_grid(scan.head, scan.grid), sigma))


def _as_interpolated(
    values: np.ndarray, phase: np.ndarray, scan: Scan, other: Scan, turn: np.ndarray
) -> np.ndarray:
    """`values` of `scan`, blurred as much as the other scan is by being read between two of its slices.

    At a share `phase` of the way from one to the next, that blur has a variance of phase (1 - phase) spacing².
    """
    midway = np.array([other.grid.GetSpacing()[2] ** 2 / 4, 0, 0])
    sigma = np.sqrt(_along_own_axes(midway, scan, other, turn))
    blurred = sitk.GetArrayFromImage(smoothed(on_grid(values, scan.grid), sigma))
    return values + 4 * phase * (1 - phase) * (blurred - values)


def _with_contrast_of(own: np.ndarray, other: np.ndarray, shared: np.ndarray, scan: Scan) -> np.ndarray:
    """Normal tissue is matched by its quantiles, and then its shading. Lesions are too few to take part."""
    smooth = [ndimage.uniform_filter(values, 3, axes=(1, 2))[shared][::5] for values in (other, own)]
    # Sorting both by their mean pairs tissue with tissue, and is not misled by noise or blur.
    groups = np.split(np.argsort(smooth[0] + smooth[1]), np.multiply(QUANTILES, len(smooth[0])) // 100)[:-1]
    levels, wanted = (np.sort([np.median(values[group]) for group in groups]) for values in smooth)
    other = (other + np.interp(other, levels, wanted - levels)).astype(np.float32)
    normal = shared & (np.minimum(own, other) > 0.7) & (np.abs(own - other) < 0.2)
    white, ratio = scan.regions == Region.WHITE_AND_DEEP_GREY, own / np.maximum(other, 0.1)
    gains = [
        local_mean(ratio, normal & part, array_spacing(scan.grid), sigma_mm=SHADING_MM, prior=1)
        for part in (~white, white)
    ]
    return other * (
        gains[0] + (gains[1] - gains[0]) * ndimage.uniform_filter(white.astype("f4"), 5, axes=(1, 2))
    )
