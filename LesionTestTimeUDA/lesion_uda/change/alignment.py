"""Aligning two scans of one brain, and telling that they are of one."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import (
    array_spacing,
    on_grid,
    resample,
    resample_array,
    respaced,
    smoothed,
    to_points,
)
from mr_lesion_common.registration.rigid import move, register
from mr_lesion_common.registration.warp import as_transform, smooth_warp

from ..preprocessing.scan import Scan
from ..preprocessing.shading import local_mean

BRIGHTEST = 1.15
"""Anything brighter is cut off, so that lesions do not steer the alignment."""
STEP_MM = 2.5
NODS = (0, -16, 16)
"""Degrees of pitch to start from, in turn, until the brains match."""
SAME_BRAIN, WELL_MATCHED = 0.68, 0.8
MIN_SHARED_ML = 150.0
MIN_WARP_GAIN = 0.18
"""Of the mismatch that the rigid motion leaves."""


@dataclass(frozen=True)
class Alignment:
    forward: sitk.Transform
    backward: sitk.Transform
    """From points of the first scan to those of the second, and back."""
    similarity: float
    """The correlation of the two brains' folds."""

    def reversed(self) -> "Alignment":
        return Alignment(self.backward, self.forward, self.similarity)


def align(first: Scan, second: Scan) -> Alignment:
    """A rigid motion, then a smooth warp for atrophy and the scanners' distortion. The order does not matter."""
    if _rank(second) < _rank(first):
        return align(second, first).reversed()
    fixed, moving = _reduced(first), _reduced(second)
    best, similarity = np.eye(4), -1.0
    for degrees in NODS:
        motion = _first_guess(first, second, degrees)
        for step, reach in ((6.0, 20.0), (3.0, 0.0)):
            motion = motion @ register(fixed, move(moving, motion), step_mm=step, reach_mm=reach).motion
        if (found := _similarity(fixed, resample(move(moving, motion), fixed))) > similarity:
            best, similarity = motion, found
        if similarity >= WELL_MATCHED:
            break
    rigid = sitk.AffineTransform(best[:3, :3].ravel().tolist(), best[:3, 3].tolist())
    field = _warp(fixed, resample(moving, fixed, transform=rigid)) if similarity >= SAME_BRAIN else None
    if field is None:
        return Alignment(rigid, rigid.GetInverse(), similarity)
    return Alignment(
        sitk.CompositeTransform([rigid, as_transform(field)]),
        sitk.CompositeTransform([as_transform(field, inverse=True), rigid.GetInverse()]),
        similarity,
    )


def check_same_brain(alignment: Alignment) -> None:
    if alignment.similarity < SAME_BRAIN:
        raise InputError(
            "The two FLAIRs do not show the same brain, or share too little of it. "
            "Choose two scans of one person, as they were acquired."
        )


def _rank(scan: Scan) -> tuple[float, float]:
    """The scan with the thicker slices comes first, as the other is the better one to interpolate."""
    return -round(scan.grid.GetSpacing()[2], 2), float(scan.image.sum(dtype=float))


def _reduced(scan: Scan) -> sitk.Image:
    sigma = np.sqrt(np.maximum(STEP_MM**2 - array_spacing(scan.grid) ** 2, 0)) * 0.35
    image = smoothed(on_grid(np.minimum(scan.image, BRIGHTEST), scan.grid), sigma)
    return resample(image, respaced(image, np.maximum(image.GetSpacing(), STEP_MM).tolist()), extend=True)


def _first_guess(first: Scan, second: Scan, degrees: float) -> np.ndarray:
    """The motion that matches the brains' centres and their midlines, and nods by `degrees`."""
    centres = [
        to_points(np.argwhere(scan.brain[:, ::4, ::4]) * (1, 4, 4), scan.grid).mean(0)
        for scan in (first, second)
    ]
    left, other_left = (np.array(scan.anatomy.midline[:3]) for scan in (first, second))
    turn = Rotation.align_vectors([other_left], [left])[0] * Rotation.from_rotvec(
        degrees * left, degrees=True
    )
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = turn.as_matrix(), centres[1] - turn.apply(centres[0])
    return motion


def _warp(fixed: sitk.Image, placed: sitk.Image) -> sitk.Image | None:
    """None unless it clearly improves the match: where there is nothing to correct, a warp only adds error."""
    a, b = (sitk.GetArrayFromImage(image) for image in (fixed, placed))
    shared = ndimage.binary_erosion((a > 0) & (b > 0), np.ones((1, 3, 3)))
    details = [
        (values - local_mean(values, shared, array_spacing(fixed), sigma_mm=5, prior=1)) * shared
        for values in (a, b)
    ]
    first, second = (on_grid((detail / detail[shared].std()).astype(np.float32), fixed) for detail in details)
    field = smooth_warp(first, second)
    before, after = (
        1 - np.corrcoef(details[0][shared], sitk.GetArrayViewFromImage(image)[shared])[0, 1]
        for image in (second, resample(second, fixed, transform=as_transform(field)))
    )
    return field if after < (1 - MIN_WARP_GAIN) * before else None


def _similarity(fixed: sitk.Image, placed: sitk.Image) -> float:
    """The correlation of detail 2 to 6 mm in size, well inside both brains, whose outlines are all alike."""
    inside = (
        np.minimum(
            *(
                resample_array(smoothed(sitk.Cast(image > 0.05, sitk.sitkFloat32), 4), fixed)
                for image in (fixed, placed)
            )
        )
        > 0.95
    )
    if inside.sum() * np.prod(fixed.GetSpacing()) < MIN_SHARED_ML * 1000:
        return 0.0
    a, b = (
        sitk.GetArrayFromImage(smoothed(image, 1.5) - smoothed(image, 4))[inside] for image in (fixed, placed)
    )
    return float(np.corrcoef(a, b)[0, 1])
