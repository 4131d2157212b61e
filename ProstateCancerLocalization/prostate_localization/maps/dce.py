"""kep, kel and IAUC maps from a raw dynamic series."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import resample_array
from mr_lesion_common.images import as_mask
from mr_lesion_common.progress import Progress, Step, silent

from ..channels import label
from .brix import brix, fit_brix
from .frames import MIN_DYNAMIC_FRAMES, Frames

IAUC_SECONDS = (30, 60, 90)
MIN_ENHANCEMENT = 0.05
BLOCK = 65_536


@dataclass(frozen=True)
class DceMaps:
    maps: dict[str, sitk.Image]
    """kep and kel in 1/min, 0 where nothing enhances; IAUC in seconds of relative enhancement."""
    bolus_seconds: float


def dce_maps(frames: Frames, *, mask: sitk.Image | None = None, progress: Progress = silent) -> DceMaps:
    """The bolus is timed inside `mask`, or else in the middle of the field of view."""
    seconds = frames.axis
    if len(seconds) < MIN_DYNAMIC_FRAMES or not (np.diff(seconds) > 0).all():
        raise InputError(
            f"A dynamic series needs {MIN_DYNAMIC_FRAMES} frames or more, at rising times. Give all of it."
        )
    signal = frames.values.reshape(len(seconds), -1)
    level = signal.mean(0)
    if level.max() <= 0:
        raise InputError("The dynamic series is blank. Choose another series.")
    tissue = (signal[0] > 0) & (level > 0.1 * np.percentile(level[level > 0], 90))
    bolus = find_bolus(seconds, signal[:, tissue & _timing_region(frames, mask).ravel()])
    after = seconds - bolus
    if after[-1] < max(IAUC_SECONDS):
        raise InputError(
            f"The series ends {after[-1]:.0f} s after the bolus, and IAUC90 needs 90 s. Give all its frames."
        )
    areas = np.array([_area_weights(after, span) for span in IAUC_SECONDS])
    before = after <= 0
    values, voxels = np.zeros((5, len(level)), np.float32), np.flatnonzero(tissue)
    for first in range(0, len(voxels), BLOCK):
        progress(Step("Fitting enhancement curves", first, len(voxels)))
        block = voxels[first : first + BLOCK]
        raw = signal[:, block]
        curves = raw / np.maximum(raw[before].mean(0), 0.1 * level[block]) - 1
        values[2:, block] = areas @ curves
        rising = enhances(after, curves)  # Rates fitted to noise would swamp the maps.
        values[:2, block[rising]] = fit_brix(after / 60, curves.T[rising])[1:]
    names = ("kep", "kel", *(f"iauc{span}" for span in IAUC_SECONDS))
    shaped = values.reshape(5, *frames.values.shape[1:])
    return DceMaps(
        {name: frames.image(array, label(name)) for name, array in zip(names, shaped, strict=True)}, bolus
    )


def enhances(after: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Which relative curves (frames, n), at times `after` the bolus, rise clear of their noise."""
    noise = np.abs(np.diff(curves, axis=0)).mean(0)
    return curves[after > 0].mean(0) > np.maximum(MIN_ENHANCEMENT, 1.7 * noise)


def find_bolus(seconds: np.ndarray, signal: np.ndarray) -> float:
    """The start time at which the model best fits the rise of the mean curve of `signal` (frames, n)."""
    if not signal.size:
        raise InputError("The mask covers no tissue of the dynamic series. Give the mask of this study.")
    mean = signal.mean(1, dtype=float)
    rise = mean / mean[0] - 1
    if rise.max() < MIN_ENHANCEMENT:
        raise InputError(
            "The series does not enhance: no bolus was found. Give the contrast-enhanced series."
        )
    half = int(np.argmax(rise > rise.max() / 2))
    early = slice(max(np.searchsorted(seconds, seconds[half] + 45), half + 4))

    def misfit(start: float) -> float:
        minutes = (seconds[early] - start) / 60
        curve = mean[early] / mean[seconds <= start].mean() - 1
        a, kep, kel = fit_brix(minutes, curve[None])[:, 0]
        return float(np.sum((curve - (brix(minutes, a, kep, kel) if a else 0)) ** 2))

    starts = np.linspace(max(seconds[0], seconds[half] - 90), seconds[half], 24, endpoint=False)
    best, step = min(starts, key=misfit), starts[1] - starts[0]
    return float(min(np.linspace(max(best - step, seconds[0]), best + step, 15), key=misfit))


def _timing_region(frames: Frames, mask: sitk.Image | None) -> np.ndarray:
    if mask is not None:
        return resample_array(as_mask(mask, "The mask"), frames.grid, nearest=True) > 0
    region = np.zeros(frames.values.shape[1:], bool)
    region[tuple(slice(3 * size // 8, size - 3 * size // 8) for size in frames.grid.GetSize()[::-1])] = True
    return region


def _area_weights(after: np.ndarray, span: float) -> np.ndarray:
    """Each frame's weight in the area, from the bolus to `span`, under straight lines that start at 0."""
    knots = np.r_[0, after[(after > 0) & (after < span)], span]
    hats = np.eye(len(after))[:, after > 0]
    times: np.ndarray = np.r_[0, after[after > 0]]
    curves = [np.interp(knots, times, np.r_[0, hat]) for hat in hats]
    return np.asarray(np.trapezoid(curves, knots))
