"""The place and side of a lesion, by contact as the McDonald criteria have it."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.geometry import array_spacing

from .classes import Region

PLACES = ("periventricular", "juxtacortical", "infratentorial", "deep")
CONTACT_MM = {Region.VENTRICLES: 2.5, Region.CORTEX: 1.0}
"""Between voxel centres. A lesion's outline stops short of a ventricle, where its signal blends with the dark fluid."""
MIDLINE_MM = 2.0


def place_of(voxels: np.ndarray, regions: sitk.Image) -> str:
    """Of a lesion's array indices on the grid of `regions`. Touching a ventricle outranks touching the cortex."""
    labels = sitk.GetArrayViewFromImage(regions)
    counts = np.bincount(labels[tuple(voxels.T)], minlength=len(Region))
    if counts[Region.BRAINSTEM_AND_CEREBELLUM] > counts[Region.CORTEX] + counts[Region.WHITE_AND_DEEP_GREY]:
        return "infratentorial"
    for region, place in ((Region.VENTRICLES, "periventricular"), (Region.CORTEX, "juxtacortical")):
        for offset in offsets_within(CONTACT_MM[region], array_spacing(regions)):
            if (labels[tuple(np.clip(voxels + offset, 0, np.subtract(labels.shape, 1)).T)] == region).any():
                return place
    return "deep"


def side_of(points: np.ndarray, midline: Sequence[float]) -> str:
    left = float(np.dot(midline, [*points.mean(0), 1]))
    return "midline" if abs(left) < MIDLINE_MM else "left" if left > 0 else "right"


def offsets_within(mm: float, spacing: np.ndarray) -> np.ndarray:
    """The index steps (n, 3) that are at most `mm` long, nearest first. The next pixel always counts."""
    mm = max(mm, spacing.min()) + 1e-3
    reach = (mm / spacing).astype(int)
    offsets = np.argwhere(np.ones(2 * reach + 1)) - reach
    lengths = np.linalg.norm(offsets * spacing, axis=1)
    return offsets[np.argsort(lengths)[: np.count_nonzero(lengths <= mm)]]


def place_in_format_1(places: np.ndarray) -> str:
    """A scene of format 1 has no anatomy, but a place for each voxel."""
    names = ("deep", "periventricular", "juxtacortical", "infratentorial")
    shares = dict(zip(names, np.bincount(places, minlength=len(names)) / len(places), strict=True))
    least = {"infratentorial": 0.5, "periventricular": 1e-9, "juxtacortical": 0.15}
    return next((place for place, share in least.items() if shares[place] >= share), "deep")
