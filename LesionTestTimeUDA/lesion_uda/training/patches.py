"""Random training patches from whole scans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from mr_lesion_common.network.devices import to_tensor
from mr_lesion_common.network.randomness import RandomSource

from ..preprocessing.labelled import LabelledScan
from ..synthesis.augment import degrade, draw_affine, warp
from ..synthesis.scanners import change_scanner
from .cuts import Cut

GENERATED_NOISE = (0.006, 0.035)


@dataclass(frozen=True)
class Batch:
    """Tensors (n, 1, size, size); the image has a channel for each neighbouring slice too."""

    image: torch.Tensor
    label: torch.Tensor
    weight: torch.Tensor
    cortex: torch.Tensor
    generated: torch.Tensor
    """1 or 0 for each patch: whether it is of a generated head, and so has a `cortex`."""

    def warped(self, affine: torch.Tensor, size: int | None = None) -> "Batch":
        moved = warp(torch.cat([self.image, self.label, 1 - self.weight, self.cortex], 1), affine, size=size)
        image, label, unknown, cortex = moved.split([self.image.shape[1], 1, 1, 1], 1)
        return Batch(image, label, 1 - unknown, cortex, self.generated)


def draw_patches(
    scans: Sequence[LabelledScan],
    random: RandomSource,
    *,
    size: int,
    slices: int,
    focus: float = 0.55,
    slabs: bool = False,
) -> Batch:
    """One patch of each scan, `slices` deep. `focus` and `slabs` are as for `Cut.draw`."""
    rng = random.rng
    patches = np.zeros((len(scans), slices + 3, size, size), np.float32)
    for patch, scan in zip(patches, scans, strict=True):
        cut = Cut.draw(scan, rng, size=size, focus=focus, slabs=slabs)
        mirrored = patch[..., :: rng.choice((-1, 1))]
        for channel, offset in enumerate(cut.offsets(slices, scan)):
            mirrored[channel] = cut.slab(scan.image, offset)
        mirrored[-3] = cut.label(scan.label)
        if scan.known is not None:
            mirrored[-2] = 1 - cut.slab(scan.known, outside=1)
        if scan.cortex is not None:
            mirrored[-1] = cut.slab(scan.cortex)
    image, label, unknown, cortex = to_tensor(patches, random.device).split([slices, 1, 1, 1], 1)
    generated = image.new_tensor([scan.cortex is not None for scan in scans]).view(-1, 1, 1, 1)
    return Batch(image, label, 1 - unknown, cortex, generated)


def draw_paper_batch(scans: Sequence[LabelledScan], random: RandomSource, *, size: int, slices: int) -> Batch:
    """Labelled patches under the paper's augmentation."""
    batch = draw_patches(scans, random, size=size, slices=slices).warped(draw_affine(random, len(scans)))
    return replace(batch, image=degrade(batch.image, random))


def draw_simulated_batch(
    scans: Sequence[LabelledScan], random: RandomSource, *, size: int, slices: int
) -> Batch:
    """Labelled patches as other heads and other scanners might give them."""
    affine = draw_affine(random, len(scans), degrees=18, scale=(0.85, 1.22), shear=0.07, shift=0.12)
    batch = draw_patches(scans, random, size=size * 5 // 4, slices=slices, slabs=True).warped(affine, size)
    noise = batch.generated * random.per_image(*GENERATED_NOISE, batch.image)
    return replace(batch, image=change_scanner(batch.image, batch.label, noise, random))
