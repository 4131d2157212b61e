import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from mr_lesion_common import geometry
from support import array


def oblique(seed, size=(14, 12, 9)):
    rng = np.random.default_rng(seed)
    grid = sitk.Image(size, sitk.sitkUInt8)
    grid.SetSpacing(rng.uniform(0.5, 3, 3).tolist())
    grid.SetDirection(Rotation.random(None, rng).as_matrix().ravel().tolist())
    grid.SetOrigin(
        np.negative(grid.TransformContinuousIndexToPhysicalPoint(np.divide(size, 2).tolist())).tolist()
    )
    return grid


def ramp(grid):
    points = geometry.to_points(np.argwhere(array(grid) == 0), grid)
    return geometry.on_grid((points @ (1, -2, 3)).reshape(grid.GetSize()[::-1]).astype("f4"), grid)


@pytest.mark.parametrize("seed", range(5))
def test_points_agree_with_itk(seed):
    grid = oblique(seed)
    point = geometry.to_points(np.array([[2, 3, 4]]), grid)
    assert np.allclose(point[0], grid.TransformIndexToPhysicalPoint((4, 3, 2)))
    assert np.allclose(geometry.to_indices(point, grid), [[2, 3, 4]])


@pytest.mark.parametrize("seed", range(5))
def test_a_linear_field_survives_cropping_and_resampling_between_oblique_grids(seed):
    source, target = ramp(oblique(seed, (90, 90, 90))), oblique(seed + 10, (6, 5, 4))
    cropped = geometry.crop_to(source, target)
    assert cropped.GetNumberOfPixels() < source.GetNumberOfPixels()
    assert np.allclose(geometry.resample_array(cropped, target), array(ramp(target)), atol=1e-3)


@pytest.mark.parametrize("order", ["RAS", "PIL", "SLA"])
def test_slices_run_from_feet_to_head_in_any_voxel_order(pelvis, order):
    standard = geometry.as_slices(sitk.DICOMOrient(pelvis["pz"], order))
    assert standard.GetDirection()[8] > 0
    assert np.array_equal(array(standard), array(pelvis["pz"]))


def test_a_respaced_grid_keeps_its_centre():
    grid = oblique(1)
    other = geometry.respaced(grid, (1, 1, 1))
    centres = [geometry.to_points((np.array([g.GetSize()[::-1]]) - 1) / 2, g) for g in (grid, other)]
    assert np.allclose(*centres)
