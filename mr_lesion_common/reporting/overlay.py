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
    to_points,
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

    def __init__(
        self, mask: sitk.Image, *, margin_mm: float = 12.0, pixels: int = 360, side_mm: float | None = None
    ) -> None:
        """`side_mm` is the size of a close-up."""
        self.mask, self.pixels, self.side_mm = mask, pixels, side_mm
        self.box = padded(crop_around(as_slices(mask), (0, 0, 1e3)), (margin_mm, margin_mm, 0))
        self.fullest = int(sitk.GetArrayViewFromImage(self.box).sum((1, 2)).argmax())
        self._windows: dict[int, tuple[sitk.Image, float, float]] = {}

    def index(self, points: np.ndarray) -> np.ndarray:
        """The slice of each LPS point."""
        return np.clip(np.rint(to_indices(points, self.box)[:, 0]).astype(int), 0, self.box.GetDepth() - 1)

    def fullest_of(self, points: np.ndarray) -> tuple[int, np.ndarray]:
        """The slice with the most of these LPS points, and their middle in it."""
        indices = self.index(points)
        index = int(np.bincount(indices).argmax())
        return index, points[indices == index].mean(0)

    def draw(
        self,
        index: int,
        background: sitk.Image,
        layers: Sequence[Layer],
        caption: str = "",
        *,
        window: tuple[float, float] | None = None,
        centre: np.ndarray | None = None,
    ) -> Image.Image:
        """The whole slice, or a close-up around the LPS point `centre`."""
        plane = plane_of(np.reshape(self.box.GetDirection(), (3, 3))[:, 2])
        extent = np.multiply(self.box.GetSize(), self.box.GetSpacing())
        step = extent[:2].max() / self.pixels
        grid = respaced(self.box[:, :, index : index + 1], (step, step, self.box.GetSpacing()[2]))
        if centre is not None and self.side_mm:
            grid = _square(grid, centre, self.side_mm / self.pixels, self.pixels)
        rows = slice(None, None, 1 if plane == "axial" else -1)  # Other planes run from feet to head.
        grey = np.interp(
            resample_array(background, grid)[0, rows], window or self._window(background), (0, 255)
        )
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


def _square(plane: sitk.Image, centre: np.ndarray, step: float, pixels: int) -> sitk.Image:
    """An empty grid in the slice `plane`, around the point nearest to `centre`."""
    grid = sitk.Image([pixels, pixels, 1], sitk.sitkUInt8)
    grid.SetSpacing((step, step, plane.GetSpacing()[2]))
    grid.SetDirection(plane.GetDirection())
    first = (
        to_indices(centre[None], plane) * (0, 1, 1)
        - np.array((0, 1, 1)) * pixels * step / 2 / plane.GetSpacing()[0]
    )
    grid.SetOrigin(to_points(first, plane)[0].tolist())
    return grid


def _write(picture: Image.Image, at: tuple[float, float], text: str, anchor: str, size: int) -> None:
    font = ImageFont.load_default(size)
    ImageDraw.Draw(picture).text(at, text, "white", font, anchor, stroke_width=2, stroke_fill="black")
