"""From the SVM's log-odds to lesions: the operating point, the CRF and each lesion's core."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import ndimage

from mr_lesion_common.geometry import bounding_box
from mr_lesion_common.measures.lesions import label_voxels, number_parts

from .crf import mean_field
from .features import Pixels
from .model import Model

CORE_MM2 = 10.0
TZ_ALLOWANCE = 1.0
"""The log-odds by which the TZ's model may fall short of its level, and still agree."""
BOUNDARY_MM = 4.0
"""This close to the other zone, the outline may be wrong."""
GLAND_SLICES = 3


class Classifier:
    """The models of one or both zones on one set of pixels. Each zone's `Pixels` cover them all."""

    def __init__(self, models: Mapping[str, Model], pixels: Mapping[str, Pixels]) -> None:
        self.pixels = first = next(iter(pixels.values()))
        self.slices, self.pixel_mm2 = first.mask.nonzero()[0], first.grid.GetSpacing()[0] ** 2
        self.filters = all(model.min_level is not None for model in models.values())
        many_slices = len(np.unique(self.slices)) >= GLAND_SLICES
        count = len(first.x)
        self.unary, self.margin, self.log_odds = np.zeros((3, count))
        edges, margins = np.zeros(len(first.graph.mu)), {}
        for zone, model in models.items():
            own, log_odds = pixels[zone].own, model.log_odds(pixels[zone].features)
            level = model.gland_level if many_slices and model.gland_level is not None else model.min_level
            margins[zone] = log_odds - (level or 0)
            self.unary[own] = log_odds[own] - model.bias
            self.margin[own] = margins[zone][own]
            self.log_odds[own] = model.calibration[0] * log_odds[own] + model.calibration[1]
            edges += (pixels[zone].graph.mu @ model.kappa) * own[first.graph.ends].mean(0)
        if len(models) == 2:
            # Dark TZ that is outlined as PZ would pass for cancer. So near the TZ, its model must agree.
            box = bounding_box(first.mask)
            depth = ndimage.distance_transform_edt(~first.spread(pixels["tz"].own)[box], (1e3, 1, 1))[
                first.mask[box]
            ]
            doubt = np.clip(1 - (depth * self.pixel_mm2**0.5 - 1) / BOUNDARY_MM, 0, 1) * pixels["pz"].own
            self.margin -= doubt * np.maximum(self.margin - margins["tz"] - TZ_ALLOWANCE, 0)
        self.coupling = first.graph.matrix(edges)

    def field(self, *, sensitivity: float = 0.0, crf: bool = True) -> np.ndarray:
        """Positive where a pixel is marked."""
        return mean_field(self.unary + sensitivity, self.coupling) if crf else self.unary + sensitivity

    def lesion_margins(self, field: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """The pixels of each marked part, and by how much its core passes the level; −∞ if it has no whole core."""
        labels = number_parts(self.pixels.spread(field > 0))[self.pixels.mask]
        for [members] in map(np.transpose, label_voxels(labels).values()):
            whole = len(members) * self.pixel_mm2 >= CORE_MM2
            yield (
                members,
                core_level(self.margin[members], self.slices[members], self.pixel_mm2) if whole else -np.inf,
            )

    def decide(self, *, sensitivity: float = 0.0, crf: bool = True) -> np.ndarray:
        """`field`, made negative in each lesion that is too small or too faint."""
        field = self.field(sensitivity=sensitivity, crf=crf)
        for members, margin in self.lesion_margins(field) if self.filters else ():
            if margin < -sensitivity:
                field[members] *= -1
        return field


def core_levels(log_odds: np.ndarray, slices: np.ndarray, pixel_mm2: float) -> np.ndarray:
    """In each slice, in order, the log-odds that the most suspicious 10 mm² all reach."""
    count = max(1, round(CORE_MM2 / pixel_mm2))
    return np.array([np.sort(log_odds[slices == index])[-count:][0] for index in np.unique(slices)])


def core_level(log_odds: np.ndarray, slices: np.ndarray, pixel_mm2: float) -> float:
    """The highest of `core_levels`, among slices that hold a whole core if any does."""
    levels, sizes = core_levels(log_odds, slices, pixel_mm2), np.unique(slices, return_counts=True)[1]
    return float(levels[sizes >= min(round(CORE_MM2 / pixel_mm2), int(sizes.max()))].max())
