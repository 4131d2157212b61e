"""How long an adaptation will take on this computer's CPU. This module imports no torch."""

import timeit
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from mr_lesion_common.errors import InputError
from mr_lesion_common.network.architecture import Architecture
from mr_lesion_common.network.model_file import load_network

from ..settings import SHIPPED_MODEL, Settings

START_SECONDS = 4.0
EFFICIENCY = 0.9
"""Of a large matrix product's speed, the share that a training step reaches."""


def estimate_seconds(settings: Settings) -> float:
    plan = settings.plan
    if plan is None:
        return START_SECONDS
    slices = plan.schedule.batch * (3 if not plan.self_training else 2 if settings.source else 1)
    passes = 2.3 if plan.freeze_encoder else 3.0  # Backward costs twice forward, where it runs.
    products = plan.patch**2 * _architecture(settings.model or SHIPPED_MODEL).products_per_voxel()
    return 1.5 * START_SECONDS + plan.schedule.steps * slices * passes * products / (
        EFFICIENCY * _products_per_second()
    )


@lru_cache(4)
def _architecture(model: Path) -> Architecture:
    """A file that is no model is refused when it is run."""
    try:
        return load_network(model).network.architecture
    except (InputError, OSError):
        return Architecture()


@cache
def _products_per_second() -> float:
    matrix = np.ones((512, 512), np.float32)
    return 512**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=5))
