"""Brain extraction for FLAIR, by morphology.

FLAIR nulls fluid and bone gives no signal, so the brain is one thick body of even intensity inside
a dark shell. Erosion cuts the thin bridges across that shell; the body is then grown back.
"""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import as_slices, on_grid, resample, resample_array, respaced

from ..preprocessing.shading import estimate_shading

SPACING_MM = 2.0
TISSUE_RANGE = (0.7, 1.4)
"""Intensities, relative to the brain's, that count as brain when cutting it free."""
ERODE_MM = 5.0
GYRUS_MM = 3.0
SHARP_SLICE_MM = 5.0
"""Thicker slices blur the sulci shut, and widen the bridges to the scalp."""
CLOSE_MM = 12.0
MIN_BRAIN_ML = 50.0
MAX_FIELD_MM = 600.0
IN_PLANE = ndimage.generate_binary_structure(3, 1) & (np.arange(3) == 1)[:, None, None]


def extract_brain(flair: sitk.Image) -> sitk.Image:
    """The 0/1 brain mask of a float FLAIR, with or without skull, on the same grid."""
    if np.multiply(flair.GetSize(), flair.GetSpacing()).max() > MAX_FIELD_MM:
        raise InputError(
            f"The FLAIR spans over {MAX_FIELD_MM:g} mm. Check its voxel size, which must be in mm."
        )
    slices = as_slices(flair)
    grid = respaced(slices, [SPACING_MM] * 3)
    values = np.maximum(resample_array(flair, grid, extend=True), 0)
    if not (values > values.mean()).any():
        raise _not_found()
    level = np.full(values.shape, _central_intensity(values), np.float32)
    for _ in range(2):
        relative = values / level
        level = estimate_shading(
            values, _body(_tissue(relative), relative), np.full(3, SPACING_MM), sigma_mm=25
        )
    # Across thick slices, dark bone and bright fat would blend to the brain's own grey: classify first.
    layers = respaced(slices, (SPACING_MM, SPACING_MM, max(slices.GetSpacing()[2], SPACING_MM)))
    native = resample_array(flair, layers, extend=True) / resample_array(
        on_grid(level, grid), layers, extend=True
    )
    tissue = (
        resample_array(on_grid(_tissue(native, layers.GetSpacing()[2]), layers), grid, extend=True) > 0.55
    )
    mask = _fill(_body(tissue, values / level, gyri=slices.GetSpacing()[2] <= SHARP_SLICE_MM))
    smooth = ndimage.gaussian_filter(mask.astype(np.float32), 1.0)
    return resample(on_grid(smooth, grid), flair, extend=True) > 0.25


def _central_intensity(values: np.ndarray) -> float:
    """The median tissue intensity in the part of the head that lies deepest."""
    tissue = values > 0.6 * values[values > values.mean()].mean()
    density = ndimage.uniform_filter(tissue.astype(np.float32), round(70 / SPACING_MM), mode="constant")
    return float(np.median(values[tissue & (density >= 0.85 * density[tissue].max())]))


def _tissue(relative: np.ndarray, slice_mm: float = SPACING_MM) -> np.ndarray:
    """Voxels of the brain's intensity, lesions included, less the grey fringe of fat."""
    lit, bright = relative > TISSUE_RANGE[0], relative >= TISSUE_RANGE[1]
    # Lesions are as bright as fat, but only they lie amid normal tissue.
    box = np.maximum(1, np.rint(44 / np.array([slice_mm, SPACING_MM, SPACING_MM]))).astype(int)
    fat = bright & (ndimage.uniform_filter((lit & ~bright).astype(np.float32), box) < 0.52)
    return lit & ~ndimage.binary_dilation(fat, IN_PLANE)


def _body(tissue: np.ndarray, relative: np.ndarray, *, gyri: bool = False) -> np.ndarray:
    """With `gyri`, narrow parts of an atrophic brain, which the erosion cuts off too, are followed outwards."""

    def eroded(radius_mm: float) -> np.ndarray:
        return ndimage.binary_erosion(tissue, _ball(radius_mm), mask=tissue, border_value=1)

    labels = ndimage.label(eroded(ERODE_MM))[0]
    sizes = np.bincount(labels.ravel(), minlength=2)[1:]
    if sizes.max() * SPACING_MM**3 < MIN_BRAIN_ML * 1000:
        raise _not_found()
    core = np.append(False, sizes >= 0.04 * sizes.max())[labels]
    grown = ndimage.binary_dilation(core, _ball(ERODE_MM + 1), mask=relative > 0.55)
    if gyri:
        stems = ndimage.binary_dilation(core, np.ones((3, 3, 3)), iterations=10, mask=eroded(GYRUS_MM))
        grown |= ndimage.binary_dilation(stems, _ball(GYRUS_MM), mask=tissue)
    return ndimage.binary_dilation(grown, iterations=3, mask=tissue)


def _fill(body: np.ndarray) -> np.ndarray:
    """Close the sulci and fill the ventricles."""
    pad = int(CLOSE_MM / SPACING_MM) + 1
    grown = ndimage.distance_transform_edt(~np.pad(body, pad), SPACING_MM) <= CLOSE_MM
    closed = (ndimage.distance_transform_edt(grown, SPACING_MM) > CLOSE_MM)[(slice(pad, -pad),) * 3]
    return ndimage.binary_fill_holes(closed | body, IN_PLANE)


def _ball(radius_mm: float) -> np.ndarray:
    reach = int(radius_mm / SPACING_MM)
    return np.linalg.norm(np.indices((2 * reach + 1,) * 3) - reach, axis=0) * SPACING_MM <= radius_mm


def _not_found() -> InputError:
    return InputError("No brain was found in the FLAIR. Check that it is a head FLAIR, or give a brain mask.")
