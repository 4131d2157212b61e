"""Catching channels given in each other's place, where the images show it."""

import re
from collections.abc import Mapping
from itertools import combinations

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import mask_points, values_at
from mr_lesion_common.io.provenance import Provenance

from ..channels import label
from ..study import Study

MIN_HIGH_B = 750.0
EDGE_MM = 1.2
MAX_HIGH_B_CORRELATION, MAX_HIGH_B_SPREAD = 0.4, 0.75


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
    if {"adc", "hbv", "t2"} <= set(values) and spread["hbv"] < 0.5:
        # Fluid-rich gland is bright on both T2 and ADC. Steep shading also ties high-b to T2, but is far less even.
        adc, hbv = (_correlation(values["t2"], values[name]) for name in ("adc", "hbv"))
        if adc < 0.1 and hbv > max(0.4, adc + 0.4):
            raise _swapped("adc", "hbv", "High-b follows T2 and ADC does not")


def check_diffusion(study: Study) -> None:
    """Refuse an exponential ADC, and a low-b or perfusion image as high-b. Shading must be out already.

    A single slice holds too little tissue to tell.
    """
    assessed, channels = study.assessed, study.channels
    if "adc" not in channels or assessed.GetDepth() < 3:
        return
    # At the gland's edge every channel fades, so that all would seem to agree.
    radius = round(EDGE_MM / assessed.GetSpacing()[0])
    inner = mask_points(sitk.BinaryErode(assessed, (radius, radius, 0)))
    points = (inner if len(inner) >= 1000 else mask_points(assessed))[::3]
    values = {name: values_at(image, points) for name, image in channels.items()}
    if (
        "t2" in values and _correlation(values["t2"], values["adc"]) < -0.15
    ):  # Fluid-rich gland is bright on both.
        raise InputError(
            "The ADC map looks like an exponential ADC: the gland's fluid is dark on it. Choose the plain ADC map."
        )
    if "hbv" not in values:
        return
    tissue = values["adc"] > 0.55 * np.median(values["adc"])
    if _correlation(values["adc"][tissue], values["hbv"][tissue]) > MAX_HIGH_B_CORRELATION:
        raise InputError(
            "The High-b image is bright where the ADC map is, so it has a low b-value or the ADC is exponential. "
            "Choose an image of b = 1000 or more, and the plain ADC map."
        )
    if _spread(values["hbv"][tissue]) > MAX_HIGH_B_SPREAD:
        raise InputError(
            "The High-b image varies as much as a perfusion map does. Choose the high-b diffusion image."
        )


def _swapped(a: str, b: str, evidence: str) -> InputError:
    return InputError(f"The {label(a)} and {label(b)} images look swapped: {evidence}. Exchange them.")


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.corrcoef(a, b)[0, 1])


def _spread(values: np.ndarray) -> float:
    low, median, high = np.percentile(values, (25, 50, 75))
    return float((high - low) / median) if median > 0 else np.inf


def _pixel_mm(image: sitk.Image) -> float:
    return min(image.GetSpacing())


def check_header(name: str, image: sitk.Image) -> None:
    """Refuse a channel whose DICOM header says that it is something else."""
    said = Provenance.of(image).header_says
    b_value = float(said[1:]) if re.fullmatch(r"b\d+", said) else None
    wrong = {
        "t2": said not in ("", "FLAIR"),
        "adc": said in ("eADC", "FA", "phase"),
        "hbv": said != "" and (b_value or 0) < MIN_HIGH_B,
    }
    if wrong.get(name):
        raise InputError(
            f"The {label(name)} image is a {said} image by its DICOM header. Choose the right series."
        )
