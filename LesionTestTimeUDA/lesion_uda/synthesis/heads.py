"""Synthetic scans of labelled heads, with random tissue contrast, pose, slices and noise, after SynthSeg."""

from dataclasses import dataclass

import numpy as np
import torch

from mr_lesion_common.network import volumes
from mr_lesion_common.network.devices import to_tensor
from mr_lesion_common.network.randomness import RandomSource

from ..anatomy.classes import MAX_INTENSITY, SPACING_MM, Region
from .tissues import INDEX, TISSUES, Head

FINE_MM = SPACING_MM[1]
"""Heads are drawn in cubic voxels, two to each slice of the network's grid."""
CONTRAST_CHANCES = (0.8, 0.1, 0.1)
"""Of FLAIR, T1 and T2. A wrong sequence is told from its regions, so those must be found on it too."""
SLICE_AXIS_CHANCES = (0.7, 0.12, 0.18)


@dataclass(frozen=True)
class HeadPatch:
    """Tensors (k, j, i) on the anatomy network's grid."""

    image: torch.Tensor
    regions: torch.Tensor
    left: torch.Tensor
    known: torch.Tensor
    """Where the labels hold: not beyond the edge of the scan."""


def draw_head_patch(head: Head, random: RandomSource, shape: tuple[int, int, int]) -> HeadPatch:
    rng, fine = random.rng, (2 * shape[0], *shape[1:])
    pose = volumes.draw_pose(random, degrees=(22, 18, 32), scale=(0.82, 1.25), stretch=0.08)
    points = volumes.draw_points(random, fine, [FINE_MM] * 3, pose, warp_mm=rng.uniform(0, 4))
    centre = head.centre + rng.uniform((-110, -70, -50), (65, 70, 50)) * rng.uniform(0.5, 1)
    tissues = tissues_at(head, points, centre)
    contrast = int(rng.choice(len(CONTRAST_CHANCES), p=CONTRAST_CHANCES))
    levels, textures, regions = (
        to_tensor(table, random.device) for table in draw_tissue_tables(rng, contrast)
    )
    image = levels.take(tissues)[None, None]
    if rng.random() < 0.5:  # White matter is often brighter just under the cortex.
        under = volumes.blur((regions.take(tissues) == Region.CORTEX).float()[None, None], [1.5] * 3)
        share = (rng.uniform(0.4, 1.4) * under).clamp(max=0.7) * (tissues == INDEX["white"])
        image = torch.lerp(image, levels[INDEX["cortex"]], share)
    if rng.random() < 0.6:
        lesion = _draw_lesions(random, fine) * (tissues == INDEX["white"])
        image = torch.lerp(image, levels[INDEX["lesion"]], lesion)
    if rng.random() < 0.45:
        image = _with_bright_skull(image, tissues, random)
    pattern = sum(volumes.smooth_noise(random, fine, rng.uniform(*scales)) for scales in ((1.5, 4), (5, 14)))
    image = image * (textures.take(tissues) * pattern).exp()
    labels = regions.take(tissues)
    inside = (labels > 0).float()[None, None]
    image = draw_scanner(image, inside, random)
    chosen = slice(int(rng.integers(2)), None, 2)  # Either half of a slice labels it, so on average both do.
    side = torch.tensordot(points.new_tensor(head.left), points[:, chosen], 1) + float(
        head.left @ (centre - head.centre)
    )
    return cut_field_of_view(
        HeadPatch(image, labels[chosen], side * np.sign(np.linalg.det(pose)) > 0, torch.ones_like(image)),
        random,
    )


def tissues_at(head: Head, points: torch.Tensor, centre: np.ndarray) -> torch.Tensor:
    """The tissue nearest to each of `points` (3, ...), which are in mm from `centre`."""
    flat = torch.zeros(points.shape[1:], dtype=torch.int32, device=points.device)
    for along, middle, size in zip(points, centre, head.tissues.shape, strict=True):
        flat = flat * size + (along + float(middle + 0.5)).clamp(0, size - 1).int()
    return to_tensor(head.tissues, points.device).take(flat.long()).long()


def draw_scanner(image: torch.Tensor, brain: torch.Tensor, random: RandomSource) -> torch.Tensor:
    """A head in cubic voxels as a scanner and its user's software might give it, on the network's grid."""
    rng, fine = random.rng, image.shape[2:]
    image = image * (rng.uniform(0, 0.3) * volumes.smooth_noise(random, fine, rng.uniform(30, 70))).exp()
    image = volumes.blur(image, rng.uniform(0.35, 0.75, 3).tolist())
    axis = int(rng.choice(3, p=SLICE_AXIS_CHANCES))
    size, step = fine[axis], rng.uniform(1, 2 if rng.random() < 0.3 else 5.6)
    slices = np.arange(-rng.uniform(0, step), size + step, step)
    image = volumes.along(image, volumes.gaussian(slices, size, step * rng.uniform(0.22, 0.36)), axis)
    noise = 0.14 * rng.random() ** 2
    image = torch.hypot(image + noise * random.normal(*image.shape), image.new_tensor(noise))
    image = volumes.along(
        image, volumes.interpolation((np.arange(size) - slices[0]) / step, len(slices)), axis
    )
    if rng.random() < 0.25:  # Stripped of its skull, closely or loosely.
        outline = volumes.blur(brain, [2] * 3) + 0.1 * volumes.smooth_noise(random, fine, 16) * rng.random()
        image = image * volumes.blur((outline > rng.uniform(0.3, 0.8)).float(), [0.4] * 3)
    image = (image[0, 0, ::2] + image[0, 0, 1::2]) / 2
    return (image ** np.exp(rng.uniform(-0.2, 0.2)) * np.exp(rng.triangular(-0.55, -0.08, 0.35))).clamp(
        max=MAX_INTENSITY
    )


