"""Bending one man's pelvis so that his zones take the shape of another's."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.geometry import array_spacing

from ..zones.input import TZ

COUNT = 200
_HEIGHTS, _TURNS = np.linspace(-1, 1, COUNT), np.arange(COUNT) * np.pi * (3 - 5**0.5)
DIRECTIONS = np.column_stack([_HEIGHTS, *(np.sqrt(1 - _HEIGHTS**2) * [np.sin(_TURNS), np.cos(_TURNS)])])
"""Spread evenly over the sphere, in (k, j, i)."""
SHARPNESS = 30.0
MIN_RIM_MM = 2.0
FADE_MM = 60.0


@dataclass(frozen=True)
class GlandShape:
    centre: np.ndarray
    """Of the transition zone, as array indices."""
    radii: np.ndarray
    """How far the transition zone and the gland reach in each of `DIRECTIONS`, in mm, as (COUNT, 2)."""

    @classmethod
    def of(cls, zones: sitk.Image) -> "GlandShape":
        """`zones` are axial slices with 1 for the PZ and 2 for the rest of the gland."""
        labels = sitk.GetArrayViewFromImage(zones)
        centre = np.argwhere(labels == TZ).mean(0)
        rays = DIRECTIONS[:, None] * np.arange(0.5, 70)[:, None] / array_spacing(zones) + centre
        along = ndimage.map_coordinates(labels, np.moveaxis(rays, -1, 0), order=0, mode="grid-constant")
        return cls(centre, np.column_stack([(along == TZ).sum(1), (along > 0).sum(1)]).astype(float))


def bend(points: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Where points (n, 3) around a gland of `target` radii lie around one of `source` radii.

    Each moves along its ray from the centre. Target radii of 0 close the pelvis over the gland, as surgery does.
    """
    distance = np.linalg.norm(points, axis=1) + 1e-6
    weights = np.exp(SHARPNESS * ((points / distance[:, None]) @ DIRECTIONS.T.astype(np.float32) - 1))
    inner, outer, new_inner, new_outer = (
        weights @ np.hstack([source, target]).astype(np.float32)
    ).T / weights.sum(1)
    if target.any():
        inner, new_inner = (
            np.minimum(inner, outer - MIN_RIM_MM),
            np.minimum(new_inner, new_outer - MIN_RIM_MM),
        )
    core = np.minimum(distance / np.maximum(new_inner, 1e-6), 1) * inner
    rim = np.clip((distance - new_inner) / np.maximum(new_outer - new_inner, 1e-6), 0, 1) * (outer - inner)
    beyond = np.maximum(distance - new_outer, 0)
    reached = core + rim + beyond + (new_outer - outer) * (1 - np.exp(-beyond / FADE_MM))
    return points * (reached / distance)[:, None]
