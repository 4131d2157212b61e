"""Synthetic MS lesions in three dimensions, for generated heads and real scans alike. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation
from scipy.special import expit

from mr_lesion_common.geometry import resample_array, respaced
from mr_lesion_common.images import read_image
from mr_lesion_common.measures.lesions import find_lesions

from ..anatomy.classes import Region
from ..preprocessing.labelled import LabelledScan, visible

PLACE_CHANCES = {"periventricular": 0.36, "juxtacortical": 0.26, "infratentorial": 0.09, "deep": 0.29}
SHAPE_MM3 = (25, 5000)
THIRD_VENTRICLE_MM = 20.0
FINE_MM = 1.5
"""A thicker slice is drawn as the mean of several."""
EDGE_SHARE = 0.42
"""The share of a lesion's full brightness at which its label ends."""


@dataclass(frozen=True)
class Appearance:
    """What the lesions of one scan have in common."""

    contrast: float
    """How much brighter than normal tissue, which is 1, a typical large lesion is."""
    count: int
    radii_mm: tuple[float, float] = (1.1, 5.5)
    confluent: int = 0
    """How many more are large, and lie against the ventricles."""
    softness_mm: float = 0.4


@dataclass(frozen=True)
class Lesion:
    centre: np.ndarray
    """An array index."""
    radius: float
    """In mm, of a ball of about its volume."""
    contrast: float
    axes: np.ndarray
    """From millimetres of the scan to those of the ball or `shape`."""
    softness: float
    seed: int
    shape: np.ndarray | None = None
    """The depth inside a real lesion, on a 1 mm grid."""
    band_mm: float | None = None
    """It reaches no further than this from a ventricle."""


def read_shapes(masks: Sequence[Path]) -> list[np.ndarray]:
    """The single lesions of mask files, each as the signed depth inside it on a 1 mm grid."""
    shapes = []
    for mask in (sitk.Cast(read_image(path) > 0, sitk.sitkUInt8) for path in masks):
        for voxels in find_lesions(resample_array(mask, respaced(mask, (1, 1, 1)), nearest=True) > 0):
            if SHAPE_MM3[0] <= len(voxels) <= SHAPE_MM3[1]:
                inside = np.zeros(np.ptp(voxels, axis=0) + 9, bool)
                inside[tuple((voxels - voxels.min(0) + 4).T)] = True
                depth = np.where(
                    inside,
                    ndimage.distance_transform_edt(inside) - 0.5,
                    0.5 - ndimage.distance_transform_edt(~inside),
                )
                shapes.append(ndimage.gaussian_filter(depth + 0.15, 0.5).astype(np.float32))
    return shapes


def draw_appearance(rng: np.random.Generator, *, least_contrast: float = 0.3) -> Appearance:
    return Appearance(
        _log_uniform(rng, least_contrast, max(1.0, 1.5 * least_contrast)),
        int(_log_uniform(rng, 12, 110)),
        confluent=int(rng.integers(2, 16)) if rng.random() < 0.45 else 0,
        softness_mm=rng.uniform(0.28, 0.7),
    )


def draw_lesions(
    scan: LabelledScan, look: Appearance, rng: np.random.Generator, shapes: Sequence[np.ndarray] = ()
) -> list[Lesion]:
    """Lesions in the normal white matter of `scan`. Half of the larger ones take one of `shapes`."""
    sites = _sites(scan, rng)
    places = rng.choice(list(PLACE_CHANCES), look.count, p=list(PLACE_CHANCES.values())).tolist()
    lesions = []
    for number, place in enumerate(places + ["periventricular"] * look.confluent):
        if not len(sites[place]):
            continue
        centre, towards = sites[place][rng.integers(len(sites[place]))]
        large = number >= look.count
        radius = _log_uniform(rng, *((5, 14) if large else look.radii_mm), skew=1.3)
        # Periventricular lesions tend to point away from the ventricle, along its veins.
        along = towards if place == "periventricular" and not large else rng.normal(size=3)
        turn = Rotation.align_vectors([[1, 0, 0]], [along])[0].as_matrix()
        sizes = np.exp([rng.uniform(0, 0.8), rng.uniform(-0.3, 0.2), 0])
        lesion = Lesion(
            centre + rng.uniform(-0.5, 0.5, 3),
            radius,
            look.contrast
            * rng.uniform(0.8 if large else 0.55, 1.15)
            * (0.8 if place == "infratentorial" else 1),
            turn / (sizes / np.cbrt(sizes.prod()))[:, None],
            look.softness_mm * rng.uniform(0.75, 1.3) + 0.05 * min(radius, 6) * rng.random(),
            int(rng.integers(2**32)),
            band_mm=rng.uniform(3.5, 9) if large and rng.random() < 0.5 else None,
        )
        if shapes and not large and radius > 2 and rng.random() < 0.5:
            shape = shapes[int(rng.integers(len(shapes)))]
            lesion = replace(lesion, shape=shape, axes=turn, radius=0.62 * np.cbrt(np.sum(shape > 0)))
        lesions.append(lesion)
    return lesions


def with_lesions(scan: LabelledScan, lesions: Sequence[Lesion]) -> LabelledScan:
    """A copy of `scan` with the lesions in its image and label."""
    image, label = scan.image.copy(), scan.label.copy()
    known = None if scan.known is None else scan.known.copy()
    for lesion in lesions:
        box, rise, inside = _render(lesion, scan, image)
        image[box] += rise
        label[box] = np.maximum(label[box], inside)
        if known is not None:
            known[box] |= inside > 0.5
    return replace(scan, image=image, label=label, known=known)


