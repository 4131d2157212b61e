import pytest
import torch

from mr_lesion_common.network.feed import Feed
from mr_lesion_common.network.randomness import RandomSource
from mr_lesion_common.network.schedule import Schedule


def draw(random):
    return [random.normal(3), torch.tensor(random.step)]


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_workers_give_a_resumed_run_what_one_process_gives():
    alone, ahead = (Feed(draw, Schedule(9), workers) for workers in (0, 2))
    for step in range(4, 9):
        random = RandomSource(seed=0, step=step)
        values, number = ahead.take(random)
        assert number == step
        assert torch.equal(values, alone.take(random)[0])
        assert not torch.equal(values, random.normal(3))
