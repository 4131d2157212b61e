from dataclasses import replace

import numpy as np

from mr_lesion_common.io.cohort import read_cohort
from prostate_localization.cli import main
from prostate_localization.evaluation import cross_validation
from prostate_localization.settings import PRESETS
from prostate_localization.training.cases import read_labelled_cases
from support import read_csv


def run(*arguments):
    return main(list(map(str, arguments)))


def test_a_held_out_patient_s_labels_do_not_reach_their_prediction(cohort):
    groups = read_labelled_cases(
        read_cohort(cohort)[:4], ["adc", "kep"], [PRESETS["paper"], PRESETS["default"]]
    )
    altered = [[replace(first, y=np.roll(first.y, 20)), *rest] for first, *rest in groups]
    one, other = cross_validation.leave_one_out(*groups), cross_validation.leave_one_out(*altered)
    for method in (cross_validation.PAPER, cross_validation.DEFAULT, "Classical CRF"):
        assert np.array_equal(one[method][0].ranking, other[method][0].ranking)
        assert np.array_equal(one[method][0].marked, other[method][0].marked)
    assert not np.array_equal(
        one[cross_validation.DEFAULT][1].ranking, other[cross_validation.DEFAULT][1].ranking
    )


def test_evaluate_reports_every_method_and_ranks_the_channels(cohort, tmp_path):
    assert run("evaluate", cohort, "-o", tmp_path / "out") == 0
    summary = {row["Method"]: row for row in read_csv(tmp_path / "out/summary.csv")}
    assert tuple(summary) == cross_validation.METHODS
    default = summary[cross_validation.DEFAULT]
    assert 0.5 < float(default["Dice low"]) <= float(default["Dice"]) <= float(default["Dice high"])
    assert {row["Channel"]: row["Cancer is"] for row in read_csv(tmp_path / "out/channels.csv")} == {
        "ADC": "dark",
        "kep": "bright",
    }
    assert (tmp_path / "out/report.html").read_text("utf-8").count("<img") == 5
