"""An endless supply of generated scans, of which a few are kept at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mr_lesion_common.network.randomness import RandomSource

from ..preprocessing.labelled import LabelledScan
from .brains import draw_brain
from .lesions import Appearance, draw_appearance, draw_lesions, with_lesions
from .mimics import with_mimics
from .tissues import Head

KEPT = 16
DRAWS_A_SCAN = 800
FIRST_STREAM = 2**32
"""Beyond the random streams of the training steps."""


class Pool[Item]:
    """Which items are kept depends on the step alone, so a resumed run repeats an unbroken one.

    Each of the `workers` that take turns at the steps has its own.
    """

    def __init__(self, generate: Callable[[RandomSource], Item], seed: int, workers: int = 0) -> None:
        self._generate, self._seed, self._workers = generate, seed, max(workers, 1)
        self._kept: dict[int, Item] = {}

    def draw(self, random: RandomSource, n: int) -> list[Item]:
        turn, worker = divmod(random.step, self._workers)
        first = FIRST_STREAM * (1 + worker) + turn * n // DRAWS_A_SCAN
        self._kept = {
            number: self._kept.get(number) or self._generate(RandomSource(seed=self._seed, step=number))
            for number in range(first, first + KEPT)
        }
        return [self._kept[first + index] for index in random.rng.choice(KEPT, n, replace=n > KEPT).tolist()]


@dataclass(frozen=True)
class Material:
    """What scans are generated from. Heads and real scans take turns."""

    real: Sequence[LabelledScan]
    heads: Sequence[Head] = ()
    shapes: Sequence[np.ndarray] = ()

    def draw_background(self, random: RandomSource) -> tuple[LabelledScan, Appearance]:
        """A scan, and how lesions in it may look."""
        rng = random.rng
        if self.heads and (random.step % 2 or not self.real):
            scan, cortex = draw_brain(self.heads[int(rng.integers(len(self.heads)))], random)
            return scan, draw_appearance(rng, least_contrast=max(0.28, cortex + 0.12))
        return draw_scans(self.real, rng, 1)[0], draw_appearance(rng)

    def draw_scan(self, random: RandomSource) -> LabelledScan:
        """With new mimics and lesions."""
        scan, look = self.draw_background(random)
        return with_lesions(with_mimics(scan, random), draw_lesions(scan, look, random.rng, self.shapes))

    def fingerprint(self) -> list[np.ndarray]:
        """Arrays that differ if the material does."""
        real = [array for scan in self.real for array in (scan.regions, scan.label)]
        return [*real, *(head.centre for head in self.heads), *self.shapes]


def draw_scans(scans: Sequence[LabelledScan], rng: np.random.Generator, n: int) -> list[LabelledScan]:
    """Each person is equally likely, but a thin scan, which can be cut in every plane, counts double."""
    people = [scan.person for scan in scans]
    chances = np.array([(1 + scan.thin) / people.count(scan.person) for scan in scans])
    return [scans[index] for index in rng.choice(len(scans), n, p=chances / chances.sum()).tolist()]
