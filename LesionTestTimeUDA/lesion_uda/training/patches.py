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
FOCUS = 0.55
MARGIN = 1.25
"""A patch is cut this much larger than it is used, to leave room for turning it."""


@dataclass(frozen=True)
class Batch:
    """Tensors (n, 1, size, size); the image has a channel for each neighbouring slice too."""

    image: torch.Tensor
    label: torch.Tensor
    weight: torch.Tensor
    cortex: torch.Tensor
    generated: torch.Tensor
    """1 or 0 for each patch: whether it is of a generated head, and so has a `cortex`."""

    @classmethod
    def of(cls, patches: torch.Tensor, generated: torch.Tensor) -> "Batch":
        """From what `cut_patches` gives."""
        image, label, unknown, cortex = patches.split([patches.shape[1] - 3, 1, 1, 1], 1)
        return cls(image, label, 1 - unknown, cortex, generated)

    def warped(self, affine: torch.Tensor, size: int | None = None) -> "Batch":
        moved = warp(torch.cat([self.image, self.label, 1 - self.weight, self.cortex], 1), affine, size=size)
        return Batch.of(moved, self.generated)


def cut_patches(
    scans: Sequence[LabelledScan],
    rng: np.random.Generator,
    *,
    size: int,
    slices: int,
    focus: float = FOCUS,
    slabs: bool = False,
) -> list[torch.Tensor]:
    """One patch of each scan, `slices` deep, for `Batch.of`. `focus` and `slabs` are as for `Cut.draw`."""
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
    generated = np.array([scan.cortex is not None for scan in scans], np.float32)
    return [to_tensor(array, "cpu") for array in (patches, generated.reshape(-1, 1, 1, 1))]


def draw_patches(
    scans: Sequence[LabelledScan], random: RandomSource, *, size: int, slices: int, focus: float = FOCUS
) -> Batch:
    parts = cut_patches(scans, random.rng, size=size, slices=slices, focus=focus)
    return Batch.of(*(part.to(random.device) for part in parts))


def paper_augmented(batch: Batch, random: RandomSource) -> Batch:
    batch = batch.warped(draw_affine(random, len(batch.image)))
    return replace(batch, image=degrade(batch.image, random))


def simulated(batch: Batch, random: RandomSource, size: int) -> Batch:
    """The patches' middles, as other heads and other scanners might give them."""
    affine = draw_affine(random, len(batch.image), degrees=18, scale=(0.85, 1.22), shear=0.07, shift=0.12)
    batch = batch.warped(affine, size)
    noise = batch.generated * random.per_image(*GENERATED_NOISE, batch.image)
    return replace(batch, image=change_scanner(batch.image, batch.label, noise, random))
