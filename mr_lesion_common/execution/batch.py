"""One job over every case of a cohort, in local processes or on a Dask cluster."""

import json
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import SimpleITK as sitk

from ..errors import CRASHED, InputError, explain
from ..io.cohort import Case, case_folders, case_name, fingerprint, list_case
from ..io.output import Row, atomic_file, check_new_folder, unused_path, write_csv
from ..progress import Progress, Step, silent
from .threads import usable_cores

Task = Callable[[Case, Path], object]
"""Writes one case's output folder. It must be picklable."""
Outcomes = Generator[tuple[Path, str], None, None]
"""Case folders as they finish, each with its error or ''."""


@dataclass(frozen=True)
class BatchJob:
    task: Task
    settings: str
    """All that a result depends on besides its case. A resumed run must have the same."""
    gigabytes: float
    """The memory that one case may need."""
    columns: dict[str, str] = field(default_factory=dict)
    """The job's own columns of the summary: for each title, its key in run.json."""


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
    for folder in folders:
        _set_aside_if_changed(folder, output)
    waiting = [folder for folder in folders if not (output / case_name(folder) / "run.json").exists()]
    errors: dict[Path, str] = {}
    outcomes = (
        _on_cluster(job.task, waiting, output, scheduler)
        if scheduler
        else _locally(job.task, waiting, output, workers or _workers(job.gigabytes))
    )
    try:
        with closing(outcomes):
            progress(Step("Cases", len(folders) - len(waiting), len(folders)))
            for folder, error in outcomes:
                errors[folder] = error
                progress(Step("Cases", len(folders) - len(waiting) + len(errors), len(folders)))
    finally:
        rows = [_summary(case_name(folder), output, errors.get(folder), job.columns) for folder in folders]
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


def _set_aside_if_changed(folder: Path, output: Path) -> None:
    """A result whose inputs have changed moves to `superseded`, and its case is run again."""
    result, noted, now = (
        output / case_name(folder),
        output / ".inputs" / case_name(folder),
        fingerprint(folder),
    )
    if result.exists() and noted.exists() and noted.read_text() != now:
        (output / "superseded").mkdir(exist_ok=True)
        result.rename(unused_path(output / "superseded" / result.name))
    noted.parent.mkdir(exist_ok=True)
    noted.write_text(now)


def _summary(name: str, output: Path, error: str | None, columns: dict[str, str]) -> Row:
    path = output / name / "run.json"
    if not path.exists():
        return {"Case": name, "Status": "failed" if error else "not run", "Message": error or ""}
    record = json.loads(path.read_text())
    totals = {
        title: record.get(key, "")
        for title, key in ({"Lesions": "lesions", "Volume (mL)": "volume_ml"} | columns).items()
    }
    return {"Case": name, "Status": "done", **totals, "Message": " ".join(record["warnings"])}


def _attempt(task: Task, folder: Path, output: Path) -> str:
    try:
        if not (output / case_name(folder) / "run.json").exists():  # A lost worker may have got this far.
            task(list_case(folder), output / case_name(folder))
    except Exception as error:
        return explain(error)
    return ""


def _workers(gigabytes: float) -> int:
    import psutil

    return max(1, min(usable_cores(), int(psutil.virtual_memory().available / 2**30 / gigabytes)))


def _start_worker(threads: int) -> None:
    """Take a share of the cores, and end with the parent."""
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(threads)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
    from threadpoolctl import threadpool_limits

    threadpool_limits(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _locally(task: Task, folders: Sequence[Path], output: Path, workers: int) -> Outcomes:
    """A crash breaks the whole pool, so the cases it was holding are then tried one at a time."""
    waiting = list(folders)
    while waiting:
        workers, lost, before = min(workers, len(waiting)), set(), set(multiprocessing.active_children())
        threads = max(1, usable_cores() // workers)
        with ProcessPoolExecutor(
            workers, multiprocessing.get_context("spawn"), _start_worker, (threads,)
        ) as pool:
            try:
                futures = {pool.submit(_attempt, task, folder, output): folder for folder in waiting}
                for future in as_completed(futures):
                    if isinstance(future.exception(), BrokenProcessPool):
                        lost.add(futures[future])
                    else:
                        yield futures[future], future.result()
            except BaseException:
                for child in set(multiprocessing.active_children()) - before:
                    child.terminate()
                raise
        if lost and len(waiting) == 1:
            yield waiting[0], CRASHED
            return
        waiting = [folder for folder in waiting if folder in lost]
        for suspect in waiting[:workers]:
            yield from _locally(task, [suspect], output, 1)
        waiting = waiting[workers:]


def _on_cluster(task: Task, folders: Sequence[Path], output: Path, scheduler: str) -> Outcomes:
    try:
        import distributed

        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install it with: pip install distributed") from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Check the address.") from error
    with client:
        futures = {client.submit(_attempt, task, folder, output, pure=False): folder for folder in folders}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield futures[future], future.result()
            except distributed.KilledWorker:
                yield futures[future], CRASHED
            except Exception as error:
                yield futures[future], explain(error)
