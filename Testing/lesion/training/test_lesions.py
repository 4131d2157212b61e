import numpy as np
import torch

from lesion_uda.settings import Recipe
from lesion_uda.training.lesions import train
from mr_lesion_common.network.architecture import Architecture
from mr_lesion_common.network.schedule import Schedule

CPU = torch.device("cpu")
TINY = Recipe(Architecture((4, 8, 8)), Schedule(150, 4, 2e-2), patch=48)


def test_training_lowers_the_loss(example):
    losses = []
    train(
        [example],
        TINY,
        CPU,
        progress=lambda step: losses.extend(step.losses.values()),
    )
    assert np.mean(losses[-20:]) < 0.75 * np.mean(losses[:20])
