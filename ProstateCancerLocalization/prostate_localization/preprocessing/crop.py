"""Checking a study's images and bringing them, cropped, around the peripheral zone."""

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import (
    array_spacing,
    as_slices,
    bounding_box,
    covered,
    crop_around,
    crop_to,
    mask_points,
    on_grid,
    padded,
    values_at,
)
from mr_lesion_common.images import as_intensity, as_mask
from mr_lesion_common.io.provenance import check_together

from ..channels import adc_scale, label
from ..study import Study
from .swaps import check_contrasts

MARGIN_MM = (40.0, 40.0, 24.0)
MIN_COVERAGE = 0.95
MAX_PZ_MM = 150.0


def check_and_crop(study: Study) -> Study:
    """Each image cropped on its own grid in a standard voxel order, and ADC in 1e-6 mm²/s."""
    masks = {"the PZ mask": study.pz} | ({} if study.gland is None else {"the gland mask": study.gland})
    check_together({f"the {name} image": image for name, image in study.labelled_channels.items()} | masks)
    pz = _tight(as_mask(study.pz, "The PZ mask"), "PZ")
    gland = None if study.gland is None else _tight(as_mask(study.gland, "The gland mask"), "gland")
    points, region = mask_points(pz), padded(pz, MARGIN_MM)
    if gland is not None and not values_at(gland, points, nearest=True).any():
        raise InputError("The gland mask does not overlap the PZ mask. Give the masks of one scan.")
    channels, inside = {}, {}
    for name, given in study.channels.items():
        image = as_intensity(given, f"The {label(name)} image")
        share = covered(points, image).mean()
        if share < MIN_COVERAGE:
            raise InputError(
                f"The {label(name)} image covers only {share:.0%} of the PZ mask. Check that both are of one study."
            )
        channels[name] = as_slices(crop_to(image, region), "axial")
        inside[name] = values = values_at(channels[name], points)
        if np.ptp(np.percentile(values, (1, 99))) <= 1e-6 * np.abs(values).max():
            raise InputError(f"The {label(name)} image is constant inside the PZ mask. Choose another image.")
    check_contrasts(channels, inside)
    if "adc" in channels:
        scale = np.float32(adc_scale(inside["adc"]))
        channels["adc"] = on_grid(sitk.GetArrayViewFromImage(channels["adc"]) * scale, channels["adc"])
    return Study(channels, pz, gland)


def _tight(mask: sitk.Image, name: str) -> sitk.Image:
    box = bounding_box(sitk.GetArrayViewFromImage(mask))
    if (np.array([part.stop - part.start for part in box]) * array_spacing(mask)).max() > MAX_PZ_MM:
        raise InputError(
            f"The {name} mask spans over {MAX_PZ_MM:g} mm. Check that it is a mask of the prostate."
        )
    return crop_around(as_slices(mask), (0, 0, 0))
