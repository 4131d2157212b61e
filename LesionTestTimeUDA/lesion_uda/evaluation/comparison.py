"""Training from the panel: the new model is compared with the present one before it is used."""

from pathlib import Path

from mr_lesion_common.geometry import resample_array
from mr_lesion_common.io.cohort import Case, read_cohort
from mr_lesion_common.measures.comparison import Comparison, Masks, people_to_leave_out
from mr_lesion_common.progress import Progress, Step, silent

from ..pipeline import segment
from ..settings import Recipe, Settings
from ..training.cohorts import train_cohorts


def train_and_compare(
    cohort: Path,
    output: Path,
    recipe: Recipe,
    start: Path | None,
    present: Settings,
    *,
    progress: Progress = silent,
) -> Comparison:
    """Both models are compared without adaptation."""

    def masks(case: Case) -> Masks:
        progress(Step("Comparing the two models"))
        flair = case.read("flair")
        old, new = (segment(flair, Settings("none", model)).lesions for model in (present.model, output))
        truth, before, after = (
            resample_array(mask, old, nearest=True) > 0 for mask in (case.read("lesion"), old, new)
        )
        return truth, before, after

    cases = read_cohort(cohort, roles=["flair"])
    left_out = people_to_leave_out(cases, keep=1)
    train_cohorts(
        [cohort], output, recipe, start=start, device=present.device, leave_out=left_out, progress=progress
    )
    return Comparison.of(
        output, [case for case in cases if case.person in left_out and "lesion" in case.files], masks
    )
