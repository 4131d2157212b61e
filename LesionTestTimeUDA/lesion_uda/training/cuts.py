"""Where a training patch is cut from a scan, and how thick."""

from dataclasses import dataclass

import numpy as np

from ..preprocessing.labelled import LabelledScan, visible
from ..segmentation.inference import neighbour_offsets

PLANE_CHANCES = (0.66, 0.16, 0.18)
SLAB_VOXELS = (1, 1, 1, 1, 2, 3, 3, 3, 4, 5, 5, 6, 7)


@dataclass(frozen=True)
class Cut:
    """A square of `size` pixels around `voxel`, across `axis`, that is the mean of `depth` slices."""

    voxel: np.ndarray
    size: int
    axis: int
    depth: int
    pitch: int
    """The signed number of slices from one such slab to the next."""

    @classmethod
    def draw(
        cls, scan: LabelledScan, rng: np.random.Generator, *, size: int, focus: float, slabs: bool
    ) -> "Cut":
        """With the chance `focus` it holds a lesion, a small one nearly as often as a large.

        With `slabs`, a thin scan is averaged into slices of random thickness.
        """
        voxels = scan.brain_voxels
        if scan.lesions and rng.random() < focus:
            weights = np.cbrt([len(lesion) for lesion in scan.lesions])
            voxels = scan.lesions[rng.choice(len(weights), p=weights / weights.sum())]
        axis = int(rng.choice(3, p=PLANE_CHANCES)) if scan.thin else 0
        depth = int(rng.choice(SLAB_VOXELS)) if slabs and scan.thin else 1
        gap = int(rng.integers(2)) if depth > 3 else 0
        return cls(
            voxels[rng.integers(len(voxels))], size, axis, depth, (depth + gap) * int(rng.choice((-1, 1)))
        )

    def offsets(self, slices: int, scan: LabelledScan) -> np.ndarray:
        """Of the slabs that a network reads, in slices of the scan."""
        return neighbour_offsets(slices, scan.spacing[self.axis] * self.depth) * self.pitch

    def slab(self, volume: np.ndarray, offset: int = 0, *, outside: float = 0) -> np.ndarray:
        shape, size = np.array(volume.shape), self.size
        # Patches lean towards the middle of the brain, as far as still keeps the voxel well inside.
        start = np.clip(shape // 2, self.voxel - size // 4, self.voxel + size // 4) - size // 2
        box = list(map(slice, np.maximum(start, 0), np.minimum(start + size, shape)))
        place = [slice(part.start - first, part.stop - first) for part, first in zip(box, start, strict=True)]
        del place[self.axis]
        first = max(min(self.voxel[self.axis] + offset - self.depth // 2, shape[self.axis] - self.depth), 0)
        box[self.axis] = slice(first, first + self.depth)
        layers = np.moveaxis(volume[tuple(box)], self.axis, 0)
        square = np.full((size, size), outside, np.float32)
        square[tuple(place)] = sum(layer.astype(np.float32) for layer in layers) / len(layers)
        return square

    def label(self, volume: np.ndarray) -> np.ndarray:
        return visible(self.slab(volume)) if self.depth > 1 else self.slab(volume)
