from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from lesion_uda.adaptation.adapter import Adaptation
from lesion_uda.adaptation.duration import estimate_seconds
from lesion_uda.segmentation.model import Model, load_model
from lesion_uda.settings import PLANS, RECIPES, SHIPPED_MODEL, Decision, Settings
from mr_lesion_common.errors import Cancelled
from mr_lesion_common.network.checkpoint import Checkpoint
from mr_lesion_common.network.randomness import RandomSource
from mr_lesion_common.network.torch_unet import TorchUNet
from mr_lesion_common.progress import silent

CPU = torch.device("cpu")


def paper_adaptation(model, scan, example, steps, batch, patch):
    plan = replace(
        PLANS["paper"], schedule=replace(PLANS["paper"].schedule, steps=steps, batch=batch), patch=patch
    )
    return Adaptation(model, [scan], [example.label.astype("f4")], [example], plan, CPU)


def test_the_paper_s_adaptation_resumes_with_its_discriminator(scan, example, tmp_path):
    first, resumed, unbroken = (
        paper_adaptation(load_model(SHIPPED_MODEL), scan, example, 3, 2, 64) for _ in range(3)
    )
    checkpoint = Checkpoint(tmp_path / "checkpoint", "run")
    with pytest.raises(Cancelled):
        first.run(cancel_at(2), checkpoint)
    assert resumed.run(silent, checkpoint) == unbroken.run() == 3
    assert same_weights(resumed, unbroken)


def test_the_paper_s_preset_takes_real_steps(scan, example):
    schedule, network = PLANS["paper"].schedule, TorchUNet(RECIPES["paper"].architecture).to_network()
    assert (schedule.steps, schedule.batch, PLANS["paper"].patch) == (15_000, 20, 256)
    adaptation = paper_adaptation(Model(network, "paper", Decision(), []), scan, example, 2, 1, 256)
    judge, steps = adaptation.discriminator.classifier[0].weight.clone(), []
    adaptation.run(steps.append)
    assert set(steps[-1].losses) == {"source", "consistency", "adversarial"}
    assert [group["lr"] for group in adaptation.optimizer.param_groups] == [1e-3, 1e-4]
    first = "encoder.0.0.weight"
    assert not np.array_equal(adaptation.network.to_network().weights[first], network.weights[first])
    assert not torch.equal(adaptation.discriminator.classifier[0].weight, judge)


def cancel_at(done):
    def progress(step):
        if step.done == done:
            raise Cancelled

    return progress


def same_weights(one, other):
    return all(
        torch.equal(a, b) for a, b in zip(one.state_dict().values(), other.state_dict().values(), strict=True)
    )


def test_estimates_rise_with_the_work():
    paper = Settings("paper", SHIPPED_MODEL, SHIPPED_MODEL.parent)
    times = [
        estimate_seconds(settings) for settings in (Settings("none"), Settings(), Settings("thorough"), paper)
    ]
    assert times == sorted(set(times))


def test_one_scan_as_both_domains_reaches_the_discriminator_alike(scan, example):
    adaptation, seen = paper_adaptation(load_model(SHIPPED_MODEL), scan, example, 1, 150, 64), []
    features = adaptation.network.features
    adaptation.network.features = lambda slices: (seen.append(slices.numpy()), features(slices))[1]
    with torch.no_grad():
        adaptation.losses(RandomSource(seed=0))
    source, target, _ = np.split(seen[0][:, 1], 3)
    for trait in (
        lambda x: (x > 1.45).mean((1, 2)),
        lambda x: np.abs(np.diff(x)).mean((1, 2)),
        lambda x: (x == 0).mean((1, 2)),
    ):
        assert stats.ks_2samp(trait(source), trait(target)).pvalue > 0.01
