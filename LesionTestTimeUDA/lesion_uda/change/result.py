"""What changed between two visits, as a result to review and report. This module imports no torch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.geometry import on_grid, to_points, values_at
from mr_lesion_common.io.dicom import terminology
from mr_lesion_common.io.output import Row
from mr_lesion_common.measures.lesions import (
    CENTRE_COLUMNS,
    SIZE_COLUMNS,
    label_voxels,
    measure,
    paint,
    voxel_ml,
)
from mr_lesion_common.result import Result, Table

from ..anatomy.places import PLACES, place_of, side_of
from .tracking import CHANGES, State, labels_beside

EARLIER, LATER = "Earlier (mL)", "Later (mL)"
GAINS = (State.NEW, State.ENLARGED)
NO_VOXELS = np.empty((0, 3), int)


@dataclass(frozen=True)
class Track:
    """One lesion at both visits, on the later scan's grid."""

    state: State
    earlier: np.ndarray
    later: np.ndarray

    @property
    def word(self) -> str:
        return self.state.name.lower().replace("_", " ")


@dataclass(frozen=True)
class ChangeResult(Result):
    """`voxels` holds only what changed of each lesion.

    `maps` holds 'identity' and 'state', with the number and `State` of every voxel of lesion at either visit;
    'brain', where both scans were compared; 'anatomy'; and 'earlier', 'flair' and 'difference' to look at.
    """

    TITLE = "MS lesion change"
    ALGORITHM = "LesionTestTimeUDA change"
    REGION = terminology.WHITE_MATTER
    TABLE = "changes"
    COLUMNS = (
        "Lesion",
        "Change",
        "Side",
        "Place",
        EARLIER,
        LATER,
        *SIZE_COLUMNS,
        "Confidence",
        *CENTRE_COLUMNS,
    )
    SHORT_TITLES: ClassVar = {EARLIER: "Was", LATER: "Now"}
    PANEL_COLUMNS = ("Change", "Side", "Place", EARLIER, LATER)
    ASSESSED = "brain"
    WINDOWS: ClassVar = {"Difference": (-0.6, 0.6)}
    CLOSE_UP_MM = 70.0

    def describe(self, voxels: np.ndarray) -> Row:
        confidence = float(sitk.GetArrayViewFromImage(self.probability)[tuple(voxels.T)].mean())
        return self._describe(self._track(voxels)[0]) | {"Confidence": confidence}

    @cached_property
    def tracks(self) -> dict[int, Track]:
        """Every lesion of either visit by its number: the changed ones, then the others."""
        tracks, claimed = {}, set()
        for number, voxels in self.voxels.items():
            tracks[number], identity = self._track(voxels)
            claimed.add(identity)
        rest = [track for identity, track in self._unchanged.items() if identity not in claimed]
        return tracks | dict(enumerate(rest, max(tracks, default=0) + 1))

    def counts(self) -> dict[str, int]:
        found = Counter(self._track(voxels)[0].word for voxels in self.voxels.values())
        return {state.name.lower(): found[state.name.lower()] for state in CHANGES}

    def headline(self) -> str:
        counts = self.counts()
        gained, lost = (
            ", ".join(f"{counts[word]} {word}" for word in words if counts[word])
            for words in (("new", "enlarged"), ("shrunk", "resolved"))
        )
        since = self.record["since"] or "the earlier scan"
        return f"{gained or 'No new or enlarged lesion'} since {since}{f'; {lost}' if lost else ''}."

    def totals(self) -> dict[str, Any]:
        ml = voxel_ml(self.probability)
        earlier, later = (
            [len(getattr(track, visit)) for track in self.tracks.values()] for visit in ("earlier", "later")
        )
        return {
            **self.counts(),
            "stable": sum(track.state == State.STABLE for track in self.tracks.values()),
            "lesions": int(np.count_nonzero(later)),
            "volume_ml": round(sum(later) * ml, 4),
            "earlier_volume_ml": round(sum(earlier) * ml, 4),
        }

    def images(self) -> dict[str, sitk.Image]:
        shape, tracks = self.probability.GetSize()[::-1], self.tracks
        kinds = np.zeros(shape, np.uint8)
        for number, voxels in self.voxels.items():
            kinds[tuple(voxels.T)] = tracks[number].state
        arrays = {
            "change": kinds,
            "lesions": paint({number: track.later for number, track in tracks.items()}, shape),
            "earlier_lesions": paint({number: track.earlier for number, track in tracks.items()}, shape),
        }
        return {
            "probability": self.probability,
            **{name: on_grid(array, self.probability) for name, array in arrays.items()},
            **{name: self.maps[name] for name in ("earlier", "difference")},
        }

    def tables(self) -> dict[str, Table]:
        columns = ["Lesion", "Change", "Side", "Place", EARLIER, LATER, *CENTRE_COLUMNS]
        return super().tables() | {"lesions": Table(self._every_lesion, columns)}

    def summaries(self) -> dict[str, list[Row]]:
        """Only what both scans cover counts."""
        rows = [row for row in self._every_lesion if row["Change"] != "not compared"]
        table: list[Row] = []
        for place in (*PLACES, "all"):
            earlier, later = (
                float(sum(float(row[visit]) for row in rows if place in (row["Place"], "all")))
                for visit in (EARLIER, LATER)
            )
            table.append(
                {
                    "Place": place,
                    EARLIER: earlier,
                    LATER: later,
                    "Change (mL)": later - earlier,
                    "Smallest trusted change (mL)": self.record["smallest_trusted_ml"][place],
                }
            )
        return {"Volumes by place": table}

    def notes(self, rows: Sequence[Row]) -> list[str]:
        least = self.record["smallest_change_ml"]
        return [f"A change of under {1000 * least:.0f} mm³ is not reported.", self.not_assessed()]

    def not_assessed(self) -> str:
        return "Only the brain that both scans cover was compared. Bright lesions of other causes are not told from MS."

    def lesion_contrast(self) -> tuple[sitk.Image, bool]:
        return self.maps["flair"], True

    def backgrounds(self) -> dict[str, sitk.Image]:
        return {
            "Earlier": self.maps["earlier"],
            "Later": self.maps["flair"],
            "Difference": self.maps["difference"],
        }

    def caption(self, row: Row) -> str:
        volumes = f"{row[EARLIER]:.2f} → {row[LATER]:.2f} mL"
        return f"{row['Lesion']}: {row['Change']}, {row['Side']} {row['Place']}, {volumes}"

    @cached_property
    def _unchanged(self) -> dict[int, Track]:
        """By identity, what is left of each lesion without its change."""
        identity, state = (sitk.GetArrayViewFromImage(self.maps[name]) for name in ("identity", "state"))
        tracks = {}
        for number, voxels in label_voxels(np.where(state >= State.STABLE, identity, 0)).items():
            kind = State(state[tuple(voxels[0])])
            tracks[number] = Track(kind, voxels if kind == State.STABLE else NO_VOXELS, voxels)
        return tracks

    def _track(self, voxels: np.ndarray) -> tuple[Track, int]:
        """The lesion of which these voxels are the change, and its identity. A reader may have drawn them."""
        identity, state = (sitk.GetArrayViewFromImage(self.maps[name]) for name in ("identity", "state"))
        states = state[tuple(voxels.T)]
        if (found := np.isin(states, CHANGES)).any():
            number = int(np.bincount(identity[tuple(voxels[found].T)]).argmax())
            kind = State(states[found & (identity[tuple(voxels.T)] == number)][0])
        else:
            stable = [n for n in labels_beside(voxels, identity) if n in self._unchanged]
            number = next((n for n in stable if self._unchanged[n].state == State.STABLE), 0)
            brighter = values_at(self.maps["difference"], to_points(voxels, self.probability)).mean() >= 0
            kinds = (State.ENLARGED, State.SHRUNK) if number else (State.NEW, State.RESOLVED)
            kind = kinds[not brighter]
        core = self._unchanged[number].later if number in self._unchanged else NO_VOXELS
        core = core[~np.isin(*(np.ravel_multi_index(tuple(part.T), state.shape) for part in (core, voxels)))]
        whole = np.concatenate([core, voxels])
        return (Track(kind, core, whole) if kind in GAINS else Track(kind, whole, core)), number

    def _describe(self, track: Track) -> Row:
        whole, ml = max(track.earlier, track.later, key=len), voxel_ml(self.probability)
        return {
            "Change": track.word,
            "Side": side_of(to_points(whole, self.probability), self.record["midline"]),
            "Place": place_of(whole, self.maps["anatomy"]),
            EARLIER: len(track.earlier) * ml,
            LATER: len(track.later) * ml,
        }

    @cached_property
    def _every_lesion(self) -> list[Row]:
        return [
            {
                "Lesion": number,
                **self._describe(track),
                **measure(max(track.earlier, track.later, key=len), self.probability),
            }
            for number, track in self.tracks.items()
        ]
