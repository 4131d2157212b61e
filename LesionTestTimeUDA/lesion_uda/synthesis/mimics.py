"""Bright things around the ventricles that are not lesions."""

from dataclasses import replace

import numpy as np
import torch

from mr_lesion_common.geometry import bounding_box
from mr_lesion_common.network import volumes
from mr_lesion_common.network.devices import to_array, to_tensor
from mr_lesion_common.network.randomness import RandomSource

from ..anatomy.classes import Region
from ..preprocessing.labelled import LabelledScan

REACH_MM = 22.0
HORN_MM = 4.0


def with_mimics(scan: LabelledScan, random: RandomSource) -> LabelledScan:
    """Each by chance: a bright lining and septum, caps on the horns, dirty white matter, and flow."""
    fluid = (scan.regions == Region.VENTRICLES) & (scan.image < 0.65)
    if not fluid.any():
        return scan
    rng, box = random.rng, bounding_box(fluid, np.ceil(REACH_MM / scan.spacing))
    image, ventricles, white = (
        to_tensor(array[None, None].astype(np.float32), random.device)
        for array in (scan.image[box], fluid[box], scan.regions[box] == Region.WHITE_AND_DEEP_GREY)
    )

    def blurred(values: torch.Tensor, mm: float) -> torch.Tensor:
        return volumes.blur(values, (mm / scan.spacing).tolist())

    def noise(mm: float) -> torch.Tensor:
        return volumes.smooth_noise(random, image.shape[2:], np.maximum(mm / scan.spacing, 1).tolist())

    def sometimes(chance: float, low: float, high: float) -> float:
        return rng.uniform(low, high) * (rng.random() < chance)

    smooth, white = blurred(image, 0.6), blurred(white, 0.7)
    tissue = ((smooth - 0.35) / 0.45).clamp(0, 1)
    rows = np.nonzero(fluid[box])[1]
    horns = ventricles.clone()
    horns[..., int(np.percentile(rows, 0.5) + HORN_MM / scan.spacing[1]) :, :] = 0
    lining = (4 * blurred(ventricles, rng.uniform(0.7, 1.4))).clamp(max=1) * (1 + 0.3 * noise(18))
    caps = (rng.uniform(5, 12) * blurred(horns, rng.uniform(1.6, 2.8))).clamp(max=1) * white
    dirty = (
        (8 * blurred(ventricles, rng.uniform(5, 8))).clamp(max=1)
        * (0.6 + 0.5 * noise(16)).clamp(0, 1)
        * white
    )
    rise = torch.maximum(sometimes(0.7, 0.1, 0.8) * lining, sometimes(0.6, 0.15, 0.65) * caps)
    streaks = to_tensor(_occipital_streaks(fluid[box], scan.spacing, rng), random.device) * white
    rise = torch.maximum(rise, sometimes(0.7, 0.2, 0.8) * streaks)
    rise = torch.maximum(rise, sometimes(0.6, 0.03, 0.22) * dirty)
    flow = (noise(rng.uniform(4, 9)) - rng.uniform(0.6, 1.5)).clamp(0, 1) * blurred(ventricles, 0.8) ** 2
    image = image + tissue * (rise - (smooth - 1).clamp(min=0)).clamp(min=0) + sometimes(0.35, 0.6, 2) * flow
    result = scan.image.copy()
    result[box] = to_array(image[0, 0]) * (scan.image[box] > 0)
    return replace(scan, image=result)


def _occipital_streaks(fluid: np.ndarray, spacing: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From 0 to 1: the lining of each occipital horn where it has closed, running on backwards from its tip."""
    points, streaks = np.argwhere(fluid) * spacing, np.zeros(fluid.shape, np.float32)
    lateral = points[:, 2] - points[:, 2].mean()
    length, radius = rng.uniform(1, 20), rng.uniform(1.2, 2.6)
    for side in (-1, 1):
        if not len(horn := points[side * lateral > 12]):
            continue
        tip = horn[horn[:, 1] >= horn[:, 1].max() - 2].mean(0)
        step = np.array([rng.normal(-0.25, 0.2), 1, -side * rng.uniform(0.2, 0.7)])
        for along in np.linspace(0, length * rng.uniform(0.6, 1.2), 8):
            middle, sigma = (
                (tip + along * step / np.linalg.norm(step)) / spacing,
                radius * rng.uniform(0.8, 1.2),
            )
            sigmas = np.maximum(np.multiply((1.8, 1.2, 1), sigma) / spacing, 0.5)
            box = tuple(
                slice(max(int(a - 3 * s), 0), max(int(a + 3 * s) + 2, 0))
                for a, s in zip(middle, sigmas, strict=True)
            )
            lines = np.ix_(*(np.arange(size)[part] for size, part in zip(fluid.shape, box, strict=True)))
            squares = sum(((line - a) / s) ** 2 for line, a, s in zip(lines, middle, sigmas, strict=True))
            streaks[box] = np.maximum(streaks[box], np.minimum(1.3 * np.exp(-squares / 2), 1))
    return streaks
