"""Training patches for the zone network: a few labelled T2s as many other men and scanners."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from torch.nn import functional

from mr_lesion_common.geometry import array_spacing, resample, resample_array
from mr_lesion_common.network import volumes
from mr_lesion_common.network.devices import to_array, to_tensor
from mr_lesion_common.network.randomness import RandomSource

from ..zones.input import MAX_INTENSITY, PZ, SPACING_MM, TZ, relative_t2
from .gland_shapes import GlandShape, bend

SOURCE_PIXEL_MM = 0.6
KNOTS = (16, 25, 25)
COARSE_CHANCE, OTHER_ORGAN_CHANCE, SURGERY_CHANCE, SWAP_CHANCE = 0.2, 0.02, 0.04, 0.4


@dataclass(frozen=True)
class Pelvis:
    channels: np.ndarray
    """Relative intensity, the shares of PZ and TZ, and 1 inside the field of view, as (4, k, j, i)."""
    spacing: np.ndarray
    shape: GlandShape | None
    """None for a scan of another organ."""

    @classmethod
    def of(cls, t2: sitk.Image, zones: sitk.Image | None) -> "Pelvis":
        image = relative_t2(t2, SOURCE_PIXEL_MM)
        values = sitk.GetArrayFromImage(image)
        shares = [0 * values if zones is None else resample_array(zones == zone, image) for zone in (PZ, TZ)]
        shape = None if zones is None else GlandShape.of(resample(zones, image, nearest=True))
        return cls(np.stack([values, *shares, np.ones_like(values)]), array_spacing(image), shape)


def draw_zone_patch(
    men: Sequence[Pelvis],
    shapes: Sequence[GlandShape],
    others: Sequence[Pelvis],
    random: RandomSource,
    size: tuple[int, int, int],
) -> torch.Tensor:
    """The four channels of a `Pelvis`, on the network's grid."""
    rng = random.rng
    zoom = 2 if rng.random() < COARSE_CHANCE else 1
    spacing = np.multiply(SPACING_MM, (rng.uniform(0.88, 1.2), zoom, zoom)) * (
        np.subtract(size, 1) / np.subtract(KNOTS, 1)
    )
    pose = volumes.draw_pose(random, degrees=(18, 6, 14), scale=(0.9, 1.12), stretch=0.1)
    points = to_array(
        volumes.draw_points(random, KNOTS, spacing.tolist(), pose, warp_mm=rng.uniform(0, 2.2) * zoom)
    )
    points = points.reshape(3, -1).T + (rng.triangular(-1, 0, 1, 3) * (22, 32 * zoom, 32 * zoom)).astype(
        np.float32
    )
    if others and rng.random() < OTHER_ORGAN_CHANCE:
        return _draw_scanner(
            _cut(others[int(rng.integers(len(others)))], points, None, random, size), random, zoom
        )
    man, host = (men[index] for index in rng.integers(len(men), size=2).tolist())
    assert man.shape
    share = min(1.0, rng.uniform(-0.1, 1.5)) ** 2
    radii = (1 - share) * man.shape.radii + share * shapes[
        int(rng.integers(len(shapes)))
    ].radii * rng.uniform(0.92, 1.1)
    if rng.random() < SURGERY_CHANCE:
        patch = _cut(man, points, 0 * radii, random, size)
        patch[3] *= patch[1:3].sum(0) < 0.1  # What is left of the gland's rim is neither taught nor denied.
        patch[1:3] = 0
        return _draw_scanner(patch, random, zoom)
    patch = _cut(man, points, radii, random, size)
    if rng.random() < SWAP_CHANCE:
        patch = _transplant(patch, _cut(host, points, radii, random, size), random, zoom)
    return _draw_scanner(_draw_tissue(patch, random, zoom), random, zoom)


def _cut(
    pelvis: Pelvis,
    points: np.ndarray,
    radii: np.ndarray | None,
    random: RandomSource,
    size: tuple[int, int, int],
) -> torch.Tensor:
    centre = np.divide(pelvis.channels.shape[1:], 2)
    if pelvis.shape and radii is not None:
        points, centre = bend(points, pelvis.shape.radii + 3 * (not radii.any()), radii), pelvis.shape.centre
    knots = np.ascontiguousarray((points / pelvis.spacing + centre).T, np.float32).reshape(1, 3, *KNOTS)
    indices = volumes.resize(to_tensor(knots, random.device), size)[0]
    if random.rng.random() < 0.7:  # A real slice is not a blend of two.
        indices[0] = indices[0].round() + 4 * (indices[0] - indices[0].round()) ** 3
    return volumes.sample_linearly(to_tensor(pelvis.channels, random.device), indices)[0]


