from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from lesion_uda.anatomy.classes import Region
from lesion_uda.preprocessing.labelled import LabelledScan
from lesion_uda.synthesis.lesions import Appearance, Lesion, draw_lesions, read_shapes, with_lesions
from lesion_uda.synthesis.mimics import with_mimics
from lesion_uda.synthesis.pool import Material, Pool
from lesion_uda.synthesis.visits import draw_visits
from mr_lesion_common.network.randomness import RandomSource


def white_block(thickness):
    shape = (60 // thickness, 60, 60)
    return LabelledScan(
        np.ones(shape, "f4"), np.full(shape, 2, "u1"), np.array([thickness, 1, 1.0]), np.zeros(shape, "f2")
    )


def ball(scan, **changes):
    return replace(Lesion(np.divide(scan.image.shape, 2), 6.0, 0.6, np.eye(3), 0.3, 1), **changes)


@pytest.mark.parametrize("thickness", [1, 3, 5])
def test_a_lesion_has_the_volume_and_brightness_asked_for_in_any_slices(thickness):
    scan = white_block(thickness)
    drawn = [with_lesions(scan, [ball(scan, seed=seed)]) for seed in range(8)]
    assert np.mean([one.label.sum(dtype=float) for one in drawn]) * thickness == pytest.approx(905, rel=0.25)
    assert np.median([one.image.max() for one in drawn]) == pytest.approx(1.7, abs=0.12)
    assert (scan.image == 1).all() and not scan.label.any()


def test_a_real_shape_is_redrawn(tmp_path):
    mask = np.zeros((30, 30, 30), "u1")
    mask[12:17, 12:17, 5:24] = 1
    sitk.WriteImage(sitk.GetImageFromArray(mask), str(tmp_path / "mask.nii"))
    [shape], scan = read_shapes([tmp_path / "mask.nii"]), white_block(1)
    [voxels] = with_lesions(scan, [ball(scan, shape=shape, radius=2.0)]).lesions
    assert (np.ptp(voxels, axis=0) + 1).tolist() == [5, 5, 19]


@pytest.mark.parametrize("seed", range(3))
def test_lesions_are_bright_and_stay_out_of_fluid(example, seed):
    ill = with_lesions(
        example, draw_lesions(example, Appearance(0.6, 60, confluent=3), np.random.default_rng(seed))
    )
    added = (ill.label > 0.5) & (example.label == 0)
    assert np.median(ill.image[added]) > 1.25 and example.image[added].min() > 0.3
    assert np.mean(example.regions[added] == Region.WHITE_AND_DEEP_GREY) > 0.6


def test_mimics_brighten_the_ventricles_surroundings_and_get_no_label(example):
    changed = [with_mimics(example, RandomSource(seed=seed)) for seed in range(4)]
    assert all((one.image >= example.image).all() and one.label is example.label for one in changed)
    assert max((one.image - example.image).max() for one in changed) > 0.3


def test_generated_visits_differ_where_they_say_so(example):
    visits = draw_visits(Material([example]), RandomSource(seed=3))
    difference = visits.scans[0].image - visits.scans[1].image
    assert (
        np.median(difference[visits.changes[0] > 0.5])
        > 0.1
        > -0.1
        > np.median(difference[visits.changes[1] > 0.5])
    )
    assert np.median(np.abs(difference[example.label > 0.5])) < 0.02


def test_a_pool_gives_the_same_at_a_step_however_it_got_there():
    walked, resumed = (Pool(lambda random: random.rng.random(), 0) for _ in range(2))
    seen = [walked.draw(RandomSource(seed=0, step=step), 40) for step in range(500)]
    assert resumed.draw(RandomSource(seed=0, step=499), 40) == seen[-1]
    assert len(np.unique(seen)) > 30


def test_workers_that_take_turns_share_no_item():
    pools = [Pool(lambda random: random.rng.random(), 0, workers=2) for _ in range(2)]
    seen = [pools[step % 2].draw(RandomSource(seed=0, step=step), 40) for step in range(200)]
    assert not set(np.ravel(seen[::2])) & set(np.ravel(seen[1::2]))
