import numpy as np
import pytest
import SimpleITK as sitk
from lesion_metrics import metrics as oracle
from scipy import ndimage
from scipy.spatial import distance
from sklearn.metrics import roc_auc_score

from mr_lesion_common.geometry import to_points
from mr_lesion_common.measures import metrics, statistics
from mr_lesion_common.measures.lesions import find_lesions, measure
from mr_lesion_common.progress import Step, TimeLeft


def blobs(seed):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(24, 40, 40))
    return [
        ndimage.gaussian_filter(shared + 0.7 * rng.normal(size=shared.shape), 1.5) > 0.2 for _ in range(2)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_metrics_agree_with_lesion_metrics(seed):
    # The oracle joins corners too, so the masks are built of cubes on a lattice that never meet at one.
    lattice = np.kron(np.ones((6, 10, 10), bool), np.pad(np.ones((3, 3, 3), bool), (0, 1)))
    predicted, reference = (
        ndimage.binary_opening(ndimage.binary_dilation(mask, iterations=2) & lattice, np.ones((2, 2, 2)))
        for mask in blobs(seed)
    )
    own = metrics.lesion_metrics(predicted, reference, (1, 1, 1))
    pairs = {
        "Dice": oracle.dice,
        "PPV": oracle.ppv,
        "Sensitivity": oracle.tpr,
        "Volume difference": oracle.avd,
        "LTPR": oracle.ltpr,
        "LFPR": oracle.lfdr,
    }
    for name, function in pairs.items():
        assert own[name] == pytest.approx(function(predicted, reference)), name


def test_distances_agree_with_brute_force():
    masks, spacing = blobs(0), np.array([3, 1, 0.5])
    between = distance.cdist(*(np.argwhere(mask ^ ndimage.binary_erosion(mask)) * spacing for mask in masks))
    nearest = np.concatenate([between.min(0), between.min(1)])
    own = metrics.lesion_metrics(*masks, spacing)
    assert (own["Hausdorff (mm)"], own["Mean distance (mm)"]) == pytest.approx(
        (nearest.max(), nearest.mean())
    )


def test_auc_agrees_with_scikit_learn_under_ties():
    rng = np.random.default_rng(0)
    y = rng.random(500) < 0.2
    scores = np.rint(rng.normal(y, 1))
    assert metrics.auc(scores[y], scores[~y]) == pytest.approx(roc_auc_score(y, scores))


def test_voxels_sharing_an_edge_are_one_lesion_and_sharing_a_corner_two():
    mask = np.zeros((5, 5, 5), bool)
    mask[1, 1, 1] = mask[1, 2, 2] = mask[2, 3, 3] = True
    assert sorted(map(len, find_lesions(mask))) == [1, 2]


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 400), (1, 30, 20), (6, 12, 9)])
def test_a_box_is_measured_in_millimetres_and_ras(shape):
    grid = sitk.Image(500, 50, 50, sitk.sitkUInt8)
    grid.SetSpacing((0.5, 0.5, 3))
    voxels = np.argwhere(np.ones(shape)) + 2
    row, points = measure(voxels, grid), to_points(voxels, grid)
    assert row["Volume (mL)"] == pytest.approx(np.prod(shape) * 0.75e-3)
    assert row["Longest diameter (mm)"] == pytest.approx(np.linalg.norm(np.ptp(points, axis=0)) + 0.5)
    assert (row["R (mm)"], row["S (mm)"]) == pytest.approx((-points[:, 0].mean(), points[:, 2].mean()))


def test_the_rank_counts_significant_wins_and_averages_ties():
    base = np.random.default_rng(0).normal(size=(12, 2))
    scores = {"best": base + np.array([1, 0]), "same": base, "twin": base.copy()}
    assert statistics.significance_rank(scores) == {"best": 1.5, "same": 2.25, "twin": 2.25}


def test_a_bootstrap_interval_is_near_the_normal_one():
    values = np.random.default_rng(0).normal(size=400)
    row = statistics.bootstrap_interval("x", [*values, np.nan])
    assert row["x high"] - row["x low"] == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_time_left_follows_the_pace():
    left = TimeLeft()
    assert left(Step("a", 0, 100), now=0) == ""
    assert left(Step("a", 10, 100), now=5) == "about 45 s left"
