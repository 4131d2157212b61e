"""Rigid registration of the other channels to T2, around the gland, by mutual information."""

from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from mr_lesion_common.geometry import (
    affine,
    covered,
    mask_points,
    smoothed,
    values_at,
)

from ..channels import label
from .crop import channels_of

POINTS = 5000
BINS = 16
MARGIN_MM = 8.0
MAX_MM, MAX_DEGREES = 12.0, 6.0
MIN_GAIN = 0.1
"""The share by which the match must improve, on points that the search never saw."""
MIN_INFORMATION = 0.15
MIN_SLICES = 5


def register_channels(maps: Mapping[str, sitk.Image]) -> tuple[dict[str, sitk.Image], dict[str, float]]:
    """The maps with misplaced channels moved, and how far each was moved, in mm.

    High-b follows the ADC map when they share a grid, being the same acquisition.
    """
    maps = dict(maps)
    moved: dict[str, float] = {}
    channels = channels_of(maps)
    if "t2" not in channels:
        return maps, moved
    for name, image in channels.items():
        followers = [name]
        if (
            "adc" in channels
            and "hbv" in channels
            and np.allclose(affine(channels["adc"]), affine(channels["hbv"]), atol=0.01)
        ):
            followers = {"adc": ["adc", "hbv"], "hbv": []}.get(name, followers)
        if name == "t2" or not followers or (motion := register(maps["t2"], image, maps["pz"])) is None:
            continue
        centre = np.append(mask_points(maps["pz"]).mean(0), 1)
        for follower in followers:
            maps[follower] = move(channels[follower], motion)
            moved[follower] = round(float(np.linalg.norm(motion @ centre - centre)), 1)
    return maps, moved


def describe_moves(moved: Mapping[str, float]) -> list[str]:
    moves = ", ".join(f"{label(name)} by {mm:.1f} mm" for name, mm in moved.items())
    return [f"Moved to match T2: {moves}."] if moved else []


def register(fixed: sitk.Image, moving: sitk.Image, mask: sitk.Image) -> np.ndarray | None:
    """The 4 x 4 motion from points of `fixed` to those of `moving`, or None if it is no clear gain."""
    if min(fixed.GetDepth(), moving.GetDepth()) < MIN_SLICES:
        return None
    inside = mask_points(mask)
    low, high = inside.min(0) - MARGIN_MM, inside.max(0) + MARGIN_MM
    points = np.random.default_rng(0).uniform(low, high, (4 * POINTS, 3))
    points = points[covered(points, fixed) & covered(points, moving)]
    if len(points) < 2 * POINTS:
        return None
    pair = smoothed(fixed, 1.0), smoothed(moving, 1.0)
    searched, unseen = (_Match(*pair, part, (low + high) / 2) for part in (points[:POINTS], points[POINTS:]))
    best = _climb(searched)
    before, after = unseen(np.zeros(6)), unseen(best)
    within = np.linalg.norm(best[:3]) < MAX_MM and np.linalg.norm(best[3:]) < MAX_DEGREES
    return unseen.motion(best) if within and after > max((1 + MIN_GAIN) * before, MIN_INFORMATION) else None


def move(image: sitk.Image, motion: np.ndarray) -> sitk.Image:
    """The same voxels, placed so as to undo `motion`."""
    matrix = np.linalg.inv(motion) @ affine(image)
    result = sitk.Image(image)
    result.SetOrigin(matrix[:3, 3].tolist())
    result.SetDirection((matrix[:3, :3] / image.GetSpacing()).ravel().tolist())
    return result


class _Match:
    """Mutual information at sample points, for a shift in mm and a rotation vector in degrees."""

    def __init__(self, fixed: sitk.Image, moving: sitk.Image, points: np.ndarray, centre: np.ndarray) -> None:
        self.centre, self.points = centre, np.column_stack([points, np.ones(len(points))]).T
        self.to_index = np.linalg.inv(affine(moving))[2::-1]
        self.fixed = np.rint(_ranks(values_at(fixed, points), values_at(fixed, points))).astype(int) * (
            BINS + 1
        )
        self.moving = _ranks(sitk.GetArrayViewFromImage(moving), values_at(moving, points))

    def motion(self, parameters: np.ndarray) -> np.ndarray:
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.from_rotvec(parameters[3:], degrees=True).as_matrix()
        matrix[:3, 3] = parameters[:3] + self.centre - matrix[:3, :3] @ self.centre
        return matrix

    def __call__(self, parameters: np.ndarray) -> float:
        indices = self.to_index @ self.motion(parameters) @ self.points
        values = ndimage.map_coordinates(self.moving, indices, order=1, mode="nearest")
        bins = values.astype(int)
        cells, size, upper = self.fixed + bins, BINS * (BINS + 1), values - bins
        counts = (np.bincount(cells, 1 - upper, size) + np.bincount(cells + 1, upper, size)).reshape(BINS, -1)
        joint = counts / len(values) + 1e-12
        return float((joint * np.log(joint / np.outer(joint.sum(1), joint.sum(0)))).sum())


def _ranks(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return np.interp(values, np.quantile(reference, np.linspace(0, 1, BINS)), np.arange(BINS))


def _climb(match: _Match) -> np.ndarray:
    """Compass search: shifts first, then rotations too, in ever finer steps."""
    best, value = np.zeros(6), match(np.zeros(6))
    for step, axes in ((4.0, 3), (2.0, 3), (1.0, 6), (0.5, 6), (0.25, 3)):
        for _ in range(6):
            start = value
            for direction in np.eye(6)[:axes] * step * (1, 1, 1, 1.5, 1.5, 1.5):
                for trial in (best + direction, best - direction):
                    if (tried := match(trial)) > value:
                        best, value = trial, tried
                        break
            if value == start:
                break
    return best
