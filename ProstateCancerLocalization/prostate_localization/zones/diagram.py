"""A schematic of the PI-RADS v2.1 sectors, drawn by the same rules that name a lesion's sector."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from .sectors import LEVELS, sector_names

SIZE = 300
SCALES = {"base": 0.9, "mid": 0.94, "apex": 0.8}
PZ_COLOUR, TZ_COLOUR, MARKED = (222, 235, 250), (250, 243, 220), (255, 150, 140)

type Sector = tuple[str, str, str]
"""Side, level and name."""


def draw_sectors(marked: Mapping[Sector, Sequence[int]]) -> Image.Image:
    """Base, mid-gland and apex as a radiologist sees them, with the numbers of the lesions in each sector."""
    return Image.fromarray(np.hstack([np.asarray(_draw_level(level, marked)) for level in reversed(LEVELS)]))


def _draw_level(level: str, marked: Mapping[Sector, Sequence[int]]) -> Image.Image:
    back, left = (
        (np.indices((SIZE, SIZE)) * 2 / SIZE - 1) / SCALES[level] / np.array([0.82, 1])[:, None, None]
    )
    gland = np.hypot(left / (0.94 + 0.08 * back), back) < 1
    peripheral = (np.hypot(left / 0.66, (back + 0.2) / 0.85) > 1) & (back > -0.62)
    names = sector_names(peripheral, level == "base", left, back)
    colours, labels = np.full((SIZE, SIZE, 3), 255, np.uint8), []
    for side, half in (("right", left < 0), ("left", left >= 0)):
        for name in np.unique(names[gland]).tolist():
            area, numbers = gland & half & (names == name), marked.get((side, level, name), ())
            colours[area] = 110
            colours[ndimage.binary_erosion(area)] = (
                MARKED if numbers else PZ_COLOUR if "PZ" in name else TZ_COLOUR
            )
            y, x = ndimage.maximum_position(ndimage.distance_transform_cdt(area, "taxicab"))
            labels.append((int(x), int(y), f"{name}\n{', '.join(map(str, numbers))}".strip(), "mm"))
    picture = Image.fromarray(colours)
    for x, y, text, anchor in [
        *labels,
        (SIZE // 2, 4, level.capitalize(), "ma"),
        (6, 40, "R", "la"),
        (SIZE - 6, 40, "L", "ra"),
    ]:
        ImageDraw.Draw(picture).text(
            (x, y), text, "black", ImageFont.load_default(13), anchor, align="center"
        )
    return picture
