"""A cohort to read case by case, with its progress and its reviewed results on disk.

Beside each automatic result `RESULTS/CASE` there is `RESULTS/reviewed/CASE`, which also holds the images by role, so
that `RESULTS/reviewed` is a cohort to train on.
"""

import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.cohort import Case, case_folders, case_name, list_case
from ..io.output import Row, atomic_file, write_csv
from ..io.records import check_format
from .entries import REJECTED, Entry

FORMAT, VERSION = "mr-lesion-tools/reading", 1


class Worklist:
    def __init__(self, folder: Path) -> None:
        """`folder` is the output of `batch`; or a cohort, whose results then go into a folder beside it."""
        folder = Path(folder).resolve()
        if (marker := folder / "batch.json").is_file():
            batch = json.loads(marker.read_text())
            places = [Path(batch.get("path", marker)), folder.with_name(batch["cohort"])]
            if (cohort := next((place for place in places if place.is_dir()), None)) is None:
                raise InputError(
                    f"The images of {folder} are not where they were. Put the cohort '{batch['cohort']}' beside it."
                )
            self.cohort, self.results = cohort, folder
        else:
            self.cohort, self.results = folder, folder.with_name(f"{folder.name}-results")
        self.reviewed = self.results / "reviewed"
        self._folders = {case_name(path): path for path in case_folders(self.cohort)}
        self.names = list(self._folders)
        if self.reviewed.name in self.names:
            raise InputError(
                f"A case of {self.cohort} is named 'reviewed', as the reviewed results are. Rename it."
            )

    def case(self, name: str) -> Case:
        return list_case(self._folders[name])

    def automatic(self, name: str) -> Path | None:
        return self.results / name if (self.results / name / "run.json").is_file() else None

    def is_done(self, name: str) -> bool:
        return (self.reviewed / name / "run.json").is_file()

    def first_open(self) -> str:
        return next((name for name in self.names if not self.is_done(name)), self.names[-1])

    def save_progress(self, name: str, entries: Sequence[Entry], geometry: Sequence[float]) -> None:
        """`geometry` is the size, origin, spacing and direction of the grid that the entries lie on."""
        record = {
            "format": FORMAT,
            "version": VERSION,
            "geometry": list(geometry),
            "entries": [entry.to_record() for entry in entries],
        }
        with atomic_file(self._progress(name)) as scratch:
            scratch.write_text(json.dumps(record))

    def load_progress(self, name: str) -> tuple[list[Entry], list[float]] | None:
        if not (path := self._progress(name)).is_file():
            return None
        record = json.loads(path.read_text())
        check_format(record, FORMAT, VERSION, path)
        return [Entry.from_record(entry) for entry in record["entries"]], record["geometry"]

    def save_reviewed(self, name: str, write: Callable[[Path], object] | None) -> None:
        """Replace the reviewed result by what `write` makes; with None, the case is open again."""
        folder, scratch = self.reviewed / name, self.reviewed / f".{name}.new"
        shutil.rmtree(scratch, ignore_errors=True)
        if write:
            write(scratch)
        shutil.rmtree(folder, ignore_errors=True)
        if write:
            scratch.rename(folder)
        rows = [self._summary(one) for one in self.names]
        with atomic_file(self.reviewed / "summary.csv") as table:
            write_csv(table, rows, list(dict.fromkeys(column for row in rows for column in row)))

    def _progress(self, name: str) -> Path:
        return self.reviewed / ".progress" / f"{name}.json"

    def _summary(self, name: str) -> Row:
        if not self.is_done(name):
            return {"Case": name, "Status": "started" if self._progress(name).is_file() else "not read"}
        record: Mapping[str, Any] = json.loads((self.reviewed / name / "run.json").read_text())
        verdicts = list(record.get("review", {}).values())
        counts = {
            word.capitalize(): sum(word in verdict for verdict in verdicts)
            for word in (REJECTED, "edited", "added")
        }
        return {
            "Case": name,
            "Status": "read",
            "Lesions": record["lesions"],
            "Volume (mL)": record["volume_ml"],
            **counts,
        }
