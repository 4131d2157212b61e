"""Second visits made from a scan, by means that share no code with the generator that the networks learned from."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from mr_lesion_common.geometry import array_spacing, on_grid, respaced, to_indices, to_points
from support import array


def motion(flair, rng, degrees=5):
    """A rigid motion of the head, from points of the new scan to those of the old."""
    centre = flair.TransformContinuousIndexToPhysicalPoint(np.divide(flair.GetSize(), 2).tolist())
    turn = Rotation.from_rotvec(rng.uniform(-degrees, degrees, 3), degrees=True).as_matrix()
    return sitk.AffineTransform(turn.ravel().tolist(), rng.uniform(-5, 5, 3).tolist(), centre)


def rescanned(flair, transform, rng):
    """Moved, on another grid, and with other contrast, shading and noise."""
    flair = sitk.Cast(flair, sitk.sitkFloat32)
    grid = respaced(flair, np.multiply(flair.GetSpacing(), rng.uniform(0.9, 1.2)).tolist())
    grid = sitk.ConstantPad(grid, [0, 0, 2], [0, 0, 2])
    values = np.maximum(array(sitk.Resample(flair, grid, transform, sitk.sitkLinear)), 0)
    level = np.median(values[values > values.mean()])
    shading = sum(
        np.meshgrid(
            *(np.linspace(-1, 1, n) * rng.uniform(-0.12, 0.12) for n in values.shape),
            indexing="ij",
            sparse=True,
        )
    )
    values = (values / level) ** rng.uniform(0.8, 1.25) * np.exp(shading)
    noise = rng.normal(0, rng.uniform(0.02, 0.05), values.shape) * (values > 0)
    return on_grid((500 * np.abs(values + noise)).astype("f4"), grid)


def with_balls(flair, points, volumes_mm3, rise):
    """Round lesions at LPS points, `rise` times as bright as the tissue, each voxel by the share that they fill."""
    values, spacing = array(flair).astype("f4"), array_spacing(flair)
    fine = np.ceil(spacing / 0.4).astype(int)
    for centre, mm3 in zip(to_indices(np.array(points, float), flair), volumes_mm3, strict=True):
        radius = (mm3 * 3 / 4 / np.pi) ** (1 / 3)
        low = np.maximum(np.floor(centre - (radius + 2) / spacing), 0).astype(int)
        box = tuple(map(slice, low, np.ceil(centre + (radius + 2) / spacing).astype(int) + 1))
        shape = values[box].shape
        mm = [
            ((np.arange(n * f) + 0.5) / f - 0.5 + a - c) * s
            for n, f, a, c, s in zip(shape, fine, low, centre, spacing, strict=True)
        ]
        inside = sum(x**2 for x in np.ix_(*mm)) < radius**2
        share = inside.reshape(np.column_stack([shape, fine]).ravel()).mean((1, 3, 5))
        values[box] += (rise - 1) * np.median(values[box]) * ndimage.gaussian_filter(share, 0.5 / spacing)
    return on_grid(values, flair)


def white_matter_points(result, rng, count):
    """LPS points in the normal white matter of a segmented scan, at least 15 mm apart."""
    normal = (array(result.maps["anatomy"]) == 2) & (array(result.probability) < 0.01)
    reach = np.rint(3 / array_spacing(result.probability)).astype(int)
    points = []
    for point in rng.permutation(
        to_points(np.argwhere(ndimage.minimum_filter(normal, 2 * reach + 1))[::20], result.probability)
    ):
        if len(points) < count and all(np.linalg.norm(point - other) > 15 for other in points):
            points.append(point + rng.uniform(-0.5, 0.5, 3))
    return points
