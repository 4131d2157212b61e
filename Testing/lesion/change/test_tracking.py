import numpy as np
import pytest
import SimpleITK as sitk

from lesion_uda.change.tracking import Evidence, State, carried, find_changes, identify
from lesion_uda.change.trust import smallest_trusted_change
from mr_lesion_common.geometry import on_grid, respaced, to_points

GRID = sitk.Image([60, 12, 12], sitk.sitkUInt8)


def bars(*spans):
    """Lesions of 16 voxels for each step along i."""
    values = np.zeros((12, 12, 60), "f4")
    for start, stop in spans:
        values[4:8, 4:8, start:stop] = 1
    return values


def evidence(own, other, **changes):
    fields = {
        "gain": np.maximum(own - other, 0),
        "loss": np.maximum(other - own, 0),
        "rise_there": np.full(own.shape, 0.3),
        "compared": np.ones(own.shape, bool),
    }
    return Evidence(GRID, own, other, own, min_peak=0.9, **(fields | changes))


def followed(earlier, later):
    now, was = find_changes(evidence(later, earlier)), find_changes(evidence(earlier, later))
    changes = {
        State.NEW: now.own,
        State.ENLARGED: now.grown,
        State.SHRUNK: was.grown,
        State.RESOLVED: was.own,
    }
    voxels, identity, state = identify(changes, {State.STABLE: now.shared}, GRID)
    return [(State(state[tuple(part[0])]).name, len(part) // 16) for part in voxels.values()], identity[5, 5]


def test_each_lesion_gets_one_of_five_states_with_the_new_ones_first():
    changes, identity = followed(
        bars((2, 6), (10, 13), (20, 28), (32, 36)), bars((2, 6), (10, 16), (20, 24), (40, 45))
    )
    assert changes == [("NEW", 5), ("ENLARGED", 3), ("SHRUNK", 4), ("RESOLVED", 4)]
    assert identity[[41, 10, 15, 20, 27, 33, 3]].tolist() == [1, 2, 2, 3, 3, 4, 5]


def test_two_lesions_that_merge_each_keep_their_identity():
    changes, identity = followed(bars((2, 8), (16, 19)), bars((2, 19)))
    assert changes == [("ENLARGED", 4), ("ENLARGED", 4)]
    assert identity[2:19].tolist() == [1] * 10 + [2] * 7


def test_growth_is_not_hidden_by_a_larger_loss_elsewhere_in_the_lesion():
    assert followed(bars((10, 40)), bars((7, 30)))[0] == [("ENLARGED", 3), ("SHRUNK", 10)]


def test_outlines_that_differ_are_no_change_unless_the_images_do():
    none = bars()
    found = find_changes(evidence(bars((2, 12), (20, 24)), bars((2, 6)), gain=none, loss=none))
    assert (found.own, found.grown, len(found.shared)) == ([], [], 1)


@pytest.mark.parametrize(("gain", "count"), [(0.95, 0), (0.999, 1)])
def test_a_difference_where_no_lesion_is_seen_counts_only_if_it_is_sure(gain, count):
    assert len(find_changes(evidence(bars(), bars(), gain=gain * bars((2, 6)))).own) == count


@pytest.mark.parametrize(("last", "lesion", "count"), [(5, 0.3, 0), (5, 0.95, 1), (6, 0.3, 1)])
def test_a_difference_in_the_outermost_slice_counts_only_if_a_lesion_is_seen(last, lesion, count):
    spot, compared = bars((2, 6)), np.zeros((12, 12, 60), bool)
    spot[5:], compared[:last] = 0, True
    assert len(find_changes(evidence(lesion * spot, bars(), gain=spot, compared=compared)).own) == count


def test_what_the_other_scan_s_grid_does_not_show_is_no_change():
    assert not find_changes(evidence(bars((2, 6)), bars(), rise_there=bars())).own


def test_a_lesion_that_one_scan_does_not_cover_is_never_new():
    compared = np.broadcast_to(np.arange(60) < 30, (12, 12, 60))
    found = find_changes(evidence(bars((40, 45)), bars(), gain=bars(), compared=compared))
    assert (found.own, len(found.not_compared)) == ([], 1)


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 0.5), (1, 1, 3), (6, 6, 6)])
def test_a_carried_lesion_keeps_its_place_and_volume(spacing):
    shift, target, voxels = (
        sitk.TranslationTransform(3, (7, 0.3, -1)),
        respaced(GRID, spacing),
        np.argwhere(bars((9, 15))),
    )
    moved = carried(voxels, GRID, target, shift, shift.GetInverse())
    assert len(moved) == pytest.approx(96 / np.prod(spacing), rel=0.2, abs=1)
    error = to_points(moved, target).mean(0) - to_points(voxels, GRID).mean(0) - (7, 0.3, -1)
    assert (np.abs(error) <= np.divide(spacing, 2) + 0.1).all()


def test_the_trusted_change_is_the_repeatability_of_the_stable_lesions():
    seen = evidence(bars((2, 7), (20, 24)), bars((2, 6), (19, 25)), gain=bars(), loss=bars())
    limits = smallest_trusted_change(
        seen, find_changes(seen).shared, on_grid(np.full((12, 12, 60), 2, "u1"), GRID)
    )
    assert limits["deep"] == limits["all"] == pytest.approx(1.96 * np.hypot(0.016, 0.032), abs=1e-3)
