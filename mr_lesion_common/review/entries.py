"""Lesions under review, and how they outlive a new result."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ..geometry import on_grid, resample_array
from ..measures.lesions import NEIGHBOURS, find_lesions, paint
from ..result import Result

ACCEPTED, REJECTED, UNREAD = "accepted", "rejected", ""
NO_VOXELS = np.empty((0, 3), int)
PROMINENCE = 0.03
"""By how much a part's probability must rise above that of its bridge to a read lesion, to be a lesion of its own."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One lesion as it now stands. Voxels are array indices (n, 3) on the result's grid."""

    number: int
    voxels: np.ndarray
    computed: np.ndarray
    """As the model drew it; empty if the reader added it."""
    verdict: str = UNREAD
    notes: Mapping[str, str] = field(default_factory=dict)
    """The reader's own columns."""

    @property
    def edited(self) -> bool:
        return len(self.voxels) != len(self.computed) or not np.array_equal(
            np.sort(_keys(self.voxels)), np.sort(_keys(self.computed))
        )

    @property
    def status(self) -> str:
        change = "added" if not len(self.computed) else "edited" * self.edited
        return ", ".join(word for word in (self.verdict, change) if word)

    @property
    def touched(self) -> bool:
        """Whether it holds any of the reader's work, which no new result may change."""
        return bool(self.status or self.notes)

    def to_record(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "voxels": pack(self.voxels),
            "computed": pack(self.computed),
            "verdict": self.verdict,
            "notes": self.notes,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Entry":
        return cls(
            record["number"],
            unpack(record["voxels"]),
            unpack(record["computed"]),
            record["verdict"],
            record["notes"],
        )

    def moved(self, old: sitk.Image, new: sitk.Image) -> "Entry":
        """The same lesion on another grid."""
        if old.IsSameImageGeometryAs(new, 1e-3, 1e-4):
            return self
        voxels, computed = (
            np.argwhere(
                resample_array(on_grid(paint({1: part}, old.GetSize()[::-1]), old), new, nearest=True)
            )
            for part in (self.voxels, self.computed)
        )
        return replace(self, voxels=voxels, computed=computed)


def merge(earlier: Sequence[Entry], result: Result) -> list[Entry]:
    """The lesions of a new result beside the reader's work so far, by number.

    What the reader touched stays. A new lesion that overlaps it loses those voxels; each piece that is left is listed
    if it was unread before or has a peak of its own, and not if it is only a wider rim.
    An unread lesion keeps its number.
    """
    shape, probability = result.probability.GetSize()[::-1], sitk.GetArrayViewFromImage(result.probability)
    kept = [entry for entry in earlier if entry.touched]
    taken = (
        paint(
            {
                1: np.concatenate(
                    [NO_VOXELS, *(part for entry in kept for part in (entry.voxels, entry.computed))]
                )
            },
            shape,
        )
        > 0
    )
    unread = paint({entry.number: entry.voxels for entry in earlier if not entry.touched}, shape)
    lesions = []
    for voxels in result.voxels.values():
        lesions += _pieces(voxels, taken, unread, probability) if taken[tuple(voxels.T)].any() else [voxels]
    numbers: list[int] = []
    for voxels in lesions:
        before = unread[tuple(voxels.T)]
        before = before[(before > 0) & ~np.isin(before, numbers)]
        numbers.append(int(np.bincount(before).argmax()) if len(before) else 0)
    used = {*numbers, *(entry.number for entry in kept)}
    free = (number for number in count(1) if number not in used)
    fresh = [
        Entry(number or next(free), voxels, voxels) for number, voxels in zip(numbers, lesions, strict=True)
    ]
    return sorted(kept + fresh, key=lambda entry: entry.number)


def reviewed(result: Result, entries: Sequence[Entry]) -> Result:
    """The result without rejected lesions, measured on the entries' voxels, with the reader's work in its record."""
    record = {key: value for key, value in result.record.items() if key not in ("review", "reader")}
    if touched := [entry for entry in entries if entry.touched]:
        record["review"] = {
            f"Lesion {entry.number}": entry.status if len(entry.voxels) else "deleted"
            for entry in touched
            if entry.status
        }
        record["reader"] = {str(entry.number): {**entry.notes, "Review": entry.status} for entry in touched}
    voxels = {
        entry.number: entry.voxels for entry in entries if entry.verdict != REJECTED and len(entry.voxels)
    }
    return replace(result, voxels=voxels, record=record)


def pack(voxels: np.ndarray) -> str:
    return base64.b64encode(
        zlib.compress(np.diff(np.sort(_keys(voxels)), prepend=0).astype("<i8").tobytes(), 1)
    ).decode()


def unpack(text: str) -> np.ndarray:
    keys = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i8").cumsum()
    return (keys[:, None] >> [40, 20, 0]) % 2**20


def _keys(voxels: np.ndarray) -> np.ndarray:
    return voxels.astype(np.int64) @ [2**40, 2**20, 1]


def _pieces(
    voxels: np.ndarray, taken: np.ndarray, unread: np.ndarray, probability: np.ndarray
) -> list[np.ndarray]:
    low = voxels.min(0)
    box = tuple(map(slice, low, voxels.max(0) + 1))
    lesion = paint({1: voxels - low}, taken[box].shape) > 0
    beside = ndimage.binary_dilation(lesion & taken[box], NEIGHBOURS)
    pieces = []
    for piece in find_lesions(lesion & ~taken[box]):
        at = tuple(piece.T)
        values = probability[box][at]
        if unread[box][at].any() or values.max() > values[beside[at]].max(initial=0) + PROMINENCE:
            pieces.append(piece + low)
    return pieces
