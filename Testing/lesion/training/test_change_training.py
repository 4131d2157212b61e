import numpy as np

from lesion_uda.change.model import SHIPPED_CHANGE
from lesion_uda.synthesis.pool import Material, Pool
from lesion_uda.synthesis.visits import draw_visits
from lesion_uda.training.change import cut_pairs, draw_pair_batch, main
from mr_lesion_common.network.model_file import load_network
from mr_lesion_common.network.randomness import RandomSource


def test_a_pair_s_label_lies_where_its_first_scan_is_the_brighter(example):
    visits = draw_visits(Material([example]), RandomSource(seed=0))
    (patches,) = cut_pairs(Pool(lambda _: visits, 0), 24, RandomSource(seed=1))
    images, change, lesion = (part.numpy() for part in draw_pair_batch(patches, RandomSource(seed=2)))
    difference = images[:, 1:2] - images[:, 4:5]
    assert np.median(difference[change > 0.5]) > 0.1 > abs(np.median(difference[images[:, 1:2] > 0.8]))
    assert (lesion >= change - 1e-3).all()


def test_the_change_network_trains(head_cohort, tmp_path):
    assert main(["train", str(head_cohort / "sub-1"), "--steps", "2", "-o", str(tmp_path / "model")]) == 0
    assert (
        load_network(tmp_path / "model").network.architecture
        == load_network(SHIPPED_CHANGE).network.architecture
    )
