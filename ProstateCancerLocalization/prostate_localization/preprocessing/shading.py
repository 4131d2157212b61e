"""Taking out coil shading: steep from an endorectal coil, or gentle from front to back of a large gland."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.geometry import mask_points, on_grid, thinned, to_points, values_at

from ..study import Study

SHADED = ("t2", "hbv")
"""Quantitative maps are ratios, in which the coil cancels."""
SHARED_SPAN, LONE_SPAN = 2.2, 4.0
"""The factor across the gland from which shading is steep: in both channels, as a coil shades them, or in one."""
MIN_SLICES = 3
"""In fewer, a smooth field cannot be told from a large tumour."""
SAMPLES = 4000


def correct_shading(study: Study) -> tuple[Study, list[str]]:
    """The study with its channels levelled, and the names of those that were steeply shaded.

    A PZ is thin, so only steep shading matters when it is assessed alone.
    The log signal in the gland is fitted by a polynomial in space, beside ADC and the zone for the tissue's part.
    """
    region = study.assessed if study.gland is None else study.gland
    points, slices = mask_points(region), sitk.GetArrayViewFromImage(region).any((1, 2)).sum()
    if "tz" not in study.zones:  # The field must be right in the PZ, where it is steepest.
        points = np.concatenate([thinned(part, SAMPLES) for part in (points, mask_points(study.assessed))])
    points = thinned(points, SAMPLES)
    if "adc" not in study.channels or len(points) < 300 or slices < MIN_SLICES:
        return study, []
    centre, reach = points.mean(0), np.ptp(points, axis=0) / 2 + 1
    adc = values_at(study.channels["adc"], points) / 1000
    tissue = [
        np.ones(len(points)),
        adc,
        adc**2,
        *(values_at(mask, points) for mask in list(study.zones.values())[:1]),
    ]
    smooth = _smooth_terms((points - centre) / reach)
    design = np.column_stack([smooth, *tissue])
    fits, spans = {}, {}
    for name in (name for name in SHADED if name in study.channels):
        signal = values_at(study.channels[name], points)
        logs = np.log(np.maximum(signal, 0.05 * abs(np.median(signal)) + 1e-30))
        weights = np.linalg.lstsq(design, logs, rcond=None)[0][: smooth.shape[1]]
        low, high = np.percentile(smooth @ weights, (2, 98))
        fits[name], spans[name] = (weights, low, high), np.exp(high - low)
    shared = len(spans) == len(SHADED) and min(spans.values()) > SHARED_SPAN
    steep = [name for name, span in spans.items() if shared or span > LONE_SPAN]
    channels = dict(study.channels)
    for name in fits if "tz" in study.zones else steep:
        image, (weights, low, high) = channels[name], fits[name]
        values = sitk.GetArrayFromImage(image).astype(np.float32)
        pixels = np.argwhere(np.ones((1, *values.shape[1:]), bool))
        for index, plane in enumerate(values):
            at = (to_points(pixels + np.array([index, 0, 0]), image) - centre) / reach
            field = _smooth_terms(np.clip(at, -1.2, 1.2).astype(np.float32)) @ weights.astype(np.float32)
            plane *= np.exp(-np.clip(field, low - 0.3, high + 0.5)).reshape(plane.shape)
        channels[name] = on_grid(values, image)
    return replace(study, channels=channels), steep


def _smooth_terms(points: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    coil = np.log(x * x + (y - 1.5) ** 2 + 0.05)  # The distance from behind the gland.
    return np.column_stack(
        [coil, x, y, z, x * x, x * y, y * y, y * z, z * z, x * x * y, y**3, x**4, (x * y) ** 2]
    )
