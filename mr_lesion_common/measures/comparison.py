"""A newly trained model against the one in use, on people whom the new one never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..io.cohort import Case
from .metrics import dice, lesions_hit

EVERY = 4

type Masks = tuple[np.ndarray, np.ndarray, np.ndarray]
"""One case's reference, and what the old and the new model marked."""


@dataclass(frozen=True)
class Comparison:
    model: Path
    figures: np.ndarray
    """Dice and the share of lesions found, as (cases, old and new, 2)."""

    @classmethod
    def of(cls, model: Path, cases: Sequence[Case], masks: Callable[[Case], Masks]) -> "Comparison":
        figures = [
            [(dice(marked, truth), lesions_hit(truth, marked)) for marked in both]
            for truth, *both in map(masks, cases)
        ]
        return cls(model, np.reshape(figures, (-1, 2, 2)))

    def summary(self) -> str:
        scored = self.figures[np.isfinite(self.figures).all((1, 2))]
        if not len(scored):
            return "The new model is trained, but no case with a lesion could be left out to compare it on."
        (old_dice, old_found), (new_dice, new_found) = scored.mean(0)
        return (
            f"On {len(scored)} left-out case{'s' * (len(scored) > 1)}: Dice {old_dice:.2f} with the present model and "
            f"{new_dice:.2f} with the new one; lesions found {old_found:.0%} and {new_found:.0%}."
        )


def people_to_leave_out(cases: Sequence[Case], *, keep: int) -> set[str]:
    """Every fourth person with a lesion, as long as `keep` of them remain to train on."""
    ill = list(
        dict.fromkeys(
            case.person
            for case in cases
            if "lesion" in case.files and sitk.GetArrayFromImage(case.read("lesion")).any()
        )
    )
    return set(ill[::-EVERY][: max(len(ill) - keep, 0)])
