"""Finding the gland and its zones on an axial T2."""

from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.special import softmax

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import acquired_plane, array_spacing, bounding_box, on_grid
from mr_lesion_common.images import as_intensity
from mr_lesion_common.measures.lesions import voxel_ml
from mr_lesion_common.network.labelling import largest_part, mirrored_log_odds, most_likely
from mr_lesion_common.network.model_file import load_network
from mr_lesion_common.network.numpy_unet import NumpyUNet

from .input import relative_t2

SHIPPED_ZONES = Path(__file__).parents[1] / "models" / "zones.safetensors"
MAX_FIELD_MM = 600.0
MARGIN_MM = (12.0, 18.0, 18.0)
GLAND_ML = (8.0, 300.0)
MIN_CERTAINTY = 0.87
"""The mean probability of being gland, inside the gland."""


class NoGlandError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"No prostate was found in the T2: {cause}. Give the axial T2 of the prostate, or your own mask."
        )


def find_zones(t2: sitk.Image, model: Path = SHIPPED_ZONES) -> sitk.Image:
    """On the grid of the T2: 1 for the peripheral zone, 2 for the rest of the gland."""
    t2 = as_intensity(t2, "The T2 image")
    image = _prepared(t2)
    margin = np.rint(MARGIN_MM / array_spacing(image)).astype(int)
    rough = sitk.GetArrayFromImage(_locate(image, model, 0)).repeat(2, 1).repeat(2, 2)
    image = image[bounding_box(rough, margin)[::-1]]
    shares = _shares(image, model)
    gland = _plausible_gland(shares, image, MIN_CERTAINTY)
    if not 0.5 < gland.sum() / rough.sum() < 2:
        raise NoGlandError("a coarse and a close look at it disagree")
    holes = ndimage.binary_fill_holes(gland, np.ones((1, 3, 3))) & ~gland
    return most_likely(
        shares[1:], np.maximum((1 - shares[0]) * ndimage.maximum_filter(gland, 3), holes), image, t2
    )


def locate_gland(t2: sitk.Image, model: Path = SHIPPED_ZONES) -> sitk.Image | None:
    """A rough mask of the gland, on a coarse grid and in a third of the time; None if there is no clear one."""
    try:
        return _locate(_prepared(as_intensity(t2, "The T2 image")), model, MIN_CERTAINTY)
    except NoGlandError:
        return None


def _prepared(t2: sitk.Image) -> sitk.Image:
    extent = np.multiply(t2.GetSize(), t2.GetSpacing())
    if (plane := acquired_plane(t2)) not in (None, "axial"):
        raise NoGlandError(f"its slices are {plane}")
    if extent.max() > MAX_FIELD_MM or extent.min() < 20:
        raise NoGlandError(f"it spans {' x '.join(f'{side:.0f}' for side in extent)} mm")
    return relative_t2(t2)


def _locate(image: sitk.Image, model: Path, min_certainty: float) -> sitk.Image:
    coarse = sitk.BinShrink(image, (2, 2, 1))
    return on_grid(_plausible_gland(_shares(coarse, model), coarse, min_certainty), coarse)


def _plausible_gland(shares: np.ndarray, grid: sitk.Image, min_certainty: float) -> np.ndarray:
    inside = 1 - shares[0]
    gland = largest_part(inside > 0.5, inside**4)
    millilitres = gland.sum() * voxel_ml(grid)
    if not GLAND_ML[0] <= millilitres <= GLAND_ML[1]:
        raise NoGlandError(f"what looks most like one holds {millilitres:.0f} mL")
    if inside[gland].mean() < min_certainty:
        raise NoGlandError("nothing in it is clearly one")
    return gland


def _shares(image: sitk.Image, model: Path) -> np.ndarray:
    return softmax(np.mean(mirrored_log_odds(_network(model), sitk.GetArrayViewFromImage(image)), 0), 0)


@cache
def _network(model: Path) -> NumpyUNet:
    return NumpyUNet(load_network(model).network)
