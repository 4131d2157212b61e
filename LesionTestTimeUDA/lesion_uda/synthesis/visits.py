"""Two visits of one generated patient, with known change."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mr_lesion_common.network.randomness import RandomSource

from ..preprocessing.labelled import LabelledScan
from .lesions import Lesion, draw_lesions, with_lesions
from .mimics import with_mimics
from .pool import Material

FATES = {"stable": 0.42, "new": 0.32, "grown": 0.13, "faded": 0.13}
CHANGED_COUNT = 45


@dataclass(frozen=True)
class Visits:
    """Two scans on one grid. Neither is the earlier: a lesion that is new in one has resolved in the other."""

    scans: tuple[LabelledScan, LabelledScan]
    changes: tuple[np.ndarray, np.ndarray]
    """For each scan, from 0 to 1: the lesion that it has and the other lacks."""

    @cached_property
    def changed(self) -> list[LabelledScan]:
        """Each scan, labelled with its change."""
        return [replace(scan, label=change) for scan, change in zip(self.scans, self.changes, strict=True)]


def draw_visits(material: Material, random: RandomSource) -> Visits:
    rng = random.rng
    background, look = material.draw_background(random)
    look = replace(look, count=look.count + CHANGED_COUNT)
    stable: list[Lesion] = []
    own: tuple[list[Lesion], list[Lesion]] = ([], [])
    traces: tuple[list[Lesion], list[Lesion]] = ([], [])
    for lesion in draw_lesions(background, look, rng, material.shapes):
        fate, side = rng.choice(list(FATES), p=list(FATES.values())), int(rng.integers(2))
        if fate == "stable" or lesion.radius > 8:
            stable.append(lesion)
        elif fate == "grown":
            stable.append(lesion)
            gain = rng.uniform(1.0, 3.0)
            shift = rng.normal(0, 0.5 * gain, 3) / background.spacing
            centre = np.clip(lesion.centre + shift, 0, np.subtract(background.image.shape, 1))
            own[side].append(replace(lesion, radius=lesion.radius + gain, centre=centre, shape=None))
        elif fate == "faded":
            own[side].append(lesion)
            traces[1 - side].append(replace(lesion, contrast=lesion.contrast * rng.uniform(0.1, 0.45)))
        else:  # Two scans show a lesion that is too faint for one.
            own[side].append(replace(lesion, contrast=lesion.contrast * rng.uniform(0.35, 1)))
    first = with_lesions(with_mimics(background, random), stable)
    # Another scanner shows the ventricles' lining and flow differently.
    second = with_lesions(with_mimics(background, random), stable) if rng.random() < 0.35 else first
    a, b = (
        with_lesions(replace(scan, image=with_lesions(scan, faint).image), lesions)
        for scan, lesions, faint in zip((first, second), own, traces, strict=True)
    )
    difference = a.label.astype(np.float32) - b.label
    return Visits((a, b), (difference.clip(min=0).astype("f2"), (-difference).clip(min=0).astype("f2")))
