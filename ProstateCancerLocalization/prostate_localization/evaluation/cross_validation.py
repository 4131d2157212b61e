"""Nested leave-one-patient-out: the paper's methods and the default, each chosen without the held-out person."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from mr_lesion_common.errors import InputError
from mr_lesion_common.io.output import Row
from mr_lesion_common.measures.lesions import find_lesions
from mr_lesion_common.measures.metrics import auc, dice, sensitivity
from mr_lesion_common.progress import Progress, Step, silent

from ..classifier.decision import core_level
from ..classifier.model import Model
from ..settings import CRITERIA, PRESETS, Recipe
from ..training.cases import LabelledCase
from ..training.fitting import fit_classical_crf, fit_crf, fit_svm, search_grid, train, used_by

PAPER, DEFAULT = "C-SVM3 + CRF", "Default"
METHODS = (
    *(f"{family}{number}" for family in ("SVM", "C-SVM") for number in (1, 2, 3)),
    *("Classical CRF", "C-SVM1 + CRF", "C-SVM2 + CRF", PAPER, "Default without CRF", DEFAULT),
)


@dataclass(frozen=True)
class Outcome:
    """One method on one held-out case."""

    case: LabelledCase
    marked: np.ndarray
    ranking: np.ndarray
    """What the pixels' AUC is taken over."""
    case_score: float

    def row(self) -> Row:
        y = self.case.y
        return {
            "Case": self.case.name,
            "Cancer": int(self.case.has_cancer),
            "Sensitivity": sensitivity(self.marked, y),
            "Specificity": sensitivity(~self.marked, ~y),
            "Dice": dice(self.marked, y) if self.case.has_cancer else np.nan,
            "AUC": auc(self.ranking[y], self.ranking[~y]),
            "Findings": len(find_lesions(self.case.pixels.spread(self.marked))),
            "Case score": self.case_score,
        }


def leave_one_out(
    plain: Sequence[LabelledCase],
    context: Sequence[LabelledCase],
    progress: Progress = silent,
    zone: str = "pz",
) -> dict[str, list[Outcome]]:
    """`plain` and `context` are one cohort under the paper's features and the default's."""
    outcomes: dict[str, list[Outcome]] = {method: [] for method in METHODS}
    paper, recipe = (replace(PRESETS[name], zone=zone) for name in ("paper", "default"))
    people = list(dict.fromkeys(case.person for case in plain))
    papers: dict[tuple[LabelledCase, ...], dict[str, Model]] = {}
    for index, person in enumerate(people):
        progress(Step("Leaving out each patient", index, len(people)))
        # The paper trains on cancers only, so leaving out any benign patient gives it the same models.
        others = tuple(used_by(paper, [case for case in plain if case.person != person]))
        if others not in papers:
            papers[others] = _paper_models(others, paper)
        default = train([case for case in context if case.person != person], recipe)
        for method, model in (papers[others] | {"Default without CRF": default, DEFAULT: default}).items():
            held = [case for case in (context if model is default else plain) if case.person == person]
            outcomes[method] += [judge(case, model, crf="without" not in method) for case in held]
    return outcomes


def judge(case: LabelledCase, model: Model, *, crf: bool = True) -> Outcome:
    classifier = case.classifier(model)
    level = core_level(classifier.log_odds, case.slices, model.spacing_mm**2)
    # The default shows the SVM's probability; the paper's CRFs are ranked by their marginals.
    ranking = classifier.field(crf=crf) if model.features == "paper" else classifier.log_odds
    return Outcome(case, classifier.decide(crf=crf) > 0, ranking, float(expit(level)))


def _paper_models(cases: Sequence[LabelledCase], recipe: Recipe) -> dict[str, Model]:
    models = {"Classical CRF": fit_classical_crf(cases, recipe)}
    for family, grid in (("SVM", "classical"), ("C-SVM", "paper")):
        found = search_grid(cases, replace(recipe, grid=grid))
        for number, criterion in enumerate(CRITERIA, 1):
            with suppress(InputError):  # No usable point: the table says so.
                models[f"{family}{number}"] = model = fit_svm(
                    cases, replace(recipe, grid=grid, criterion=criterion), found
                )
                if family == "C-SVM":
                    models[f"{family}{number} + CRF"] = fit_crf(model, cases)
    return models
