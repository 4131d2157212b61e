"""Every setting of the prostate job."""

from dataclasses import dataclass
from pathlib import Path

from mr_lesion_common.errors import InputError

MAX_SENSITIVITY = 3.0
ZONES = ("pz", "tz")
"""The peripheral zone, and the rest of the gland, which is called the transition zone."""
CRITERIA = ("errors", "detection", "auc")


@dataclass(frozen=True)
class Settings:
    """How a prediction is made."""

    model: Path | tuple[Path, ...] | None = None
    """Each takes the place of the shipped model for its zone and the channels given."""
    slice: int | None = None
    """Counts the mask's acquired slices from 0, feet to head. None is all of them."""
    sensitivity: float = 0.0
    """Log-odds added to the model's operating point: higher marks more."""
    crf: bool = True
    register: bool = True
    psa: float | None = None
    """In ng/mL, for the PSA density."""

    def __post_init__(self) -> None:
        if not abs(self.sensitivity) <= MAX_SENSITIVITY:
            raise InputError(
                f"The sensitivity {self.sensitivity} is out of range. Give a number from -3 to 3."
            )
        if self.psa is not None and not 0 < self.psa < 10_000:
            raise InputError(f"The PSA {self.psa} is out of range. Give it in ng/mL, above 0.")

    @property
    def models(self) -> tuple[Path, ...]:
        return self.model if isinstance(self.model, tuple) else (self.model,) if self.model else ()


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
    crf: str = "dice"
    """Whether the CRF's weights are chosen for 'dice' or, as in the paper, for their pseudo-'likelihood'."""
    zone: str = "pz"


PRESETS = {
    "default": Recipe(),
    "paper": Recipe("paper", "paper", false_positive_rate=0.3, benign=False, crf="likelihood"),
}
