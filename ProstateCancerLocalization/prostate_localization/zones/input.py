"""A T2 made ready for the zone network."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.geometry import array_spacing, as_slices, on_grid, resample_array, respaced, smoothed
from mr_lesion_common.network.architecture import Architecture

TASK = "prostate-zones"
PZ, TZ = 1, 2
ARCHITECTURE = Architecture((24, 32, 64, 96), classes=3, cell=(1, 2, 2), upsampling="nearest")
SPACING_MM = (3.0, 0.8, 0.8)
"""In (k, j, i). The network also knows pixels twice as large, on which the gland is first looked for."""
NATIVE_SLICE_MM = (2.6, 3.7)
SHADING_MM = 22.0
MAX_INTENSITY = 3.5


def relative_t2(t2: sitk.Image, pixel_mm: float = SPACING_MM[1]) -> sitk.Image:
    """Axial slices of a float T2, divided by the local mean of the body, which takes out coil shading."""
    t2 = as_slices(t2, "axial")
    step = t2.GetSpacing()[2]
    spacing = np.array(
        [step if NATIVE_SLICE_MM[0] <= step <= NATIVE_SLICE_MM[1] else SPACING_MM[0], pixel_mm, pixel_mm]
    )
    grid = respaced(t2, spacing[::-1].tolist())
    fine = spacing > 1.7 * array_spacing(t2)
    values = resample_array(smoothed(t2, 0.3 * spacing * fine) if fine.any() else t2, grid, extend=True)
    floor = float(np.percentile(values[:, ::4, ::4], 0.5))
    values = (values - min(floor, 0)).clip(min=0)
    stride = round(4 / pixel_mm)
    coarse = ndimage.uniform_filter(values, (1, stride, stride))[
        :, stride // 2 :: stride, stride // 2 :: stride
    ]
    body = (coarse > 0.1 * np.median(coarse[coarse >= coarse.mean()])).astype(np.float32)
    total, count = (
        ndimage.gaussian_filter(x, SHADING_MM / spacing / (1, stride, stride), mode="constant", truncate=3)
        for x in (coarse * body, body)
    )
    level = (total + 1e-2 * coarse.mean() + 1e-30) / (count + 1e-2)
    level = sitk.GetArrayFromImage(
        sitk.Expand(
            sitk.GetImageFromArray(np.pad(level, ((0, 0), (0, 1), (0, 1)), "edge")), (stride, stride, 1)
        )
    )
    return on_grid(np.minimum(values / level[tuple(map(slice, values.shape))], MAX_INTENSITY), grid)
