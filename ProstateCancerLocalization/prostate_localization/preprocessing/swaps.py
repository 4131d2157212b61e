"""Catching channels given in each other's place, where the images show it."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError

from ..channels import label


def check_contrasts(images: Mapping[str, sitk.Image], values: Mapping[str, np.ndarray]) -> None:
    """`values` are each channel's at the voxels of the PZ."""
    for a, b in combinations(values, 2):
        if not a.startswith("iauc") and _correlation(values[a], values[b]) > 0.9995:
            raise InputError(f"The {label(a)} and {label(b)} images are the same. Choose one image for each.")
    spread = {name: _spread(channel) for name, channel in values.items()}
    for name in ("t2", "adc", "hbv"):
        # Perfusion varies several-fold across a normal PZ; these three do not.
        if spread.get(name, 0) > 1 and spread.get("ktrans", 1) < 0.45:
            raise _swapped(name, "ktrans", "Ktrans is the more even of the two")
    for name in values:
        if "t2" in values and 2 * _pixel_mm(images[name]) < min(_pixel_mm(images["t2"]), 1.5):
            raise _swapped("t2", name, "T2 has much the coarser pixels")
    if {"adc", "hbv", "t2"} <= set(values):
        # Fluid-rich gland is bright on both T2 and ADC.
        adc, hbv = (_correlation(values["t2"], values[name]) for name in ("adc", "hbv"))
        if adc < 0.1 and hbv > max(0.4, adc + 0.4):
            raise _swapped("adc", "hbv", "High-b follows T2 and ADC does not")


def _swapped(a: str, b: str, evidence: str) -> InputError:
    return InputError(f"The {label(a)} and {label(b)} images look swapped: {evidence}. Exchange them.")


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.corrcoef(a, b)[0, 1])


def _spread(values: np.ndarray) -> float:
    low, median, high = np.percentile(values, (25, 50, 75))
    return float((high - low) / median) if median > 0 else np.inf


def _pixel_mm(image: sitk.Image) -> float:
    return min(image.GetSpacing())
