"""What the classifier sees of each pixel.

Both sets start from a 3 x 3 median on the working grid and take their statistics from the whole PZ.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import padded, resample_array, respaced

from ..channels import DCE_MAPS, label
from ..study import Study
from .crf import Graph

CONTEXT_MM = 19.0
"""A bright spot counts as focal if it is narrower than this."""
SMOOTH_MM = 1.0
MIN_PIXELS = 12


@dataclass(frozen=True)
class Pixels:
    """The n pixels of a PZ on the working grid, in the order of `np.nonzero(mask)`."""

    grid: sitk.Image
    mask: np.ndarray
    names: tuple[str, ...]
    x: np.ndarray
    graph: Graph

    @property
    def features(self) -> dict[str, np.ndarray]:
        return dict(zip(self.names, self.x.T, strict=True))

    def take(self, mask: sitk.Image) -> np.ndarray:
        return _inside(mask, self.grid)[self.mask]

    def spread(self, values: np.ndarray, outside: float = 0.0) -> np.ndarray:
        array = np.full(self.mask.shape, outside, values.dtype)
        array[self.mask] = values
        return array


def extract(study: Study, kind: str, spacing_mm: float) -> Pixels:
    """The features of a prepared study. Slices stay those of the mask."""
    region = padded(study.pz, (CONTEXT_MM + 4, CONTEXT_MM + 4, 0))
    grid = respaced(region, (spacing_mm, spacing_mm, region.GetSpacing()[2]))
    mask = _inside(study.pz, grid)
    if mask.sum() < MIN_PIXELS:
        raise InputError(f"The PZ mask is under {MIN_PIXELS} working pixels. Draw the whole peripheral zone.")
    images = {
        name: _median(resample_array(image, grid, extend=True)) for name, image in study.channels.items()
    }
    columns = dict(_paper(images, mask) if kind == "paper" else _context(images, mask, spacing_mm))
    x = np.column_stack(list(columns.values())).astype(float)
    return Pixels(grid, mask, tuple(columns), x, Graph.of(mask, x, spacing_mm / grid.GetSpacing()[2]))


def svm_scale(pixels: Pixels, x: np.ndarray, kind: str) -> np.ndarray:
    """The factor on each feature before the SVM, whose margin favours the widely spread.

    Context features get unit spread, but DCE maps half of it: they are noisy, and the first to be misplaced.
    """
    if kind == "paper":
        return np.ones(len(pixels.names))
    return np.array([0.5 if name.split()[0] in DCE_MAPS else 1.0 for name in pixels.names]) / np.maximum(
        x.std(0), 1e-6
    )


def _paper(images: dict[str, np.ndarray], mask: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    for name, image in images.items():
        values = image[mask]
        yield f"{name} z", (values - values.mean()) / (values.std() or 1)


def _context(
    images: dict[str, np.ndarray], mask: np.ndarray, spacing_mm: float
) -> Iterator[tuple[str, np.ndarray]]:
    def blur(image: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(image, SMOOTH_MM / spacing_mm, axes=(1, 2), truncate=3)

    def smooth(image: np.ndarray) -> np.ndarray:
        return blur(image * mask)[mask] / weight

    weight = blur(mask.astype(np.float32))[mask]
    for name, image in images.items():
        if name in DCE_MAPS and name != "kel":
            yield f"{name} ratio", smooth(_log_ratio(image, mask, name))
        else:
            low, median, high = np.percentile(image[mask], (25, 50, 75))
            spread = max(high - low, 0.25 * image[mask].std()) or 1
            yield f"{name} relative", smooth(np.clip((image - median) / spread, -4, 6))
    if "adc" in images:
        yield "adc absolute", smooth((1400 - np.clip(images["adc"], 600, 1800)) / 1000)
    if "hbv" in images:
        # The top-hat is what stands above the surrounding tissue, inside the PZ or not.
        width = 2 * int(CONTEXT_MM / spacing_mm / 2) + 1
        yield (
            "hbv focal",
            ndimage.white_tophat(blur(_log_ratio(images["hbv"], mask, "hbv")), (1, width, width))[mask],
        )


def _log_ratio(image: np.ndarray, mask: np.ndarray, name: str) -> np.ndarray:
    """0 at the PZ's usual level, whatever the image's scale; finite where the image is 0."""
    image = np.maximum(image, 0)
    level = max(float(np.median(image[mask])), float(image[mask].mean()) / 4)
    if not level:
        raise InputError(f"The {label(name)} image has no positive value in the PZ. Choose another image.")
    return np.log((image / level + 1) / 2)


def _median(image: np.ndarray) -> np.ndarray:
    return sitk.GetArrayFromImage(sitk.Median(sitk.GetImageFromArray(image), (1, 1, 0)))


def _inside(mask: sitk.Image, grid: sitk.Image) -> np.ndarray:
    return resample_array(mask, grid) > 0.49  # Exact halves are common, and must not hang on rounding.
