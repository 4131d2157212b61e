"""Every setting of the prostate job."""

from dataclasses import dataclass
from pathlib import Path

from mr_lesion_common.errors import InputError

MAX_SENSITIVITY = 3.0
CRITERIA = ("errors", "detection", "auc")


@dataclass(frozen=True)
class Settings:
    """How a prediction is made."""

    model: Path | None = None
    """By default, the shipped model for the channels given."""
    slice: int | None = None
    """Counts the mask's acquired slices from 0, feet to head. None is the whole PZ."""
    sensitivity: float = 0.0
    """Log-odds added to the model's operating point: higher marks more."""
    crf: bool = True
    register: bool = True

    def __post_init__(self) -> None:
        if not abs(self.sensitivity) <= MAX_SENSITIVITY:
            raise InputError(
                f"The sensitivity {self.sensitivity} is out of range. Give a number from -3 to 3."
            )


@dataclass(frozen=True)
class Recipe:
    """How a model is trained."""

    features: str = "context"
    grid: str = "rates"
    """'paper' is 50 x 17 in (ν, γ), 'classical' the feasible ν at γ = ½, and 'rates' is in (ν₊, ν₋)."""
    criterion: str = "auc"
    false_positive_rate: float | None = None
    """The training rate that the bias is moved to. None tunes the operating point for Dice."""
    benign: bool = True
    """Whether cases without cancer are trained on."""
    spacing_mm: float = 1.0


PRESETS = {"default": Recipe(), "paper": Recipe("paper", "paper", false_positive_rate=0.3, benign=False)}
