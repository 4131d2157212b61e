"""What the classifier sees of each pixel.

Each set starts from a 3 x 3 median on the working grid, and takes its statistics from a whole zone or gland.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import padded, resample_array, respaced, to_points

from ..channels import DCE_MAPS, in_order, label
from ..study import Study
from ..zones.sectors import GlandFrame
from .crf import Graph
from .model import Model

CONTEXT_MM = {"pz": 19.0, "tz": 31.0}
"""A bright spot counts as focal if it is narrower than this."""
SMOOTH_MM = 1.0
MIN_PIXELS = 12
COMPUTED_B, NOISE_ADC = 900.0, 500.0

Columns = Iterator[tuple[str, np.ndarray]]


@dataclass(frozen=True)
class Pixels:
    """The n assessed pixels on the working grid, in the order of `np.nonzero(mask)`."""

    grid: sitk.Image
    mask: np.ndarray
    names: tuple[str, ...]
    x: np.ndarray
    graph: Graph
    own: np.ndarray
    """Which pixels lie in the zone that the features were made for."""

    @property
    def features(self) -> dict[str, np.ndarray]:
        return dict(zip(self.names, self.x.T, strict=True))

    def take(self, mask: sitk.Image) -> np.ndarray:
        return _inside(mask, self.grid)[self.mask]

    def spread(self, values: np.ndarray, outside: float = 0.0) -> np.ndarray:
        array = np.full(self.mask.shape, outside, values.dtype)
        array[self.mask] = values
        return array


class WorkingGrid:
    """A prepared study in square pixels of one size. Slices stay those of its masks."""

    def __init__(self, study: Study, spacing_mm: float) -> None:
        margin = max(CONTEXT_MM[zone] for zone in study.zones) + 4
        region = padded(study.assessed, (margin, margin, 0))
        self.spacing_mm, self.gland = spacing_mm, study.gland
        self.grid = respaced(region, (spacing_mm, spacing_mm, region.GetSpacing()[2]))
        self.mask = _inside(study.assessed, self.grid)
        pz = _inside(study.zones["pz"], self.grid) & self.mask if "pz" in study.zones else self.mask & False
        self.zones = {zone: pz if zone == "pz" else self.mask & ~pz for zone in study.zones}
        for zone, mask in self.zones.items():
            if mask.sum() < MIN_PIXELS:
                raise InputError(
                    f"The {zone.upper()} mask is under {MIN_PIXELS} working pixels. Draw the whole zone."
                )
        self.images = {
            name: _median(resample_array(image, self.grid, extend=True))
            for name, image in study.channels.items()
        }
        self._weights = {zone: self._blur(mask.astype(np.float32))[mask] for zone, mask in self.zones.items()}

    def with_computed_high_b(self) -> "WorkingGrid":
        """With the high-b image that T2 and ADC imply: T2 stands in for the signal without diffusion weighting.

        Muscle and stroma, dark on both, stay dark as they do on a real one. An ADC near 0 is noise, from fat or air.
        """
        t2, adc, result = self._blur(self.images["t2"]), self.images["adc"], copy.copy(self)
        signal = np.minimum(t2, 1.5 * np.median(t2[self.mask])) * np.clip(adc / NOISE_ADC, 0.2, 1)
        images = self.images | {"hbv": signal * np.exp(-COMPUTED_B * 1e-6 * np.maximum(adc, 1.3 * NOISE_ADC))}
        result.images = {name: images[name] for name in in_order(images)}
        return result

    def for_model(self, model: Model) -> Pixels:
        return (self.with_computed_high_b() if model.computed_high_b else self).extract(
            model.features, model.zone
        )

    def extract(self, kind: str, zone: str) -> Pixels:
        """The features of every assessed pixel, as the model for `zone` reads them."""
        columns = dict(
            self._paper(zone) if kind == "paper" else self._peripheral() if zone == "pz" else self._central()
        )
        x = np.column_stack(list(columns.values())).astype(float)
        graph = Graph.of(self.mask, x, self.spacing_mm / self.grid.GetSpacing()[2])
        return Pixels(self.grid, self.mask, tuple(columns), x, graph, self.zones[zone][self.mask])

    def _paper(self, zone: str) -> Columns:
        for name, image in self.images.items():
            values = image[self.zones[zone]]
            yield f"{name} z", (image[self.mask] - values.mean()) / (values.std() or 1)

    def _peripheral(self) -> Columns:
        pz = self.zones["pz"]
        for name in self.images:
            yield self._ratio(name, pz) if name in DCE_MAPS and name != "kel" else self._relative(name, pz)
        yield from self._diffusion(pz, CONTEXT_MM["pz"])

    def _central(self) -> Columns:
        """A tumour can fill much of this zone, so the whole gland is the reference. Most arise at the front."""
        assert self.gland is not None
        gland = _inside(self.gland, self.grid) | self.mask
        for name in self.images:
            if (
                name == "hbv"
                or (name in DCE_MAPS and name != "kel")
                or (name == "adc" and "hbv" not in self.images)
            ):
                yield self._ratio(name, gland)
            elif name != "adc":
                yield self._relative(name, self.zones["tz"])
        yield from self._diffusion(gland, CONTEXT_MM["tz"])
        yield (
            "place posterior",
            GlandFrame(self.gland).across(to_points(np.argwhere(self.mask), self.grid))[1].clip(-1, 1),
        )

    def _diffusion(self, reference: np.ndarray, context_mm: float) -> Columns:
        if "adc" in self.images:
            yield "adc absolute", self._smooth((1400 - np.clip(self.images["adc"], 600, 1800)) / 1000)
        if "hbv" in self.images:
            # The top-hat is what stands above the surrounding tissue, inside the zone or not.
            width = 2 * int(context_mm / self.spacing_mm / 2) + 1
            ratio = self._blur(_log_ratio(self.images["hbv"], reference, "hbv"))
            yield "hbv focal", ndimage.white_tophat(ratio, (1, width, width))[self.mask]

    def _ratio(self, name: str, reference: np.ndarray) -> tuple[str, np.ndarray]:
        return f"{name} ratio", self._smooth(_log_ratio(self.images[name], reference, name))

    def _relative(self, name: str, reference: np.ndarray) -> tuple[str, np.ndarray]:
        image = self.images[name]
        low, median, high = np.percentile(image[reference], (25, 50, 75))
        spread = max(high - low, 0.25 * image[reference].std()) or 1
        return f"{name} relative", self._smooth(np.clip((image - median) / spread, -4, 6))

    def _smooth(self, image: np.ndarray) -> np.ndarray:
        """Within each zone, so that neither darkens the edge of the other."""
        result = np.zeros_like(image)
        for zone, mask in self.zones.items():
            result[mask] = self._blur(image * mask)[mask] / self._weights[zone]
        return result[self.mask]

    def _blur(self, image: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(image, SMOOTH_MM / self.spacing_mm, axes=(1, 2), truncate=3)


def svm_scale(pixels: Pixels, x: np.ndarray, kind: str) -> np.ndarray:
    """The factor on each feature before the SVM, whose margin favours the widely spread.

    Context features get unit spread, but DCE maps half of it: they are noisy, and the first to be misplaced.
    """
    if kind == "paper":
        return np.ones(len(pixels.names))
    return np.array([0.5 if name.split()[0] in DCE_MAPS else 1.0 for name in pixels.names]) / np.maximum(
        x.std(0), 1e-6
    )


def _log_ratio(image: np.ndarray, mask: np.ndarray, name: str) -> np.ndarray:
    """0 at the reference's usual level, whatever the image's scale; finite where the image is 0."""
    image = np.maximum(image, 0)
    level = max(float(np.median(image[mask])), float(image[mask].mean()) / 4)
    if not level:
        raise InputError(f"The {label(name)} image has no positive value in the gland. Choose another image.")
    return np.log((image / level + 1) / 2)


def _median(image: np.ndarray) -> np.ndarray:
    return sitk.GetArrayFromImage(sitk.Median(sitk.GetImageFromArray(image), (1, 1, 0)))


def _inside(mask: sitk.Image, grid: sitk.Image) -> np.ndarray:
    return resample_array(mask, grid) > 0.49  # Exact halves are common, and must not hang on rounding.
