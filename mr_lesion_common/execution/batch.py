"""One job over every case of a cohort, with one summary."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from ..io.cohort import case_folders, case_name, consecutive_visits, fingerprint, session
from ..io.output import Row, atomic_file, check_new_folder, unused_path, write_csv
from ..progress import Progress, Step, silent
from .processes import Item, Task, default_workers, run_locally, run_on_cluster


@dataclass(frozen=True)
class BatchJob:
    task: Task
    settings: str
    """All that a result depends on besides its case. A resumed run must have the same."""
    gigabytes: float
    """The memory that one case may need."""
    columns: dict[str, str] = field(default_factory=dict)
    """The job's own columns of the summary: for each title, its key in run.json."""
    compare: Task | None = None
    """Run on each two consecutive visits of a person."""
    compare_columns: dict[str, str] = field(default_factory=dict)
    """Its columns of the summary, which stand in the later visit's row."""


def run_batch(
    cohort: Path,
    output: Path,
    job: BatchJob,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> list[Row]:
    """Run the cases that have no result in `output` yet, and write summary.csv."""
    folders, output = case_folders(Path(cohort).resolve()), Path(output).resolve()
    if workers is not None and workers < 1:
        raise InputError(f"{workers} workers cannot run anything. Give 1 or more.")
    if output.is_relative_to(Path(cohort).resolve()):
        raise InputError(f"The output {output} lies inside the cohort. Choose a folder outside it.")
    _claim(output, {"cohort": Path(cohort).resolve().name, "settings": job.settings}, Path(cohort).resolve())
    cases = [Item(case_name(folder), (folder,), job.task) for folder in folders]
    pairs = {
        later: Item(f"{case_name(later)}_since_ses-{session(earlier)}", (earlier, later), job.compare)
        for earlier, later in consecutive_visits(folders)
        if job.compare
    }
    items, fingerprints = [*cases, *pairs.values()], {folder: fingerprint(folder) for folder in folders}
    for item in items:
        _set_aside_if_changed(item.name, "".join(map(fingerprints.__getitem__, item.folders)), output)
    waiting = [item for item in items if not (output / item.name / "run.json").exists()]
    errors: dict[str, str] = {}
    outcomes = (
        run_on_cluster(waiting, output, scheduler)
        if scheduler
        else run_locally(waiting, output, workers or default_workers(job.gigabytes))
    )
    try:
        with closing(outcomes):
            progress(Step("Cases", len(items) - len(waiting), len(items)))
            for item, error in outcomes:
                errors[item.name] = error
                progress(Step("Cases", len(items) - len(waiting) + len(errors), len(items)))
    finally:
        rows = []
        for case in cases:
            row = _summary(
                case.name, output, errors, {"Lesions": "lesions", "Volume (mL)": "volume_ml"} | job.columns
            )
            if (pair := pairs.get(case.folders[0])) and row["Status"] == "done":
                row = _with_comparison(row, _summary(pair.name, output, errors, job.compare_columns))
            rows.append(row)
        with atomic_file(output / "summary.csv") as scratch:
            fullest = max(rows, key=len)
            write_csv(scratch, rows, list(fullest))
    return rows


def announce_batch(rows: Sequence[Row], output: Path) -> int:
    """Print what failed; the exit status is 1 if anything did."""
    failed = [row for row in rows if row["Status"] != "done"]
    for row in failed:
        print(f"{row['Case']}: {row['Message']}")
    print(f"{len(rows) - len(failed)} of {len(rows)} cases done. Summary: {output / 'summary.csv'}")
    return 1 if failed else 0


def _claim(output: Path, identity: dict[str, str], cohort: Path) -> None:
    """The cohort's path is noted for worklists, but may change."""
    marker = output / "batch.json"
    if not marker.exists():
        check_new_folder(output)
    elif not identity.items() <= json.loads(marker.read_text()).items():
        raise InputError(f"{output} holds a batch of another cohort or other settings. Choose a new folder.")
    with atomic_file(marker) as scratch:
        scratch.write_text(json.dumps(identity | {"path": str(cohort)}))


def _set_aside_if_changed(name: str, now: str, output: Path) -> None:
    """A result whose inputs have another fingerprint than `now` moves to `superseded`, and is made again."""
    result, noted = output / name, output / ".inputs" / name
    if result.exists() and noted.exists() and noted.read_text() != now:
        (output / "superseded").mkdir(exist_ok=True)
        result.rename(unused_path(output / "superseded" / result.name))
    noted.parent.mkdir(exist_ok=True)
    noted.write_text(now)


def _summary(name: str, output: Path, errors: dict[str, str], columns: dict[str, str]) -> Row:
    path = output / name / "run.json"
    if not path.exists():
        return {
            "Case": name,
            "Status": "failed" if errors.get(name) else "not run",
            "Message": errors.get(name, ""),
        }
    record = json.loads(path.read_text())
    totals = {title: record.get(key, "") for title, key in columns.items()}
    return {"Case": name, "Status": "done", **totals, "Message": " ".join(record["warnings"])}


def _with_comparison(row: Row, comparison: Row) -> Row:
    done = comparison.pop("Status") == "done"
    name, message = comparison.pop("Case"), f"{row.pop('Message')} {comparison.pop('Message')}".strip()
    return (
        row
        | ({"Comparison": name, **comparison} if done else {"Status": "not compared"})
        | {"Message": message}
    )
