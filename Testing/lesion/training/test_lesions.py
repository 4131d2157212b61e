import shutil

import numpy as np
import torch

from lesion_uda.cli import main
from lesion_uda.segmentation.model import load_model
from lesion_uda.settings import Recipe
from lesion_uda.synthesis.pool import Material
from lesion_uda.training.lesions import train
from mr_lesion_common.network.architecture import Architecture
from mr_lesion_common.network.schedule import Schedule

CPU = torch.device("cpu")
TINY = Recipe(Architecture((4, 8, 8)), Schedule(150, 4, 2e-2), patch=48)


def test_training_lowers_the_loss(example):
    losses = []
    train(
        Material([example]),
        TINY,
        CPU,
        progress=lambda step: losses.extend(step.losses.values()),
    )
    assert np.mean(losses[-20:]) < 0.75 * np.mean(losses[:20])


def test_a_network_trains_on_generated_heads_alone(data, tmp_path, refused):
    for folder, name in (("head-labels", "head-01"), ("lesion-shapes", "sub-01")):
        (tmp_path / folder).mkdir()
        shutil.copy(data / f"ms/{folder}/{name}.nii.gz", tmp_path / folder)
    options = ["--heads", tmp_path / "head-labels", "--shapes", tmp_path / "lesion-shapes", "--steps", 2]
    assert main(["train", *map(str, options), "-o", str(tmp_path / "model")]) == 0
    [record] = load_model(tmp_path / "model").training
    assert (record["scans"], record["heads"]) == (0, 1) and record["shapes"] > 10
    assert "nothing to train on" in refused(main, "train")
