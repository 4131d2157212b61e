"""Checking a study's images and bringing them, cropped, around its zones."""

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import (
    as_slices,
    covered,
    crop_around,
    crop_to,
    mask_points,
    on_grid,
    padded,
    resample,
    thinned,
    values_at,
)
from mr_lesion_common.images import as_intensity, as_magnitude

from ..channels import adc_scale, label
from ..study import Study
from .swaps import check_contrasts, check_header

MARGIN_MM = (40.0, 40.0, 24.0)
MIN_COVERAGE = 0.95
MAX_POINTS = 40_000


def check_and_crop(study: Study) -> Study:
    """Each image cropped on its own grid in a standard voxel order, and ADC in 1e-6 mm²/s."""
    whole = study.assessed
    box = crop_around(as_slices(whole), (0, 0, 0))
    zones = {name: resample(mask, box, nearest=True) for name, mask in study.zones.items()}
    gland = None if study.gland is None else crop_around(as_slices(study.gland), (0, 0, 0))
    points, region = mask_points(box), padded(box, MARGIN_MM)
    points = thinned(points, MAX_POINTS)
    place = "gland" if "tz" in zones else "PZ mask"
    channels, inside = {}, {}
    for name, given in study.channels.items():
        check_header(name, given)
        image = as_intensity(given, f"The {label(name)} image")
        image = restore_zero(image, name)
        share = covered(points, image).mean()
        if share < MIN_COVERAGE:
            raise InputError(
                f"The {label(name)} image covers only {share:.0%} of the {place}. Check that both are of one study."
            )
        channels[name] = as_slices(crop_to(image, region), "axial")
        inside[name] = values = values_at(channels[name], points)
        if np.ptp(np.percentile(values, (1, 99))) <= 1e-6 * np.abs(values).max():
            raise InputError(f"The {label(name)} image is constant inside the {place}. Choose another image.")
    check_contrasts(channels, inside)
    if "adc" in channels:
        scale = np.float32(adc_scale(inside["adc"]))
        channels["adc"] = on_grid(sitk.GetArrayViewFromImage(channels["adc"]) * scale, channels["adc"])
    return Study(channels, zones, gland)


def restore_zero(image: sitk.Image, name: str) -> sitk.Image:
    """Undo a z-score where a channel has no unit. Some of a DCE map may rightly be negative."""
    restored = as_magnitude(image) if name in ("t2", "adc", "hbv", "ktrans") else image
    if name == "adc" and restored is not image:
        raise InputError(
            "The ADC map is largely negative, as if z-scored, so its unit is lost. Give the map as acquired."
        )
    return restored
