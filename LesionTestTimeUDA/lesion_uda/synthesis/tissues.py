"""Label maps of whole heads as tissues, and how bright each tissue may be."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.geometry import as_slices, resample, respaced
from mr_lesion_common.images import read_image

from ..anatomy.classes import Region

type Range = tuple[float, float]


@dataclass(frozen=True)
class Tissue:
    labels: tuple[int, ...]
    """FreeSurfer's numbers inside the brain, and SAMSEG's outside it. A tissue with none is derived from others."""
    region: Region
    levels: tuple[Range, Range, Range]
    """Its brightness against white matter on a FLAIR, a T1 and a T2."""
    texture: float = 0.06


_GREY = (1.0, 1.45), (0.5, 0.82), (1.1, 1.6)
_WHITE = (0.9, 1.12), (0.9, 1.05), (0.9, 1.12)
_FLUID = (0.03, 0.5), (0.08, 0.4), (1.9, 3.6)


def _outside(labels: tuple[int, ...], low: float, high: float, texture: float = 0.45) -> Tissue:
    return Tissue(labels, Region.OUTSIDE, ((low, high),) * 3, texture)


TISSUES = {
    "air": _outside((0, 502), 0, 0.04),
    "white": Tissue((2, 41, 28, 60, 85), Region.WHITE_AND_DEEP_GREY, ((1, 1),) * 3),
    "cortex": Tissue((3, 42), Region.CORTEX, _GREY, 0.09),
    "inner cortex": Tissue((), Region.CORTEX, _GREY, 0.09),
    "limbic": Tissue((17, 18, 53, 54), Region.CORTEX, ((1.1, 1.6), *_GREY[1:])),
    "striatum": Tissue(
        (11, 12, 26, 50, 51, 58), Region.WHITE_AND_DEEP_GREY, ((0.95, 1.3), (0.7, 0.9), (1, 1.4))
    ),
    "thalamus": Tissue((10, 49), Region.WHITE_AND_DEEP_GREY, ((0.95, 1.2), (0.8, 0.97), (1, 1.25))),
    "pallidum": Tissue((13, 52), Region.WHITE_AND_DEEP_GREY, ((0.55, 1.05), (0.85, 1), (0.55, 1.05))),
    "lesion": Tissue((25, 57), Region.WHITE_AND_DEEP_GREY, ((1.25, 2.3), (0.4, 0.9), (1.4, 2.4)), 0.15),
    "lining": Tissue((), Region.WHITE_AND_DEEP_GREY, ((1, 1.8), (0.8, 1), (1, 1.6)), 0.25),
    "ventricle": Tissue((4, 5, 14, 15, 43, 44, 72), Region.VENTRICLES, _FLUID),
    "ventricle edge": Tissue((), Region.VENTRICLES, _FLUID),
    "choroid plexus": Tissue(
        (31, 63, 136, 137, 163, 164), Region.VENTRICLES, ((0.4, 1.6), (0.3, 0.8), (1, 2.5)), 0.3
    ),
    "cerebellar cortex": Tissue((8, 47), Region.BRAINSTEM_AND_CEREBELLUM, _GREY, 0.12),
    "cerebellar white": Tissue((7, 46), Region.BRAINSTEM_AND_CEREBELLUM, _WHITE),
    "brainstem": Tissue((16,), Region.BRAINSTEM_AND_CEREBELLUM, ((0.9, 1.25), *_WHITE[1:]), 0.1),
    "fluid": Tissue((24, 30, 62), Region.OTHER_FLUID, _FLUID, 0.3),
    "fluid on cortex": Tissue((), Region.OTHER_FLUID, _FLUID),
    "outer fluid": Tissue((), Region.OUTSIDE, _FLUID, 0.4),
    "dura": _outside((), 0.02, 0.8),
    "cord": _outside((512, 530), 0.8, 1.3, 0.1),
    "vein": _outside((514,), 0, 1),
    "eye": Tissue((506,), Region.OUTSIDE, _FLUID),
    "bone": _outside((515,), 0, 0.3),
    "marrow": _outside((516,), 0.1, 2.2),
    "mucosa": _outside((509,), 0.2, 1.8),
    "skin": _outside((511,), 0.2, 2.2),
    "fat": _outside((), 0.1, 3),
    "muscle": _outside((507, 508), 0.2, 1.3, 0.7),
}
INDEX = {name: index for index, name in enumerate(TISSUES)}
CLOSING_MM, FLUID_MARGIN_MM, FAT_MM = 10.0, 2.0, 7.0


@dataclass(frozen=True)
class Head:
    """Indices into `TISSUES` on an axial grid of 1 mm."""

    tissues: np.ndarray
    centre: np.ndarray
    """The middle of the brain, on the plane between its hemispheres."""
    left: np.ndarray
    """That plane's normal."""


def read_head(path: Path) -> Head:
    image = as_slices(read_image(path), "axial")
    labels = sitk.GetArrayFromImage(resample(image, respaced(image, (1, 1, 1)), nearest=True)).astype(
        np.int16
    )
    table = np.zeros(labels.max() + 600, np.uint8)
    for name, tissue in TISSUES.items():
        table[list(tissue.labels)] = INDEX[name]
    tissues = np.pad(table[labels], 1)

    def of(*names: str) -> np.ndarray:
        return np.isin(np.arange(len(TISSUES)), [INDEX[name] for name in names])[tissues]

    inside = [
        name for name, tissue in TISSUES.items() if tissue.region not in (Region.OUTSIDE, Region.OTHER_FLUID)
    ]
    beyond = _further_than(of(*inside), CLOSING_MM)
    derived = {
        "lining": of("white") & _beside(of("ventricle")),
        "ventricle edge": of("ventricle") & _beside(of("white", "striatum", "lesion")),
        "fluid on cortex": of("fluid") & _beside(of("cortex")),
        "inner cortex": of("cortex") & _beside(of("white")),
        "fat": of("muscle") & ~_further_than(of("skin"), FAT_MM),
    }
    outer = of("fluid") & ~derived["fluid on cortex"]
    derived["outer fluid"] = outer & ~_further_than(beyond, CLOSING_MM - FLUID_MARGIN_MM)
    derived["dura"] = derived["outer fluid"] & _beside(of("bone"))
    for name, mask in derived.items():
        tissues[mask] = INDEX[name]
    left, right = (
        np.argwhere(np.isin(labels[::3, ::3, ::3], side)) * 3 + 1 for side in ((2, 3, 8), (41, 42, 47))
    )
    normal = left.mean(0) - right.mean(0)
    return Head(tissues, (left.mean(0) + right.mean(0)) / 2, normal / np.linalg.norm(normal))


def _beside(mask: np.ndarray) -> np.ndarray:
    grown = mask.copy()
    for axis in range(3):
        grown |= np.roll(mask, 1, axis) | np.roll(mask, -1, axis)
    return grown


def _further_than(mask: np.ndarray, mm: float) -> np.ndarray:
    """Measured on every second voxel."""
    far = ndimage.distance_transform_edt(~mask[::2, ::2, ::2], 2) > mm
    return far.repeat(2, 0).repeat(2, 1).repeat(2, 2)[tuple(map(slice, mask.shape))]
