"""A generated head FLAIR, for tests and the demo. It says nothing about accuracy on patients."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.geometry import on_grid
from mr_lesion_common.io.provenance import Provenance

LESIONS = ((27, -14, 12, 5.5), (-26, 20, 12, 6.0), (-28, -22, 18, 4.5), (22, 30, 24, 4.5), (-20, 2, 30, 5.0))
"""Centres in LPS, and radii, in mm."""
LATER_LESIONS = (
    (27, -14, 12, 5.5),
    (-26, 20, 12, 8.5),
    (-28, -22, 18, 4.5),
    (-20, 2, 30, 5.0),
    (24, 6, 21, 4.5),
)
"""At a second visit: one has enlarged, one has resolved, and one is new."""
FLAIR = (1.0, 1.12, 0.15)
"""The brightness of white matter, cortex and fluid."""


def make_visits() -> tuple[dict[str, sitk.Image], dict[str, sitk.Image]]:
    """One head twice, each as `make_phantom` gives it: the second time with other slices, contrast and noise."""
    later = make_phantom(spacing=(0.9, 0.9, 1.65), lesions=LATER_LESIONS, contrast=(1.0, 1.16, 0.2))
    return _in_thick_slices(make_phantom(spacing=(1, 1, 1.5))), _in_thick_slices(later)


def _in_thick_slices(images: dict[str, sitk.Image]) -> dict[str, sitk.Image]:
    return {
        name: Provenance.of(image).attach(sitk.BinShrink(image, (1, 1, 2))) for name, image in images.items()
    }


def make_phantom(
    seed: int = 0,
    *,
    spacing: Sequence[float] = (1.0, 1.0, 6.0),
    lesions: Sequence[Sequence[float]] = LESIONS,
    contrast: Sequence[float] = FLAIR,
) -> dict[str, sitk.Image]:
    """'flair' with skull and scalp, and the true 'lesion' and 'brain'."""
    rng = np.random.default_rng(seed)
    size = np.rint(np.divide((160, 192, 138), spacing)).astype(int)
    z, y, x = np.meshgrid(
        *[
            (np.arange(n, dtype="f4") - (n - 1) / 2) * float(step)
            for n, step in zip(size, spacing, strict=True)
        ][::-1],
        indexing="ij",
        sparse=True,
    )

    def inside(distance: np.ndarray) -> np.ndarray:
        return np.clip(0.5 - distance / 1.6, 0, 1)

    outside = (np.sqrt((x / 64) ** 2 + (y / 80) ** 2 + (z / 54) ** 2) - 1) * 66
    waves = rng.normal(size=(14, 3))
    waves = (waves * 0.19 / np.linalg.norm(waves, axis=1, keepdims=True)).astype("f4")
    folds = sum(np.cos(a * x + b * y + c * z + rng.uniform(0, 6.28)) for a, b, c in waves)
    # Sulci run along the zero set of a random wave field, and fade with depth.
    sulcus = np.minimum(
        np.abs(folds) * 2.6, np.abs(x) + np.maximum(14 - z, 0) * (np.abs(y) < 42)
    ) + np.maximum(-outside - 13, 0)
    surface = np.minimum(sulcus - 0.8, -outside)
    ventricle = (
        np.sqrt(((np.abs(x) - 8 - y**2 / 220) / 6) ** 2 + (y / 32) ** 2 + ((z - 6) / 11) ** 2) - 1
    ) * 6
    lesion = np.min(
        [
            np.sqrt((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) - r
            for a, b, c, r in (*lesions, (999, 0, 0, 1))
        ],
        axis=0,
    )
    white, cortex, fluid = contrast
    values = np.full(outside.shape, white, np.float32)
    for level, share in (
        (cortex, inside(surface - 3)),
        (fluid, inside(np.minimum(surface, ventricle))),
        (1.7, inside(lesion)),
        (0.08, inside(2 - outside)),
        (1.6, inside(np.abs(outside - 10) - 2.5)),
    ):
        values += (level - values) * share
    values = ndimage.gaussian_filter(values * (1 + y / 900), (0, 0.5, 0.5))
    grid = sitk.Image(size.tolist(), sitk.sitkUInt8)
    grid.SetSpacing([float(step) for step in spacing])
    grid.SetOrigin((-(size - 1) / 2 * spacing).tolist())
    arrays = {
        "flair": (300 * np.abs(values + rng.normal(0, 0.025, values.shape))).astype("f4"),
        "lesion": lesion < 0,
        "brain": outside < 1,
    }
    return {
        name: Provenance(f"Phantom {name}").attach(on_grid(array, grid)) for name, array in arrays.items()
    }
