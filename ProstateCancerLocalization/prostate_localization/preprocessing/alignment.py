"""Aligning the other channels to T2."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import affine, crop_to, padded
from mr_lesion_common.registration.rigid import Registration, move, register

from ..channels import label
from ..study import Study

AROUND_MM = (8.0, 8.0, 6.0)
STEP_MM, REACH_MM, MAX_DEGREES = 2.0, 20.0, 6.0
MIN_GAIN = 0.1
"""The share by which the match must improve."""
MIN_INFORMATION = 0.15
MIN_SLICES = 5


def align_to_t2(study: Study) -> tuple[Study, dict[str, Registration]]:
    """The study with misplaced channels moved, and how each was."""
    channels = dict(study.channels)
    moved: dict[str, Registration] = {}
    if "t2" not in channels:
        return study, moved
    fixed = crop_to(channels["t2"], padded(study.assessed, AROUND_MM))
    for names in _acquisitions(study):
        if min(fixed.GetDepth(), channels[names[0]].GetDepth()) < MIN_SLICES:
            continue
        found = register(fixed, channels[names[0]], step_mm=STEP_MM, reach_mm=REACH_MM)
        if "adc" in names and found.after < MIN_INFORMATION:
            raise InputError(
                "The ADC map cannot be aligned with the T2: nothing in it matches the gland. Check that both are of "
                "one study, or switch registration off if they are aligned already."
            )
        if found.degrees < MAX_DEGREES and found.after > max((1 + MIN_GAIN) * found.before, MIN_INFORMATION):
            for name in names:
                channels[name], moved[name] = move(channels[name], found.motion), found
    return replace(study, channels=channels), moved


def describe_moves(moved: Mapping[str, float]) -> list[str]:
    moves = ", ".join(f"{label(name)} by {mm:.1f} mm" for name, mm in moved.items())
    return [f"Moved to match T2: {moves}."] if moved else []


def _acquisitions(study: Study) -> list[list[str]]:
    """The channels that move together. High-b follows the ADC map when they share a grid."""
    groups = {name: [name] for name in study.channels if name != "t2"}
    if {"adc", "hbv"} <= set(groups) and np.allclose(
        affine(study.channels["adc"]), affine(study.channels["hbv"]), atol=0.01
    ):
        groups["adc"] += groups.pop("hbv")
    return list(groups.values())
