"""How long an adaptation will take on this computer's CPU. This module imports no torch."""

import json
import timeit
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..settings import Architecture, Settings

START_SECONDS = 4.0
EFFICIENCY = 0.9
"""Of a large matrix product's speed, the share that a training step reaches."""


def estimate_seconds(settings: Settings) -> float:
    plan = settings.plan
    if plan is None:
        return START_SECONDS
    slices = plan.batch * (1 if plan.self_taught else 3) * (2 if plan.self_taught and settings.source else 1)
    passes = 2.3 if plan.self_taught else 3.0  # Backward costs twice forward, where it runs.
    work = plan.steps * slices * plan.patch**2 * passes * _products_per_pixel(_widths(settings.model))
    return 1.5 * START_SECONDS + work / (EFFICIENCY * _products_per_second())


def _products_per_pixel(widths: tuple[int, ...]) -> float:
    encoder = [(inputs + width) * width for inputs, width in zip((1, *widths), widths, strict=False)]
    decoder = [(2 * width + deeper) * width for width, deeper in pairwise(widths)]
    return 9 * sum(cost / 4**depth for side in (encoder, decoder) for depth, cost in enumerate(side))


def _widths(model: Path | None) -> tuple[int, ...]:
    """From a safetensors header: its length, then JSON. A file that is no model is refused when it is run."""
    try:
        with Path(model or "").open("rb") as file:
            header = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), 2**20)))
        return tuple(json.loads(header["__metadata__"]["model"])["architecture"]["widths"])
    except (OSError, ValueError, KeyError, TypeError):
        return Architecture().widths


@cache
def _products_per_second() -> float:
    matrix = np.ones((512, 512), np.float32)
    return 512**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=5))
