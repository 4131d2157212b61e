"""Every setting of the MS job. This module imports no torch, so panels can use it."""

from dataclasses import dataclass, field
from pathlib import Path

from mr_lesion_common.errors import InputError

SHIPPED_MODEL = Path(__file__).parent / "models" / "compact.safetensors"
DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Architecture:
    widths: tuple[int, ...] = (8, 24, 32, 48, 64)
    norm: str = "batch"
    first_kernel: int = 3
    outputs: int = 1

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
