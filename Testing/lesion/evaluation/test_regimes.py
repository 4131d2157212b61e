import numpy as np
import pytest
import torch

from lesion_uda.evaluation.regimes import (
    CLASSIC,
    ONE_SHOT,
    SUPERVISED,
    TEST_TIME,
    Target,
    run_regimes,
    training_sets,
)
from lesion_uda.segmentation.model import load_model
from lesion_uda.settings import SHIPPED_MODEL, Plan
from mr_lesion_common.network.schedule import Schedule
from mr_lesion_common.progress import silent
from support import mapped

CPU = torch.device("cpu")


def test_target_labels_cannot_reach_adaptation(scan, example, head):
    def probabilities(lesion):
        targets = [Target(name, name, head["flair"], scan, lesion) for name in "ab"]
        regimes = (CLASSIC, ONE_SHOT, TEST_TIME, SUPERVISED)
        model, plan = load_model(SHIPPED_MODEL), Plan(Schedule(1, 2, 4e-4), 64)
        outcomes = run_regimes(model, targets, [example], plan, regimes, device=CPU, progress=silent)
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