def _transplant(patch: torch.Tensor, host: torch.Tensor, random: RandomSource, zoom: int) -> torch.Tensor:
    """The gland in another man's pelvis. The seam wanders outside it, so that it does not give the outline away."""
    glands = torch.maximum(patch[1:3].sum(0), host[1:3].sum(0))[None, None]
    near = (
        volumes.blur(glands, (0.9, 6 / zoom, 6 / zoom))
        * (0.5 * volumes.smooth_noise(random, patch.shape[1:], (4, 16, 16))).exp()
    )
    own = torch.maximum(((near - 0.1) / 0.15).clamp(0, 1), glands)[0, 0]
    patch[0], patch[3] = torch.lerp(host[0], patch[0], own), torch.lerp(host[3], patch[3], own)
    return patch


def _draw_tissue(patch: torch.Tensor, random: RandomSource, zoom: int) -> torch.Tensor:
    """Bright and dark zones, nodules, tumours, and other contents of the bladder and rectum."""
    rng = random.rng

    def noise(mm: float) -> torch.Tensor:
        return volumes.smooth_noise(
            random, patch.shape[1:], np.maximum(mm / np.multiply(SPACING_MM, (1, zoom, zoom)), 1).tolist()
        )[0, 0]

    image, (pz, tz) = patch[0], volumes.blur(patch[None, 1:3], (0, 1 / zoom, 1 / zoom))[0]
    if rng.random() < 0.55:
        image = image * (pz * (rng.triangular(-0.85, -0.1, 0.45) + rng.uniform(0, 0.25) * noise(9))).exp()
    if rng.random() < 0.5:
        image = (
            image * (tz * (rng.uniform(-0.3, 0.35) + rng.uniform(0, 0.25) * noise(rng.uniform(4, 12)))).exp()
        )
    if rng.random() < 0.5:
        tumour = ((noise(rng.uniform(10, 24)) - rng.uniform(0.5, 1.2)) * 4).clamp(0, 1) * (pz + tz)
        image = torch.lerp(image, rng.uniform(0.45, 0.85) + 0.1 * image, tumour * rng.uniform(0.6, 1))
    if rng.random() < 0.5:
        blobs = ((noise(rng.uniform(12, 30)) - rng.uniform(0.3, 1)) * 4).clamp(0, 1) * (1 - pz - tz)
        image = torch.lerp(
            image,
            rng.uniform(0, 2.4) * (1 + rng.uniform(0, 0.5) * noise(4)).abs(),
            blobs * rng.uniform(0.4, 1),
        )
    patch[0] = image
    return patch


def _draw_scanner(patch: torch.Tensor, random: RandomSource, zoom: int) -> torch.Tensor:
    """Another contrast, coil, sharpness, noise and field of view."""
    rng, image, size = random.rng, patch[None, :1], patch.shape[1:]
    inside = (patch[3] > 0.5) | (patch[0] > 0.05)
    bump = rng.uniform(-0.2, 0.2) * (image * rng.uniform(1.5, 3.5)).sin()
    image = (image + bump).clamp(min=0) ** np.exp(rng.uniform(-0.45, 0.35))
    shading = volumes.smooth_noise(random, size, (10, *[rng.uniform(25, 70) / zoom] * 2)) * rng.uniform(
        0, 0.35
    )
    image = image * (shading + rng.normal(0, 0.13) + 0.03 * random.normal(size[0], 1, 1)).exp()
    soft = volumes.blur(image, (rng.uniform(0, 0.65) * (rng.random() < 0.3), *rng.uniform(0.5, 1.2, 2)))
    image = torch.lerp(image, soft, rng.uniform(-0.8 if zoom == 1 else 0.4, 1))
    grain = (
        functional.avg_pool2d(random.normal(*size), 2, 1, 1)[:, 1:, 1:]
        if rng.random() < 0.5
        else random.normal(*size)
    )
    patch[0] = (image[0, 0] + 0.28 * rng.random() ** 2 / zoom * grain).abs().clamp(max=MAX_INTENSITY) * inside
    for axis, length in enumerate(size, 1):
        if rng.random() < 0.15:
            cut = int(rng.integers(1, length // 3))
            patch.narrow(axis, (length - cut) * int(rng.integers(2)), cut).zero_()
    return patch
