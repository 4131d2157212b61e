"""Every setting of the MS job. This module imports no torch, so panels can use it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mr_lesion_common.errors import InputError
from mr_lesion_common.network.architecture import Architecture
from mr_lesion_common.network.schedule import DEVICES, Schedule

SHIPPED_MODEL = Path(__file__).parent / "models" / "compact.safetensors"
REGIMES = ("none", "classic", "one-shot", "test-time", "supervised")


@dataclass(frozen=True)
class Decision:
    """What is tuned for one network, and kept in its file. The defaults take the network at its word."""

    min_peak_thick: float = 0.5
    min_peak_thin: float = 0.5
    """The probability that a lesion must reach somewhere. Thin scans average three planes, which agree less than a
    thick slice and its mirror do."""
    slope_unadapted: float = 1.0
    slope_adapted: float = 1.0
    """The share of the network's log-odds that holds on an unseen site, before and after adaptation."""

    def min_peak(self, *, thin: bool) -> float:
        return self.min_peak_thin if thin else self.min_peak_thick


COMPACT = Architecture((32, 64, 96, 128), inputs=3, classes=2, cell=(2, 2), upsampling="nearest")
"""It reads a slice and its two neighbours, and marks lesions and cortex."""
COMPACT_DECISION = Decision(0.9, 0.8, 0.5, 0.5)


@dataclass(frozen=True)
class Recipe:
    """How a lesion network is trained."""

    architecture: Architecture = COMPACT
    schedule: Schedule = field(default_factory=lambda: Schedule(6000, 12, 2e-3, weight_decay=0.05))
    decision: Decision = COMPACT_DECISION
    preprocessing: str = "standard"
    patch: int = 96
    augmentation: str = "simulated"
    """'simulated' scanners and lesions, or the 'paper's affine, bias field and k-space artefacts."""
    balanced_loss: bool = True
    """Add cross-entropy and each slice's own Dice to the batch's."""

    def with_schedule(self, **changes: float | None) -> "Recipe":
        return replace(self, schedule=_changed(self.schedule, changes))

    def with_widths(self, widths: tuple[int, ...]) -> "Recipe":
        """Another network, for which nothing has been tuned."""
        if widths == self.architecture.widths:
            return self
        return replace(self, architecture=replace(self.architecture, widths=widths), decision=Decision())


PAPER_SCHEDULE = Schedule(15_000, batch=20, learning_rate=1e-3, cosine_decay=False, max_gradient_norm=None)
RECIPES = {
    "compact": Recipe(),
    "paper": Recipe(
        Architecture((64, 96, 128, 256, 512), "instance", 5),
        PAPER_SCHEDULE,
        Decision(),
        preprocessing="paper",
        patch=256,
        augmentation="paper",
        balanced_loss=False,
    ),
}


@dataclass(frozen=True)
class Plan:
    """The work of one adaptation."""

    schedule: Schedule
    patch: int = 96
    fitted_source: bool = True
    """Learn from scans generated from this one, and average the answers before and after."""
    freeze_encoder: bool = True


PLANS = {
    "quick": Plan(Schedule(80, learning_rate=2e-4)),
    "thorough": Plan(Schedule(800, learning_rate=1e-4)),
    "paper": Plan(PAPER_SCHEDULE, 256, fitted_source=False, freeze_encoder=False),
}
ADAPTATIONS = ("none", *PLANS)


@dataclass(frozen=True)
class Settings:
    """How a scan is segmented."""

    adapt: str = "quick"
    model: Path | None = None
    source: Path | None = None
    """A labelled cohort, for the paper's source and adversarial terms."""
    device: str = "auto"
    seed: int = 0
    steps: int | None = None
    batch: int | None = None
    patch: int | None = None
    """These three replace the adaptation's own numbers."""

    def __post_init__(self) -> None:
        if self.adapt not in ADAPTATIONS:
            raise InputError(
                f"The adaptation '{self.adapt}' is unknown. Choose one of {', '.join(ADAPTATIONS)}."
            )
        if self.adapt == "paper" and not (self.model and self.source):
            raise InputError(
                "The paper's adaptation needs source scans and a model trained on them. Give both."
            )
        if self.device not in DEVICES:
            raise InputError(f"The device '{self.device}' is unknown. Choose one of {', '.join(DEVICES)}.")
        self._schedule(Schedule(1))
        if self.patch is not None and (self.patch % 32 or not 64 <= self.patch <= 512):
            raise InputError(
                f"The patch size {self.patch} cannot be used. Give a multiple of 32 from 64 to 512."
            )

    @property
    def plan(self) -> Plan | None:
        plan = PLANS.get(self.adapt)
        return plan and replace(plan, schedule=self._schedule(plan.schedule), patch=self.patch or plan.patch)

    def _schedule(self, preset: Schedule) -> Schedule:
        return _changed(preset, {"steps": self.steps, "batch": self.batch, "seed": self.seed})


def _changed(schedule: Schedule, changes: dict[str, Any]) -> Schedule:
    return replace(schedule, **{name: value for name, value in changes.items() if value is not None})
