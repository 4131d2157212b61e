"""How long and how fast a network learns. This module imports no torch, so panels can use it."""

import math
from dataclasses import dataclass

from ..errors import InputError

DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int = 8
    learning_rate: float = 3e-3
    cosine_decay: bool = True
    """Warm up over 3% of the steps, then lower the rate along half a cosine."""
    max_gradient_norm: float | None = 2.0
    weight_decay: float = 0.0
    seed: int = 0
    fix_norms_from: float = 1.0
    """The share of the steps after which batch statistics stay fixed. A small batch gives poor ones."""

    def __post_init__(self) -> None:
        if min(self.steps, self.batch) < 1 or self.seed < 0:
            raise InputError(
                "Steps and batch must be at least 1, and the seed at least 0. Correct the setting."
            )

    def rate_factor(self, step: int) -> float:
        if not self.cosine_decay:
            return 1.0
        warm = min(1.0, (step + 1) / (0.03 * self.steps + 1))
        return warm * (0.01 + 0.99 * (1 + math.cos(math.pi * step / self.steps)) / 2)
