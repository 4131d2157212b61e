"""Brain extraction for FLAIR, by morphology.

FLAIR nulls fluid and bone gives no signal, so the brain is one thick body of even intensity inside
a dark shell. Erosion cuts the thin bridges across that shell; the body is then grown back.
"""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import as_slices, on_grid, resample, respaced, sample

SPACING_MM = 2.0
TISSUE_RANGE = (0.68, 1.45)
"""Intensities, relative to the brain's, that count as brain when cutting it free."""
ERODE_MM = 5.0
CLOSE_MM = 10.0
MIN_BRAIN_ML = 50.0


def extract_brain(flair: sitk.Image) -> sitk.Image:
    """The 0/1 brain mask of a float FLAIR, with or without skull, on the same grid."""
    grid = respaced(as_slices(flair, "axial"), [SPACING_MM] * 3)
    values = np.maximum(sample(flair, grid, extend=True), 0)
    relative = values / _central_intensity(values)
    for _ in range(2):
        body = _brain_body(relative)
        relative = relative / _shading(relative, body)
    mask = _fill(_brain_body(relative))
    smooth = ndimage.gaussian_filter(mask.astype(np.float32), 1.0)
    return resample(on_grid(smooth, grid), flair, extend=True) > 0.3


def _central_intensity(values: np.ndarray) -> float:
    """The median tissue intensity in the part of the head that lies deepest."""
    tissue = values > 0.6 * values[values > values.mean()].mean()
    density = ndimage.uniform_filter(tissue.astype(np.float32), round(70 / SPACING_MM), mode="constant")
    return float(np.median(values[tissue & (density >= 0.85 * density[tissue].max())]))


def _brain_body(relative: np.ndarray) -> np.ndarray:
    tissue = (relative > TISSUE_RANGE[0]) & (relative < TISSUE_RANGE[1])
    # Lesions are as bright as fat, but only fat lies where there is little tissue around.
    enclosed = ndimage.uniform_filter((relative > TISSUE_RANGE[0]).astype(np.float32), 9) > 0.85
    tissue |= enclosed & (relative > TISSUE_RANGE[0])
    labels, count = ndimage.label(_distance(tissue) > ERODE_MM, np.ones((3, 3, 3)))
    sizes = np.bincount(labels.ravel(), minlength=2)[1:]
    if sizes.max() * SPACING_MM**3 < MIN_BRAIN_ML * 1000:
        raise InputError(
            "No brain was found in the FLAIR. Check that it is a head FLAIR, or give a brain mask."
        )
    core = np.isin(labels, 1 + np.flatnonzero(sizes >= 0.04 * sizes.max()))
    return ndimage.binary_dilation(
        (_distance(~core) <= ERODE_MM + 1) & (relative > 0.55), iterations=3, mask=tissue
    )


def _shading(relative: np.ndarray, body: np.ndarray) -> np.ndarray:
    """The smooth coil shading of `body`, carried on beyond it."""
    step = (slice(None, None, 2),) * 3
    weight = body[step].astype(np.float32)
    level = np.median(relative[body])
    sigma = 25 / (2 * SPACING_MM)
    tissue = np.clip(relative[step], 0.7 * level, 1.3 * level) * weight
    coarse = (ndimage.gaussian_filter(tissue, sigma) + 1e-3 * level) / (
        ndimage.gaussian_filter(weight, sigma) + 1e-3
    )
    fine = coarse.repeat(2, 0).repeat(2, 1).repeat(2, 2)
    return fine[tuple(slice(size) for size in relative.shape)]


def _fill(body: np.ndarray) -> np.ndarray:
    """Close the sulci and fill the ventricles."""
    pad = int(CLOSE_MM / SPACING_MM) + 1
    grown = _distance(~np.pad(body, pad)) <= CLOSE_MM
    closed = (_distance(grown) > CLOSE_MM)[(slice(pad, -pad),) * 3] | body
    in_plane = ndimage.generate_binary_structure(3, 1) & (np.arange(3) == 1)[:, None, None]
    return ndimage.binary_fill_holes(closed, in_plane)


def _distance(mask: np.ndarray) -> np.ndarray:
    return ndimage.distance_transform_edt(mask, sampling=SPACING_MM)
