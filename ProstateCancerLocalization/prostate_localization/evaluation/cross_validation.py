"""Nested leave-one-patient-out: the paper's methods and the default, each chosen without the held-out person."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from mr_lesion_common.errors import InputError
from mr_lesion_common.io.output import Row
from mr_lesion_common.measures.lesions import find_lesions
from mr_lesion_common.measures.metrics import auc, dice, sensitivity
from mr_lesion_common.progress import Progress, Step, silent

from ..classifier.decision import core_level, decision_field, score, without_weak_lesions
from ..classifier.model import Model
from ..settings import CRITERIA, PRESETS
from ..training.cases import Sample
from ..training.fitting import fit_classical_crf, fit_crf, fit_svm, search_grid, train, used_by

PAPER, DEFAULT = "C-SVM3 + CRF", "Default"
METHODS = (
    *(f"{family}{number}" for family in ("SVM", "C-SVM") for number in (1, 2, 3)),
    *("Classical CRF", "C-SVM1 + CRF", "C-SVM2 + CRF", PAPER, "Default without CRF", DEFAULT),
)


@dataclass(frozen=True)
class Outcome:
    """One method on one held-out case."""

    sample: Sample
    marked: np.ndarray
    ranking: np.ndarray
    """What the pixels' AUC is taken over."""
    case_score: float

    def row(self) -> Row:
        y = self.sample.y
        return {
            "Case": self.sample.name,
            "Cancer": int(self.sample.has_cancer),
            "Sensitivity": sensitivity(self.marked, y),
            "Specificity": sensitivity(~self.marked, ~y),
            "Dice": dice(self.marked, y) if self.sample.has_cancer else np.nan,
            "AUC": auc(self.ranking[y], self.ranking[~y]),
            "Findings": len(find_lesions(self.sample.pixels.spread(self.marked))),
            "Case score": self.case_score,
        }


def leave_one_out(
    plain: Sequence[Sample], context: Sequence[Sample], progress: Progress = silent
) -> dict[str, list[Outcome]]:
    """`plain` and `context` are one cohort under the paper's features and the default's."""
    outcomes: dict[str, list[Outcome]] = {method: [] for method in METHODS}
    people = list(dict.fromkeys(sample.person for sample in plain))
    papers: dict[tuple[Sample, ...], dict[str, Model]] = {}
    for index, person in enumerate(people):
        progress(Step("Leaving out each patient", index, len(people)))
        # The paper trains on cancers only, so leaving out any benign patient gives it the same models.
        others = tuple(used_by(PRESETS["paper"], [sample for sample in plain if sample.person != person]))
        if others not in papers:
            papers[others] = _paper_models(others)
        default = train([sample for sample in context if sample.person != person], PRESETS["default"])
        for method, model in (papers[others] | {"Default without CRF": default, DEFAULT: default}).items():
            held = [sample for sample in (context if model is default else plain) if sample.person == person]
            outcomes[method] += [judge(sample, model, crf="without" not in method) for sample in held]
    return outcomes


def judge(sample: Sample, model: Model, *, crf: bool = True) -> Outcome:
    log_odds = model.log_odds(sample.pixels.x)
    field = decision_field(sample.pixels, model, crf=crf)
    marked = without_weak_lesions(sample.pixels, model, field) > 0
    level = core_level(log_odds, sample.slices, model.spacing_mm**2)
    # The default shows the SVM's probability; the paper's CRFs are ranked by their marginals.
    return Outcome(
        sample, marked, field if model.features == "paper" else log_odds, score(model.calibration, level)
    )


def _paper_models(samples: Sequence[Sample]) -> dict[str, Model]:
    recipe = PRESETS["paper"]
    models = {"Classical CRF": fit_classical_crf(samples, recipe)}
    for family, grid in (("SVM", "classical"), ("C-SVM", "paper")):
        found = search_grid(samples, replace(recipe, grid=grid))
        for number, criterion in enumerate(CRITERIA, 1):
            with suppress(InputError):  # No usable point: the table says so.
                models[f"{family}{number}"] = model = fit_svm(
                    samples, replace(recipe, grid=grid, criterion=criterion), found
                )
                if family == "C-SVM":
                    models[f"{family}{number} + CRF"] = fit_crf(model, samples)
    return models
