"""Pictures of single slices with masks drawn on them, in radiological orientation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ..geometry import (
    as_slices,
    crop_around,
    padded,
    plane_of,
    resample_array,
    respaced,
    to_indices,
)

RED, GREEN, BLUE, YELLOW = (255, 70, 60), (60, 220, 90), (70, 150, 255), (255, 220, 40)
EDGE_LETTERS = {"axial": "RL", "coronal": "RL", "sagittal": "AP"}


@dataclass(frozen=True)
class Layer:
    mask: sitk.Image
    colour: tuple[int, int, int]
    filled: bool = False
    numbered: bool = False


class Slices:
    """The acquired slices around a non-empty mask."""

    def __init__(self, mask: sitk.Image, *, margin_mm: float = 12.0, pixels: int = 360) -> None:
        self.mask, self.pixels = mask, pixels
        self.box = padded(crop_around(as_slices(mask), (0, 0, 1e3)), (margin_mm, margin_mm, 0))
        self.fullest = int(sitk.GetArrayViewFromImage(self.box).sum((1, 2)).argmax())
        self._windows: dict[int, tuple[sitk.Image, float, float]] = {}

    def index(self, points: np.ndarray) -> np.ndarray:
        """The slice of each LPS point."""
        return np.clip(np.rint(to_indices(points, self.box)[:, 0]).astype(int), 0, self.box.GetDepth() - 1)

    def draw(
        self, index: int, background: sitk.Image, layers: Sequence[Layer], caption: str = ""
    ) -> Image.Image:
        plane = plane_of(np.reshape(self.box.GetDirection(), (3, 3))[:, 2])
        extent = np.multiply(self.box.GetSize(), self.box.GetSpacing())
        step = extent[:2].max() / self.pixels
        grid = respaced(self.box[:, :, index : index + 1], (step, step, self.box.GetSpacing()[2]))
        rows = slice(None, None, 1 if plane == "axial" else -1)  # Other planes run from feet to head.
        grey = np.interp(resample_array(background, grid)[0, rows], self._window(background), (0, 255))
        colours = np.repeat(grey[..., None], 3, axis=2)
        numbers = []
        for layer in layers:
            labels = resample_array(layer.mask, grid, nearest=True)[0, rows]
            inside = labels > 0
            colours[
                inside
                if layer.filled
                else ndimage.binary_dilation(inside, iterations=1 + layer.numbered) & ~inside
            ] = layer.colour
            if layer.numbered:
                boxes = enumerate(ndimage.find_objects(labels), 1)
                numbers += [(number, box[1].stop + 3, box[0].start) for number, box in boxes if box]
        picture = Image.fromarray(colours.astype(np.uint8))
        middle = picture.height / 2
        _write(picture, (5, middle), EDGE_LETTERS[plane][0], "lm", 18)
        _write(picture, (picture.width - 5, middle), EDGE_LETTERS[plane][1], "rm", 18)
        _write(picture, (5, 4), caption, "la", 14)
        for number, x, y in numbers:
            _write(picture, (x, y), str(number), "lm", 12)
        return picture

    def _window(self, background: sitk.Image) -> tuple[float, float]:
        if id(background) not in self._windows:
            self._windows[id(background)] = background, *display_window(background, self.mask)
        return self._windows[id(background)][1:]


def display_window(image: sitk.Image, mask: sitk.Image) -> tuple[float, float]:
    """The values to show as black and as white, so that lesions inside `mask` neither vanish nor saturate."""
    box = crop_around(mask, (0, 0, 0))
    coarse = respaced(box, np.maximum(box.GetSpacing(), 1.5).tolist())
    values, inside = resample_array(image, coarse, extend=True), resample_array(box, coarse) > 0
    first, third, top = np.percentile(values[inside] if inside.any() else values, (25, 75, 99.8))
    low, high = (
        np.percentile(values, 1),
        min(top, third + 5 * (third - first)),
    )  # Vessels outshine all in a DCE map.
    return float(low), float(high + 0.2 * (high - low))


def side_by_side(pictures: Sequence[Image.Image]) -> Image.Image:
    return Image.fromarray(np.hstack([np.asarray(picture) for picture in pictures]))


def _write(picture: Image.Image, at: tuple[float, float], text: str, anchor: str, size: int) -> None:
    font = ImageFont.load_default(size)
    ImageDraw.Draw(picture).text(at, text, "white", font, anchor, stroke_width=2, stroke_fill="black")
