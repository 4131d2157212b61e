"""Lesions as lists of voxels, and their size and position."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import ConvexHull, distance

from ..geometry import bounding_box, swap_lps_ras, to_points
from ..io.output import Row

SIZE_COLUMNS = ("Volume (mL)", "Longest diameter (mm)")
CENTRE_COLUMNS = ("R (mm)", "A (mm)", "S (mm)")
NEIGHBOURS = ndimage.generate_binary_structure(3, 2)


def number_parts(mask: np.ndarray) -> np.ndarray:
    """0, or the number of the 18-connected part. Every lesion in the project is connected so."""
    return ndimage.label(mask, NEIGHBOURS)[0]


def find_lesions(mask: np.ndarray) -> list[np.ndarray]:
    """The array indices (n, 3) of each 18-connected part of a mask."""
    if not mask.any():
        return []
    box = bounding_box(mask)
    corner = [part.start for part in box]
    return [voxels + corner for voxels in label_voxels(number_parts(mask[box])).values()]


def label_voxels(labels: np.ndarray) -> dict[int, np.ndarray]:
    """The array indices (n, 3) of each value but 0."""
    found = ndimage.value_indices(labels, ignore_value=0)
    return {int(value): np.transpose(indices) for value, indices in found.items()}


def paint(lesions: dict[int, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """An array of 0, or the lesion's number."""
    labels = np.zeros(shape, np.uint16 if max(lesions, default=0) < 2**16 else np.uint32)
    for number, voxels in lesions.items():
        labels[tuple(voxels.T)] = number
    return labels


def voxel_ml(grid: sitk.Image) -> float:
    return float(np.prod(grid.GetSpacing())) / 1000


def longest_diameter(points: np.ndarray, grid: sitk.Image) -> float:
    """Between the two farthest voxel centres, plus one pixel."""
    corners = points[ConvexHull(points, qhull_options="QJ").vertices] if len(points) > 300 else points
    return float(distance.pdist(corners).max(initial=0) + min(grid.GetSpacing()))


def measure(voxels: np.ndarray, grid: sitk.Image) -> Row:
    """Volume, diameter and RAS centre."""
    points = to_points(voxels, grid)
    values = [len(voxels) * voxel_ml(grid), longest_diameter(points, grid), *swap_lps_ras(points.mean(0))]
    return dict(zip(SIZE_COLUMNS + CENTRE_COLUMNS, map(float, values), strict=True))
