"""Checking a study's images and bringing them, cropped, around the peripheral zone."""

import re
from collections.abc import Mapping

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

from ..channels import NOT_CHANNELS, adc_scale, in_order, label
from .swaps import check_contrasts

MARGIN_MM = (32.0, 32.0, 6.0)
MIN_COVERAGE = 0.95
MAX_PZ_MM = 150.0


def gather(
    channels: Mapping[str, sitk.Image], pz: sitk.Image, gland: sitk.Image | None = None
) -> dict[str, sitk.Image]:
    """Each image cropped on its own grid in a standard voxel order, and ADC in 1e-6 mm²/s.

    The keys are the channels, 'pz' and, if given, 'gland'.
    """
    if not channels:
        raise InputError("No image was given. Give at least the ADC map.")
    for name in channels:
        if name in NOT_CHANNELS or not re.fullmatch(r"[a-z0-9_-]+", name):
            raise InputError(
                f"'{name}' cannot name a channel. Use lower-case letters and digits, such as 'kep'."
            )
    masks = {"the PZ mask": pz} | ({} if gland is None else {"the gland mask": gland})
    check_together({f"the {label(name)} image": image for name, image in channels.items()} | masks)
    maps = {"pz": _tight(as_mask(pz, "The PZ mask"), "PZ")}
    points = mask_points(maps["pz"])
    if gland is not None:
        maps["gland"] = _tight(as_mask(gland, "The gland mask"), "gland")
        if not values_at(maps["gland"], points, nearest=True).any():
            raise InputError("The gland mask does not overlap the PZ mask. Give the masks of one scan.")
    region = padded(maps["pz"], MARGIN_MM)
    inside = {}
    for name in in_order(channels):
        image = as_intensity(channels[name], f"The {label(name)} image")
        share = covered(points, image).mean()
        if share < MIN_COVERAGE:
            raise InputError(
                f"The {label(name)} image covers only {share:.0%} of the PZ mask. Check that both are of one study."
            )
        image = as_slices(crop_to(image, region), "axial")
        inside[name] = values = values_at(image, points)
        if np.ptp(np.percentile(values, (1, 99))) <= 1e-6 * np.abs(values).max():
            raise InputError(f"The {label(name)} image is constant inside the PZ mask. Choose another image.")
        maps[name] = image
    check_contrasts(maps, inside)
    if "adc" in maps:
        maps["adc"] = on_grid(
            sitk.GetArrayFromImage(maps["adc"]) * np.float32(adc_scale(inside["adc"])), maps["adc"]
        )
    return maps


def channels_of(maps: Mapping[str, sitk.Image]) -> dict[str, sitk.Image]:
    return {name: maps[name] for name in in_order(maps) if name not in NOT_CHANNELS}


def _tight(mask: sitk.Image, name: str) -> sitk.Image:
    box = bounding_box(sitk.GetArrayViewFromImage(mask))
    if (np.array([part.stop - part.start for part in box]) * array_spacing(mask)).max() > MAX_PZ_MM:
        raise InputError(
            f"The {name} mask spans over {MAX_PZ_MM:g} mm. Check that it is a mask of the prostate."
        )
    return crop_around(as_slices(mask), (0, 0, 0))
