"""How small a change in total volume can be told from the difference between two scans."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.measures.lesions import paint, voxel_ml

from ..anatomy.places import PLACES, place_of
from .tracking import MIN_CHANGE_ML, Evidence


def smallest_trusted_change(
    seen: Evidence, stable: Sequence[np.ndarray], regions: sitk.Image
) -> dict[str, float]:
    """In mL, by place and for 'all': the 95% limit of repeatability.

    Each stable lesion is outlined on each scan alone. As it did not change, the two volumes differ by error.
    """
    variances = dict.fromkeys(PLACES, 0.0)
    for voxels in stable:
        low = np.maximum(voxels.min(0) - 2, 0)
        box = tuple(map(slice, low, voxels.max(0) + 3))
        near = ndimage.maximum_filter(paint({1: voxels - low}, seen.lesion[box].shape), 3) > 0
        near &= np.maximum(seen.gain[box], seen.loss[box]) <= 0.5
        later, earlier = (
            np.count_nonzero(values[box][near] > 0.5) for values in (seen.lesion, seen.other_lesion)
        )
        variances[place_of(voxels, regions)] += ((later - earlier) * voxel_ml(seen.grid)) ** 2
    variances["all"] = sum(variances.values())
    return {
        place: round(max(1.96 * variance**0.5, MIN_CHANGE_ML), 3) for place, variance in variances.items()
    }
