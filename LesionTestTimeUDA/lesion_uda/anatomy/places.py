"""Rough anatomy from the FLAIR alone: the ventricles, and the place of a lesion."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mr_lesion_common.geometry import array_spacing, to_points

from ..preprocessing.scan import Scan

PLACES = ("deep", "periventricular", "juxtacortical", "infratentorial")
FLUID = 0.58
VENTRICLE_DEPTH_MM = 22.0
TOUCH_MM = 3.0
CORTEX_MM = 4.0


def find_ventricles(scan: Scan) -> np.ndarray:
    """Fluid that lies deep in the brain. Sulci that reach as deep are thin, or mostly shallower."""
    spacing = array_spacing(scan.grid)
    steps = np.maximum(1, np.rint(3 / spacing)).astype(int)
    coarse = np.pad(scan.brain[tuple(slice(None, None, step) for step in steps)], 1)
    depth = ndimage.distance_transform_edt(coarse, spacing * steps)[1:-1, 1:-1, 1:-1]
    fluid = (scan.image < FLUID) & scan.brain
    voxels = np.nonzero(fluid)
    depths = depth[tuple(index // step for index, step in zip(voxels, steps, strict=True))]
    fluid[voxels] = depths > VENTRICLE_DEPTH_MM * 0.6
    labels, count = ndimage.label(ndimage.binary_opening(fluid, np.ones((1, 2, 2))))
    members = labels[voxels]
    deep = np.bincount(members, depths > VENTRICLE_DEPTH_MM + 6, count + 1) * spacing.prod()
    deep[0] = 0
    return (deep > max(100, 0.05 * deep.max()))[labels]


def lining(scan: Scan) -> np.ndarray:
    """From 0 to 1, the thin wall of the ventricles, which is bright on many scanners."""
    ventricles = find_ventricles(scan)
    sigma = 1.5 / array_spacing(scan.grid)
    near = ndimage.gaussian_filter(ventricles.astype(np.float32), sigma, truncate=3)
    return (np.clip(5 * near, 0, 1) * np.clip((scan.image - 0.5) / 0.35, 0, 1)).astype(np.float16)


def place_map(scan: Scan) -> np.ndarray:
    """The index in `PLACES` of each voxel."""
    spacing = array_spacing(scan.grid)
    ventricles = find_ventricles(scan)
    outer_fluid = ((scan.image < FLUID) | ~scan.brain) & ~ventricles
    places = np.zeros(scan.brain.shape, np.uint8)
    places[_within(outer_fluid, CORTEX_MM + 2, spacing)] = PLACES.index("juxtacortical")
    places[_within(ventricles, TOUCH_MM, spacing)] = PLACES.index("periventricular")
    voxels = np.argwhere(scan.brain)
    places[tuple(voxels[_below_tentorium(to_points(voxels, scan.grid))].T)] = PLACES.index("infratentorial")
    return places


def place_of(places: np.ndarray) -> str:
    """One lesion's place, from those of its voxels: touching the ventricle outranks nearing the cortex."""
    shares = dict(zip(PLACES, np.bincount(places, minlength=len(PLACES)) / len(places), strict=True))
    least = {"infratentorial": 0.5, "periventricular": 1e-9, "juxtacortical": 0.15}
    return next((place for place, share in least.items() if shares[place] >= share), "deep")


def _within(mask: np.ndarray, mm: float, spacing: np.ndarray) -> np.ndarray:
    """The voxels whose centres lie within `mm` of the mask's."""
    image = sitk.GetImageFromArray(mask.astype(np.uint8))
    image.SetSpacing(spacing[::-1].tolist())
    return sitk.GetArrayFromImage(sitk.SignedMaurerDistanceMap(image, False, False, True)) <= mm + 1e-3


def _below_tentorium(points: np.ndarray) -> np.ndarray:
    """A tent over the cerebellum and brainstem, in the brain's own axes and scaled to its size."""
    centred = points - points.mean(0)
    sample = centred[:: len(points) // 50_000 + 1]
    long_axis = np.linalg.eigh(np.cov(sample[:, 1:].T))[1][:, -1]
    # In standard space the brain's long axis falls towards the back, by this many degrees.
    pitch = np.clip(np.arctan(long_axis[1] / (long_axis[0] or 1e-9)) + np.radians(14), -0.5, 0.5)
    turn = np.array([[1, 0, 0], [0, np.cos(pitch), np.sin(pitch)], [0, -np.sin(pitch), np.cos(pitch)]])
    side, back, up = (centred @ turn.T * 33 / sample[:, 0].std()).T
    cerebellum = (back > 12) & (up < -12 - 0.42 * np.abs(side) - 0.4 * np.maximum(back - 38, 0))
    brainstem = (np.abs(side) < 18) & (back > -10) & (back <= 25) & (up < -20)
    return cerebellum | brainstem
