from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from lesion_uda.adaptation.adapter import Adaptation
from lesion_uda.adaptation.duration import estimate_seconds
from lesion_uda.evaluation.regimes import (
    CLASSIC,
    ONE_SHOT,
    SUPERVISED,
    TEST_TIME,
    Target,
    run_regimes,
    training_sets,
)
from lesion_uda.preprocessing.scan import prepare
from lesion_uda.preprocessing.standard_space import correct_bias, read_template, register
from lesion_uda.segmentation.model import load_model
from lesion_uda.settings import PLANS, RECIPES, SHIPPED_MODEL, Architecture, Plan, Recipe, Settings
from lesion_uda.training.cases import labelled
from lesion_uda.training.lesions import train
from mr_lesion_common.errors import Cancelled, InputError
from mr_lesion_common.geometry import resample
from mr_lesion_common.network.torch_unet import UNet
from mr_lesion_common.network.training import Checkpoint
from mr_lesion_common.progress import silent
from support import array, mapped, overlap

CPU = torch.device("cpu")
TINY = Recipe(Architecture((4, 8, 8)), steps=6, batch=2, patch=48)


@pytest.fixture(scope="module")
def example(head):
    return labelled(prepare(head["flair"], head["brain"]), head["lesion"], "phantom")


def cancel_at(done):
    def progress(step):
        if step.done == done:
            raise Cancelled

    return progress


def same_weights(one, other):
    return all(
        torch.equal(a, b) for a, b in zip(one.state_dict().values(), other.state_dict().values(), strict=True)
    )


def test_training_lowers_the_loss(example):
    losses = []
    train(
        [example],
        replace(TINY, steps=150, batch=4, learning_rate=2e-2),
        CPU,
        progress=lambda step: losses.extend(step.losses.values()),
    )
    assert np.mean(losses[-20:]) < 0.75 * np.mean(losses[:20])


def test_resumed_training_equals_an_unbroken_run(example, tmp_path):
    checkpoint = Checkpoint(tmp_path / "checkpoint", "run")
    with pytest.raises(Cancelled):
        train([example], TINY, CPU, progress=cancel_at(3), checkpoint=checkpoint)
    steps = []
    resumed = train([example], TINY, CPU, progress=steps.append, checkpoint=checkpoint)[0]
    assert steps[0].done == 3 and same_weights(resumed, train([example], TINY, CPU)[0])
    with pytest.raises(InputError, match="other scans or settings"):
        train([example], TINY, CPU, checkpoint=replace(checkpoint, digest="another"))


def test_the_paper_s_adaptation_resumes_with_its_discriminator(example, tmp_path):
    def start():
        plan = replace(PLANS["paper"], steps=3, batch=2, patch=64)
        return Adaptation(
            load_model(SHIPPED_MODEL).network,
            [example.scan],
            [example.label.astype("f4")],
            [example],
            plan,
            0,
        )

    checkpoint, resumed, unbroken = Checkpoint(tmp_path / "checkpoint", "run"), start(), start()
    with pytest.raises(Cancelled):
        start().run(cancel_at(2), checkpoint)
    assert resumed.run(silent, checkpoint) == unbroken.run() == 3
    assert same_weights(resumed, unbroken)


def test_the_paper_s_preset_takes_real_steps(example):
    plan, network = PLANS["paper"], UNet(RECIPES["paper"].architecture)
    assert (plan.steps, plan.batch, plan.patch, plan.learning_rate) == (15_000, 20, 256, 1e-3)
    adaptation = Adaptation(
        network, [example.scan], [example.label.astype("f4")], [example], replace(plan, steps=2, batch=1), 0
    )
    judge, steps = adaptation.discriminator.classifier[0].weight.clone(), []
    adaptation.run(steps.append)
    assert set(steps[-1].losses) == {"source", "consistency", "adversarial"}
    assert [group["lr"] for group in adaptation.optimizer.param_groups] == [1e-3, 1e-4]
    assert not torch.equal(adaptation.network.encoder[0][0].weight, network.encoder[0][0].weight)
    assert not torch.equal(adaptation.discriminator.classifier[0].weight, judge)


def test_estimates_rise_with_the_work():
    paper = Settings("paper", SHIPPED_MODEL, SHIPPED_MODEL.parent)
    times = [
        estimate_seconds(settings) for settings in (Settings("none"), Settings(), Settings("thorough"), paper)
    ]
    assert times == sorted(set(times))


def test_target_labels_cannot_reach_adaptation(example, head):
    def probabilities(lesion):
        targets = [Target(name, name, head["flair"], example.scan, lesion) for name in "ab"]
        regimes = (CLASSIC, ONE_SHOT, TEST_TIME, SUPERVISED)
        network, plan = load_model(SHIPPED_MODEL).network, Plan(1, batch=2, patch=64)
        outcomes = run_regimes(
            network, targets, [example], plan, regimes, seed=0, device=CPU, progress=silent
        )
        return {regime: probability for regime, _, _, probability, _ in outcomes}

    true, false = (
        probabilities(head["lesion"]),
        probabilities(mapped(head["lesion"], lambda m: np.roll(m, 15, 1))),
    )
    assert [regime for regime in true if not np.array_equal(true[regime], false[regime])] == [SUPERVISED]


@pytest.mark.parametrize("people", ["ab", "abc", "aabcd", "abcdefgghi"])
def test_regimes_split_by_person(people):
    targets = [Target(str(index), person, None, None, None) for index, person in enumerate(people)]
    for regime in (CLASSIC, ONE_SHOT, TEST_TIME, SUPERVISED):
        sets = training_sets(targets, regime)
        assert sum(map(len, sets.values())) == len(targets)
        for used, tested in sets.items():
            persons = {target.person for target in used}
            assert used and all(
                (target.person in persons) == (regime in (ONE_SHOT, TEST_TIME)) for target in tested
            )
            assert regime != TEST_TIME or len(persons) == min(3, len(set(people)))


def test_n4_flattens_a_known_bias(head):
    flair = mapped(head["flair"], lambda v: (v * np.linspace(0.7, 1.3, 160)).astype("f4"))
    values, brain = array(correct_bias(flair, head["brain"])), array(head["brain"]) > 0
    left, right = (np.median(values[..., part][brain[..., part]]) for part in (np.s_[:55], np.s_[105:]))
    assert left / right == pytest.approx(1, abs=0.06)


def test_registration_to_mni_recovers_a_known_transform():
    template = read_template()
    known = sitk.Similarity3DTransform(1.06, (1, 0.2, 0.3), 0.15, (6, -9, 5))
    found = register(template, resample(template, template, transform=known.GetInverse()))
    for point in ((0, 0, 0), (40, 30, 20), (-40, -30, 30)):
        assert np.linalg.norm(np.subtract(found.TransformPoint(point), known.TransformPoint(point))) < 2


def test_the_paper_s_preprocessing_maps_results_back(head):
    scan = prepare(head["flair"], head["brain"], preprocessing="paper")
    assert scan.grid.GetSpacing() == (1, 1, 1)
    assert overlap(scan.restore(scan.take(head["lesion"]), head["flair"]) > 0.5, head["lesion"]) > 0.9
