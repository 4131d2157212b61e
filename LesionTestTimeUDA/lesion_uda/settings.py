"""Every setting of the MS job. This module imports no torch, so panels can use it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mr_lesion_common.errors import InputError

SHIPPED_MODEL = Path(__file__).parent / "models" / "compact.safetensors"
REGIMES = ("none", "classic", "one-shot", "test-time", "supervised")
DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Architecture:
    widths: tuple[int, ...] = (16, 32, 48, 64, 96)
    norm: str = "batch"
    first_kernel: int = 3

    def __post_init__(self) -> None:
        if not (2 <= len(self.widths) <= 6 and all(1 <= width <= 1024 for width in self.widths)):
            raise InputError(f"The widths {self.widths} cannot be used. Give 2 to 6 numbers from 1 to 1024.")


@dataclass(frozen=True)
class Recipe:
    """How a lesion network is trained."""

    architecture: Architecture = field(default_factory=Architecture)
    preprocessing: str = "standard"
    steps: int = 6000
    batch: int = 8
    patch: int = 112
    learning_rate: float = 3e-3
    simulate: bool = True
    """Simulate scanners and lesions, add cross-entropy and decay the rate; off is the paper's way."""
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.steps, self.batch) < 1 or self.seed < 0:
            raise InputError(
                "Steps and batch must be at least 1, and the seed at least 0. Correct the setting."
            )


RECIPES = {
    "compact": Recipe(),
    "paper": Recipe(
        Architecture((64, 96, 128, 256, 512), "instance", 5),
        preprocessing="paper",
        steps=15_000,
        batch=20,
        patch=256,
        learning_rate=1e-3,
        simulate=False,
    ),
}


@dataclass(frozen=True)
class Plan:
    """The work of one adaptation."""

    steps: int
    batch: int = 8
    patch: int = 96
    learning_rate: float = 4e-4
    self_taught: bool = True
    """Learn from the scan's own confident labels and pasted lesions, with the encoder held; off is the paper's way."""


PLANS = {
    "quick": Plan(100),
    "thorough": Plan(1000, learning_rate=2e-4),
    "paper": Plan(15_000, batch=20, patch=256, learning_rate=1e-3, self_taught=False),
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
        if self.seed < 0 or any(value < 1 for value in self._changes.values()):
            raise InputError(
                "Steps and batch must be at least 1, and the seed at least 0. Correct the setting."
            )
        if self.patch is not None and (self.patch % 32 or not 64 <= self.patch <= 512):
            raise InputError(
                f"The patch size {self.patch} cannot be used. Give a multiple of 32 from 64 to 512."
            )

    @property
    def plan(self) -> Plan | None:
        return replace(PLANS[self.adapt], **self._changes) if self.adapt in PLANS else None

    @property
    def _changes(self) -> dict[str, Any]:
        return {
            name: value for name in ("steps", "batch", "patch") if (value := getattr(self, name)) is not None
        }
