"""Random training patches from whole scans."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mr_lesion_common.network.devices import to_tensor
from mr_lesion_common.network.randomness import RandomSource

from ..synthesis.augment import degrade, draw_affine, warp
from ..synthesis.slices import add_lining, change_scanner, paste_lesions
from .cases import LabelledScan

PLANE_CHANCES = (0.7, 0.15, 0.15)
SLAB_VOXELS = (1, 1, 1, 2, 3, 3, 4, 5, 5, 6, 7)
VISIBLE_FRACTION = (0.25, 0.65)
"""A thick slice shows a lesion that fills only part of it: the label rises from 0 to 1 over this range."""


@dataclass(frozen=True)
class Batch:
    """Four tensors (n, 1, patch, patch)."""

    image: torch.Tensor
    label: torch.Tensor
    weight: torch.Tensor
    brain: torch.Tensor


def draw_patches(
    examples: Sequence[LabelledScan],
    random: RandomSource,
    *,
    n: int,
    size: int,
    focus: float = 0.5,
    slabs: bool = False,
) -> torch.Tensor:
    """Image, label, weight, brain and lining as channels (n, 5, size, size). Each person is equally likely.

    A share `focus` of the patches holds a lesion, small ones nearly as often as large. With `slabs`,
    thin scans are averaged into slices of random thickness.
    """
    rng = random.rng
    visits = Counter(example.person for example in examples)
    chances = np.array([1 / visits[example.person] for example in examples]) / len(visits)
    patches = []
    for index in rng.choice(len(examples), n, p=chances):
        example = examples[index]
        voxels = example.brain_voxels
        if example.lesions and rng.random() < focus:
            weights = np.cbrt([len(lesion) for lesion in example.lesions])
            voxels = example.lesions[rng.choice(len(weights), p=weights / weights.sum())]
        axis = int(rng.choice(3, p=PLANE_CHANCES)) if example.scan.thin else 0
        depth = int(rng.choice(SLAB_VOXELS)) if slabs and example.scan.thin else 1
        patch = _cut(example, voxels[rng.integers(len(voxels))], axis, depth, size)
        patches.append(patch[..., ::-1] if rng.random() < 0.5 else patch)
    return to_tensor(np.stack(patches), random.device)


def _cut(example: LabelledScan, voxel: np.ndarray, axis: int, depth: int, size: int) -> np.ndarray:
    shape = np.array(example.label.shape)
    # Patches lean towards the middle of the brain, as far as still keeps the voxel well inside.
    centre = np.clip(shape // 2, voxel - size // 4, voxel + size // 4)
    start, extent = centre - size // 2, np.full(3, size)
    start[axis], extent[axis] = voxel[axis] - depth // 2, depth
    low, high = np.maximum(start, 0), np.minimum(start + extent, shape)
    box = tuple(map(slice, low, high))
    place = tuple(
        slice(low[other] - start[other], high[other] - start[other]) for other in range(3) if other != axis
    )
    patch = np.zeros((5, size, size), np.float32)
    patch[2] = 1
    for channel, volume in zip(
        patch,
        (example.scan.image, example.label, example.known, example.scan.brain, example.lining),
        strict=True,
    ):
        if volume is not None:
            channel[place] = volume[box].mean(axis, dtype=np.float32)
    if depth > 1:
        patch[1] = np.interp(patch[1], VISIBLE_FRACTION, (0, 1))
    return patch


def draw_paper_batch(examples: Sequence[LabelledScan], random: RandomSource, *, n: int, size: int) -> Batch:
    """Labelled patches under the paper's augmentation."""
    image, label, weight, brain, _ = warp(
        draw_patches(examples, random, n=n, size=size), draw_affine(random, n)
    ).split(1, 1)
    return Batch(degrade(image, random), label, weight, brain)


def draw_simulated_batch(
    examples: Sequence[LabelledScan], random: RandomSource, *, n: int, size: int
) -> Batch:
    """Labelled patches as other heads, other lesions and other scanners might give them."""
    patches = draw_patches(examples, random, n=n, size=size * 5 // 4, slabs=True)
    affine = draw_affine(random, n, degrees=18, scale=(0.82, 1.25), shear=0.07, shift=0.12)
    image, label, weight, brain, wall = warp(patches, affine, size=size).split(1, 1)
    pasted, label = paste_lesions(image, label, brain, random, probability=0.5)
    return Batch(change_scanner(add_lining(pasted, wall, random), label, brain, random), label, weight, brain)


def draw_pasted_batch(examples: Sequence[LabelledScan], random: RandomSource, *, n: int, size: int) -> Batch:
    """Patches that keep their scanner's look, with lesions pasted into its own normal tissue."""
    image, label, weight, brain, wall = draw_patches(examples, random, n=n, size=size).split(1, 1)
    image, label = paste_lesions(image, label, brain, random, probability=0.7)
    return Batch(add_lining(image, wall, random), label, weight, brain)
