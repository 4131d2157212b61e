"""How long an adaptation will take on this computer's CPU. This module imports no torch."""

import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from mr_lesion_common.errors import InputError
from mr_lesion_common.execution.threads import usable_cores
from mr_lesion_common.network.architecture import Architecture
from mr_lesion_common.network.model_file import load_network

from ..settings import COMPACT, SHIPPED_MODEL, Settings

REFERENCE_SPEED = 4.5e10
"""Multiplications a second of one core of the computer on which the times below were taken."""
SCAN_SECONDS, SLICE_MM_SECONDS, COMPARE_SECONDS, TORCH_SECONDS = 1.8, 4.0, 1.0, 3.5
STEP_EFFICIENCY = 1.6
"""How much faster than that a training step multiplies."""


def estimate_seconds(settings: Settings, slices_mm: Sequence[float] = (3.0,)) -> float:
    """For one scan, or a comparison of two, with slices this far apart; at the computer's present load."""
    seconds = sum(SCAN_SECONDS + SLICE_MM_SECONDS / max(mm, 1) for mm in slices_mm)
    seconds += sum(COMPARE_SECONDS + SLICE_MM_SECONDS / max(mm, 1) for mm in slices_mm if len(slices_mm) > 1)
    if plan := settings.plan:
        passes = 2.3 if plan.freeze_encoder else 3.0  # Backward costs twice forward, where it runs.
        patches = (1.5 if plan.fitted_source else 3) * plan.schedule.batch * plan.schedule.steps
        products = (
            patches
            * passes
            * plan.patch**2
            * _architecture(settings.model or SHIPPED_MODEL).products_per_voxel()
        )
        cores = 1 if plan.fitted_source else usable_cores()
        seconds += TORCH_SECONDS + sum(SLICE_MM_SECONDS / max(mm, 1) for mm in slices_mm)
        seconds += products / (STEP_EFFICIENCY * REFERENCE_SPEED * cores)
    return seconds * REFERENCE_SPEED / _speed(int(time.monotonic() // 20))


@lru_cache(4)
def _architecture(model: Path) -> Architecture:
    """A file that is no model is refused when it is run."""
    try:
        return load_network(model).network.architecture
    except (InputError, OSError):
        return COMPACT


@lru_cache(1)
def _speed(_period: int) -> float:
    """Of one core, by the clock, so that other programs count. Matrices this small are multiplied on one thread."""
    matrices = np.ones((16, 60, 60), np.float32)
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < 0.04:
        count += len(matrices @ matrices)
    return count * 60**3 / elapsed