def _sites(scan: LabelledScan, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """For each place, pairs (n, 2, 3) of a voxel there and a step in mm to the tissue that it lies against."""
    shape = np.array(scan.image.shape)
    voxels = rng.integers(shape, size=(60_000, 3))
    level = scan.image[tuple(voxels.T)]
    voxels = voxels[(level > 0.75) & (level < 1.25) & (scan.label[tuple(voxels.T)] == 0)]
    steps = rng.normal(0, 2.2, voxels.shape)
    here, there, opposite = (
        scan.regions[tuple(np.clip(np.rint(voxels + far * steps / scan.spacing).astype(int), 0, shape - 1).T)]
        for far in (0, 1, -1.5)
    )
    white, pairs = here == Region.WHITE_AND_DEEP_GREY, np.stack([voxels, steps], 1)
    wall = pairs[white & (there == Region.VENTRICLES) & (opposite == here)]  # So not in the septum.
    from_middle = (wall[:, 0] - wall[:, 0].sum(0) / max(len(wall), 1)) * scan.spacing
    return {
        "periventricular": wall[np.linalg.norm(from_middle, axis=1) > THIRD_VENTRICLE_MM],
        "juxtacortical": pairs[white & (there == Region.CORTEX)],
        "infratentorial": pairs[(here == Region.BRAINSTEM_AND_CEREBELLUM) & (there == here)],
        "deep": pairs[white & (there == here)],
    }


def _render(
    lesion: Lesion, scan: LabelledScan, image: np.ndarray
) -> tuple[tuple[slice, ...], np.ndarray, np.ndarray]:
    """The box around a lesion, what it adds to `image` there, and its label."""
    rng = np.random.default_rng(lesion.seed)
    half = np.full(3, 1.25 * lesion.radius) if lesion.shape is None else np.array(lesion.shape.shape) / 2 - 3
    reach = (
        np.linalg.norm(np.linalg.inv(lesion.axes) * half, axis=1) + 2 + 3 * lesion.softness
    ) / scan.spacing
    low = np.maximum(np.floor(lesion.centre - reach), 0).astype(int)
    high = np.minimum(np.ceil(lesion.centre + reach) + 1, image.shape).astype(int)
    box, parts = tuple(map(slice, low, high)), int(np.ceil(scan.spacing[0] / FINE_MM))
    lines = [np.arange(a, b, dtype=float) for a, b in zip(low, high, strict=True)]
    lines[0] = (lines[0][:, None] + (np.arange(parts) + 0.5) / parts - 0.5).ravel()
    mm = [
        ((line - middle) * step).astype(np.float32)
        for line, middle, step in zip(np.ix_(*lines), lesion.centre, scan.spacing, strict=True)
    ]
    local = np.array([sum(a * x for a, x in zip(row, mm, strict=True)) for row in lesion.axes.tolist()])
    if lesion.shape is None:
        depth = lesion.radius - np.linalg.norm(local, axis=0)
        depth += lesion.radius * rng.uniform(0.05, 0.24) * _waves(mm, 0.6 * lesion.radius + 1, rng)
    else:
        middle = (np.array(lesion.shape.shape) - 1)[:, None, None, None] / 2
        depth = ndimage.map_coordinates(lesion.shape, local + middle, order=1, cval=-6)
    if lesion.band_mm and (ventricles := scan.regions[box] == Region.VENTRICLES).any():
        distance = ndimage.distance_transform_edt(~ventricles, scan.spacing).repeat(parts, 0)
        depth = np.minimum(depth, lesion.band_mm * (1 + 0.3 * _waves(mm, 5, rng)) - distance)
    share = expit(depth / lesion.softness)
    core = np.clip(depth / min(lesion.radius, 5), 0, 1)
    height = 1 + rng.uniform(-0.05, 0.35) * (core - 0.5) + rng.uniform(0.02, 0.13) * _waves(mm, 2.5, rng)
    if 3 < lesion.radius < 7 and rng.random() < 0.08:  # An old lesion's centre turns to fluid.
        height -= rng.uniform(0.6, 1.8) * expit((core - 0.6) * 10)
    halo = rng.uniform(0, 0.2) * np.clip(1 + depth / 3, 0, 1) ** 2

    def in_slices(values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, parts, *values.shape[1:]).mean(1)

    normal = ndimage.gaussian_filter(scan.image[box], 0.7, axes=(1, 2))
    tissue = np.clip((normal - 0.45) / 0.4, 0, 1) * (scan.image[box] > 0)
    if scan.cortex is not None:
        barred = np.isin(scan.regions[box], (Region.VENTRICLES, Region.OTHER_FLUID))
        barred |= scan.cortex[box] & (lesion.radius > 4 or rng.random() < 0.7)
        tissue *= ndimage.gaussian_filter(1 - barred.astype(np.float32), 0.7)
    room = np.clip(1 + lesion.contrast - (normal + image[box] - scan.image[box]), 0, lesion.contrast)
    rise = in_slices(np.maximum(share, halo) * height) * tissue * room
    inside = in_slices(np.clip((share - EDGE_SHARE) * 5 + 0.5, 0, 1))
    return box, rise, (visible(inside) if parts > 1 else inside) * np.clip(4 * tissue - 1.6, 0, 1)


def _waves(mm: Sequence[np.ndarray], scale: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of about unit size that varies over `scale` mm."""
    k, j, i = (np.exp(1j * (line[..., None] * rng.normal(0, 1 / scale, 8))).astype("c8") for line in mm)
    phases = np.exp(1j * rng.uniform(0, 2 * np.pi, 8)).astype("c8")
    return ((k * j * phases)[:, :, 0] @ i[0, 0].T).real / 2


def _log_uniform(rng: np.random.Generator, low: float, high: float, *, skew: float = 1.0) -> float:
    return float(low * (high / low) ** (rng.random() ** skew))