def cut_field_of_view(patch: HeadPatch, random: RandomSource) -> HeadPatch:
    """Scans end anywhere, even inside the brain, and faces are cut away."""
    rng, known = random.rng, patch.known
    k, j, i = (torch.linspace(-1, 1, size, device=known.device) for size in known.shape)
    for normal, chance in (((1, 0, 0), 0.3), ((-1, 0, 0), 0.3), (rng.normal(size=3), 0.25)):
        if rng.random() < chance:
            a, b, c = (
                np.array(normal) / np.linalg.norm(normal) + rng.normal(0, 0.12, 3) * rng.integers(2)
            ).tolist()
            known = known * (a * k[:, None, None] + b * j[:, None] + c * i < rng.uniform(0.1, 1))
    return HeadPatch(patch.image * known, patch.regions, patch.left, known)


def draw_tissue_tables(rng: np.random.Generator, contrast: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each tissue's level, strength of texture and region."""
    low, high = np.array([tissue.levels[contrast] for tissue in TISSUES.values()]).T
    shares = rng.random(len(TISSUES))
    for kind in (
        ("cortex", "limbic", "cerebellar cortex", "striatum"),
        ("ventricle", "fluid", "outer fluid", "eye"),
    ):
        members = [INDEX[name] for name in kind]
        shares[members] = 0.75 * rng.random() + 0.25 * shares[members]
    levels = low + (high - low) * shares
    if rng.random() < 0.35:  # Fat is suppressed.
        levels[[INDEX["fat"], INDEX["marrow"], INDEX["skin"]]] *= 0.35
    textures = np.array([tissue.texture for tissue in TISSUES.values()]) * rng.uniform(0.1, 0.8, len(TISSUES))
    regions = np.array([tissue.region for tissue in TISSUES.values()], np.int64)
    # The labelled heads are mostly old. Tissue that takes the place of fluid makes a young one.
    filled = rng.random() ** 0.8
    for edge, fluid, tissue, region in (
        ("fluid on cortex", "fluid", "cortex", Region.CORTEX),
        ("ventricle edge", "ventricle", "lining", Region.WHITE_AND_DEEP_GREY),
    ):
        share = np.clip(2 * filled - 0.7 + rng.uniform(-0.3, 0.3), 0, 1)
        levels[INDEX[edge]] = (1 - share) * levels[INDEX[fluid]] + share * levels[INDEX[tissue]]
        if share > 0.55:
            regions[INDEX[edge]] = region
    # A cortex that has grown outwards gives up its inner layer, or it would be too thick.
    inner, grown = INDEX["inner cortex"], regions[INDEX["fluid on cortex"]] == Region.CORTEX
    levels[inner] = 1 + (levels[INDEX["cortex"]] - 1) * (rng.uniform(0, 0.6) if grown else 1)
    regions[inner] = Region.WHITE_AND_DEEP_GREY if grown else Region.CORTEX
    return levels.astype(np.float32), textures.astype(np.float32), regions


def _with_bright_skull(image: torch.Tensor, tissues: torch.Tensor, random: RandomSource) -> torch.Tensor:
    """Fatty marrow can fill the skull in places, so that no dark line parts it from the brain."""
    rng = random.rng
    layers = ("marrow", "bone", "dura", "outer fluid")[: rng.integers(2, 5)]
    skull = torch.isin(tissues, tissues.new_tensor([INDEX[name] for name in layers]))
    share = 0.6 * volumes.smooth_noise(random, tissues.shape, rng.uniform(15, 45)) + rng.uniform(0, 1.2)
    return torch.lerp(image, image.new_tensor(rng.uniform(0.8, 3.2)), share.clamp(0, 1) * skull)


def _draw_lesions(random: RandomSource, shape: tuple[int, ...]) -> torch.Tensor:
    """From 0 to 1: spots and confluent patches."""
    rng = random.rng
    field = volumes.smooth_noise(random, shape, rng.uniform(3, 6)) + volumes.smooth_noise(random, shape, 14)
    return ((field - rng.uniform(0.6, 2)) * rng.uniform(1.5, 5)).clamp(0, 1)
