"""Training from the panel: the new model is compared with the present one before it is used."""

from pathlib import Path

from mr_lesion_common.errors import InputError
from mr_lesion_common.io.cohort import Case, read_cohort
from mr_lesion_common.measures.comparison import Comparison, Masks, people_to_leave_out
from mr_lesion_common.progress import Progress, Step, silent

from ..classifier.decision import Classifier
from ..classifier.features import WorkingGrid
from ..classifier.model import choose_models
from ..settings import Recipe
from ..training.cases import read_labelled_study
from ..training.fitting import train_cohort


def train_and_compare(
    cohort: Path, output: Path, recipe: Recipe, present: Path | None, *, progress: Progress = silent
) -> Comparison:
    """`present` is the user's model for the recipe's zone, or None for the shipped one."""

    def masks(case: Case) -> Masks:
        progress(Step("Comparing the two models"))
        study, lesion = read_labelled_study(case, new.channels, zone)
        working, marked = WorkingGrid(study, new.spacing_mm), []
        for model in (old, new):
            pixels = working.for_model(model)
            marked.append(pixels.spread(Classifier({zone: model}, {zone: pixels}).decide() > 0))
        return pixels.spread(pixels.take(lesion)), marked[0], marked[1]

    cases, zone = read_cohort(cohort, roles=["lesion"]), recipe.zone
    left_out = people_to_leave_out(cases, keep=2)
    new = train_cohort(cohort, output, recipe, leave_out=left_out, progress=progress)
    try:
        old = choose_models(new.channels, [zone], [present] if present else [])[zone]
    except InputError:  # Nothing in use takes these channels.
        left_out = set()
    return Comparison.of(output, [case for case in cases if case.person in left_out], masks)
