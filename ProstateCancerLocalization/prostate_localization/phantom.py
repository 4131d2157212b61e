"""A generated prostate study, for tests and the demo. It says nothing about accuracy on patients."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from mr_lesion_common.geometry import on_grid
from mr_lesion_common.io.provenance import Provenance

LESION_CENTRE = (13.0, 14.0, 0.0)
"""In the left peripheral zone, in millimetres along the grids' axes."""

# Surroundings, transition zone, peripheral zone, cancer, and the noise.
_LOOKS = {
    "t2": (150, 260, 420, 190, 18),
    "adc": (700, 1300, 1700, 720, 60),
    "hbv": (13, 21, 17, 46, 0.9),
    "ktrans": (0.05, 0.5, 0.25, 0.9, 0.03),
}
_PIXEL_MM = {"t2": 0.6, "adc": 1.8, "hbv": 1.8, "ktrans": 1.5}


def make_phantom(
    seed: int = 0, *, lesions: Sequence[Sequence[float]] = (LESION_CENTRE,)
) -> dict[str, sitk.Image]:
    """Four oblique channels, each on its own grid, and 'pz', 'gland' and 'lesion' on that of T2."""
    rng = np.random.default_rng(seed)
    waves, phases = rng.normal(0, 0.22, (3, 24)), rng.uniform(0, 2 * np.pi, 24)
    images = {}
    for name, (*levels, noise) in _LOOKS.items():
        grid, points = _grid(_PIXEL_MM[name])
        gland = np.linalg.norm(points / (26, 22, 19), axis=-1)
        inner = np.linalg.norm((points - (0, -7, 2)) / (19, 15, 19), axis=-1)
        tumour = np.min(
            [np.linalg.norm(points - centre, axis=-1) / 6 for centre in (*lesions, (999, 0, 0))], axis=0
        )
        values = _pelvis(points, gland) if name == "t2" else np.full(gland.shape, float(levels[0]))
        # On T2 the transition zone has nodules, and a dark rim.
        nodules = 1 + 0.07 * np.cos(points @ (2.5 * waves) + phases).sum(-1)
        central = levels[1] * (nodules * (0.55 + 0.45 * _soft(inner / 0.88, 16)) if name == "t2" else 1)
        for level, inside in (
            (levels[2], _soft(gland, 20)),
            (central, _soft(np.maximum(gland, inner), 16)),
            (levels[3], _soft(tumour, 6)),
        ):
            values += (level - values) * inside
        texture = 1 + 0.015 * np.cos(points @ waves + phases).sum(-1) * (-0.3 if name == "hbv" else 1)
        images[name] = on_grid(
            np.abs(values * texture + rng.normal(0, noise, values.shape)).astype(np.float32), grid
        )
        if name == "t2":
            masks = {
                "gland": gland < 1,
                "pz": (gland < 1) & (inner > 1) & (points[..., 1] > -4),
                "lesion": tumour < 1,
            }
            images |= {role: on_grid(mask, grid) for role, mask in masks.items()}
    return {name: Provenance(f"Phantom {name}").attach(image) for name, image in images.items()}


def _pelvis(points: np.ndarray, gland: np.ndarray) -> np.ndarray:
    """The T2 around the gland: its dark capsule, then fat with muscle on both sides, the rectum and the bladder."""
    x, y, z = np.moveaxis(points, -1, 0)
    values = np.full(gland.shape, 430.0)
    for level, radius in (
        (80, np.hypot((np.abs(x) - 44) / 11, y / 36)),
        (110, np.hypot(x / 15, (y - 37) / 13)),
        (30, np.hypot(x / 10, (y - 37) / 8)),
        (100, np.sqrt((x / 32) ** 2 + ((y + 22) / 24) ** 2 + ((z - 30) / 17) ** 2)),
        (620, np.sqrt((x / 27) ** 2 + ((y + 22) / 19) ** 2 + ((z - 30) / 12) ** 2)),
        (_LOOKS["t2"][0], gland / 1.1),
    ):
        values += (level - values) * _soft(radius, 25)
    return values


def _soft(radius: np.ndarray, sharpness: float) -> np.ndarray:
    return (1 + np.tanh((1 - radius) * sharpness)) / 2


def _grid(pixel_mm: float) -> tuple[sitk.Image, np.ndarray]:
    spacing = np.array([pixel_mm, pixel_mm, 3.0])
    size = np.array([round(96 / pixel_mm)] * 2 + [17])
    axes = Rotation.from_euler("xz", (-14, 3), degrees=True).as_matrix()
    grid = sitk.Image(size.tolist(), sitk.sitkUInt8)
    grid.SetSpacing(spacing.tolist())
    grid.SetDirection(axes.ravel().tolist())
    grid.SetOrigin((axes @ (-(size - 1) / 2 * spacing)).tolist())
    return grid, (np.moveaxis(np.indices(grid.GetSize()[::-1])[::-1], 0, -1) - (size - 1) / 2) * spacing
