"""The zones in a user's mask, told by their place whatever the numbering."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import array_spacing, as_slices, bounding_box, on_grid, resample, thinned
from mr_lesion_common.images import as_labels, as_mask
from mr_lesion_common.io.provenance import with_metadata

from .input import PZ, TZ

MAX_SPAN_MM = 150.0
SOLID_SHARE, SOLID_MM = 0.52, 19.0
"""A gland holds a disc of this share of its width, and of this diameter, in most of its wider slices."""


def peripheral_zone(mask: sitk.Image) -> tuple[sitk.Image, sitk.Image | None]:
    """The PZ of a mask that was given as that; and the gland, if the mask is a map of all zones."""
    whole = as_mask(mask, "The PZ mask")
    check_span(whole, "PZ")
    if not _is_solid(whole):
        return whole, None
    if (zones := _split(as_labels(mask))) is None:
        raise InputError(
            "The PZ mask is solid, like the whole gland or its transition zone. Give the peripheral zone alone, "
            "or give no mask to have the zones found."
        )
    return zones == PZ, whole


def given_zones(pz: sitk.Image | None, zones: sitk.Image | None) -> dict[str, sitk.Image]:
    """The zones of a study, from the user's PZ mask, label map of both zones, or neither."""
    if pz is not None and zones is not None:
        raise InputError("Both a PZ mask and a zone map were given. Give one of them.")
    return {"pz": pz} if pz is not None else {} if zones is None else both_zones(zones)


def both_zones(mask: sitk.Image) -> dict[str, sitk.Image]:
    """The masks 'pz' and 'tz' of a label map. They keep its provenance."""
    whole = as_mask(mask, "The zone map")
    check_span(whole, "zone")
    if not _is_solid(whole) or (zones := _split(as_labels(mask))) is None:
        raise InputError(
            "The zone map does not hold a peripheral zone and the rest of the gland. Give both, as two labels, "
            "or give no mask to have them found."
        )
    return {"pz": with_metadata(zones == PZ, mask), "tz": with_metadata(zones == TZ, mask)}


def check_span(mask: sitk.Image, name: str) -> None:
    box = bounding_box(sitk.GetArrayViewFromImage(mask))
    if (np.array([part.stop - part.start for part in box]) * array_spacing(mask)).max() > MAX_SPAN_MM:
        raise InputError(
            f"The {name} mask spans over {MAX_SPAN_MM:g} mm. Check that it is a mask of the prostate."
        )


def _axial_box(labels: sitk.Image) -> sitk.Image:
    return as_slices(labels[bounding_box(sitk.GetArrayViewFromImage(labels))[::-1]], "axial")


def _is_solid(mask: sitk.Image) -> bool:
    box = _axial_box(mask)
    slices, spacing = sitk.GetArrayFromImage(box) > 0, array_spacing(box)[1:]
    areas = slices.sum((1, 2))
    wider = slices[areas >= 0.6 * areas.max()]
    wider = thinned(wider, 6)
    discs = np.array(
        [
            2
            * ndimage.distance_transform_edt(np.pad(ndimage.binary_closing(np.pad(one, 1)), 1), spacing).max()
            for one in wider
        ]
    )
    widths = np.array([np.ptp(np.flatnonzero(one.any(0))) + 1 for one in wider]) * spacing[1]
    return bool(np.median(discs / widths) > SOLID_SHARE and np.median(discs) > SOLID_MM)


def _split(labels: sitk.Image) -> sitk.Image | None:
    """The labels of a gland as PZ and TZ; None if they are all of one.

    The PZ lines the back of the gland. A label that mostly lies against it, such as a tumour's, joins it.
    """
    box = _axial_box(labels)
    values = sitk.GetArrayFromImage(box)
    gland, count = values > 0, int(values.max()) + 1
    # The rearmost voxel of each column from front to back.
    rear = np.take_along_axis(values, values.shape[1] - 1 - gland[:, ::-1].argmax(1, keepdims=True), 1)
    sizes, lining = (np.bincount(part.ravel(), minlength=count) for part in (values, rear))
    sizes[0] = lining[0] = 0
    depths = np.bincount(values[gland], np.nonzero(gland)[1], count) / np.maximum(sizes, 1)
    peripheral = (lining > 0.1 * lining.sum()) & (
        depths > np.average(depths, weights=sizes) + 1 / array_spacing(box)[1]
    )
    for minor in np.flatnonzero((sizes > 0) & (sizes < 0.15 * sizes.sum()) & ~peripheral):
        beside = values[
            ndimage.binary_dilation(values == minor, np.ones((1, 3, 3))) & gland & (values != minor)
        ]
        peripheral[minor] = len(beside) and peripheral[beside].mean() > 0.5
    if not peripheral.any() or not sizes[~peripheral].any():
        return None
    return resample(
        on_grid((np.where(peripheral, PZ, TZ)[values] * gland).astype(np.uint8), box), labels, nearest=True
    )
