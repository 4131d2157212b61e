import numpy as np
import pytest
import SimpleITK as sitk

from lesion_uda.change.alignment import SAME_BRAIN, align
from lesion_uda.change.matching import match
from lesion_uda.preprocessing.scan import prepare
from mr_lesion_common.geometry import mask_points, on_grid, resample, respaced, smoothed
from mr_lesion_common.images import as_intensity, read_image
from mr_lesion_common.registration.warp import as_transform, smooth_warp
from support import array
from visit_support import motion, rescanned


@pytest.mark.parametrize(("seed", "degrees"), [(0, 4), (1, 14)])
def test_a_known_motion_is_recovered_both_ways_and_the_contrast_matched(visits, seed, degrees):
    rng, flair = np.random.default_rng(seed), visits[0]["flair"]
    truth = motion(flair, rng, degrees)
    old, new = prepare(flair), prepare(rescanned(flair, truth, rng))
    found = align(new, old)
    for point in mask_points(visits[0]["lesion"])[::200].tolist():
        assert (
            np.linalg.norm(np.subtract(truth.TransformPoint(found.backward.TransformPoint(point)), point))
            < 0.8
        )
        assert found.forward.TransformPoint(found.backward.TransformPoint(point)) == pytest.approx(
            point, abs=0.2
        )
    pair = match(new, old, found.forward)
    for low, high in ((0.85, 1.0), (1.03, 1.2)):
        tissue = (pair.other > low) & (pair.other < high)
        assert abs(np.median((pair.scan.image - pair.other)[tissue])) < 0.02


def test_the_warp_follows_a_slow_swelling_but_not_a_small_spot(visits):
    fixed = smoothed(visits[0]["flair"], 1) / 300
    fixed = sitk.Cast(resample(fixed, respaced(fixed, (2.5, 2.5, 3))), sitk.sitkFloat32)
    swelling = sitk.ScaleTransform(3, (1.02,) * 3)
    moving = resample(fixed, fixed, transform=swelling.GetInverse())
    found = as_transform(smooth_warp(fixed, moving))
    points = mask_points(visits[0]["brain"])[::500]
    errors = [found.TransformPoint(point) for point in points.tolist()] - 1.02 * points
    assert np.linalg.norm(errors, axis=1).mean() < 0.4 * np.linalg.norm(0.02 * points, axis=1).mean()
    spotted = array(fixed)
    spotted[28:30, 48:50, 42:44] += 0.15
    assert np.abs(array(smooth_warp(fixed, on_grid(spotted, fixed)))).max() < 0.2


def test_real_people_are_told_apart(data):
    one, again, other = (
        prepare(as_intensity(read_image(data / f"ms/tabriz/{name}/flair.nii.gz"), "FLAIR"))
        for name in ("sub-07_ses-1", "sub-07_ses-2", "sub-09")
    )
    assert align(one, other).similarity + 0.15 < SAME_BRAIN < align(one, again).similarity - 0.15
