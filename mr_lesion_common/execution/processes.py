"""Running the items of a batch in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

import SimpleITK as sitk

from ..errors import CRASHED, InputError, explain
from ..io.cohort import list_case
from .threads import usable_cores

type Task = Callable[..., object]
"""Takes one or more cases and an output folder, and writes that. It must be picklable."""


@dataclass(frozen=True)
class Item:
    """One output folder of a batch, and what makes it."""

    name: str
    folders: tuple[Path, ...]
    task: Task


Outcomes = Generator[tuple[Item, str], None, None]
"""Items as they finish, each with its error or ''."""


def _attempt(item: Item, output: Path) -> str:
    try:
        if not (output / item.name / "run.json").exists():  # A lost worker may have got this far.
            item.task(*map(list_case, item.folders), output / item.name)
    except Exception as error:
        return explain(error)
    return ""


def default_workers(gigabytes: float) -> int:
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


def run_locally(items: Sequence[Item], output: Path, workers: int) -> Outcomes:
    """A crash breaks the whole pool, so the cases it was holding are then tried one at a time."""
    waiting = list(items)
    while waiting:
        workers, lost, before = min(workers, len(waiting)), [], set(multiprocessing.active_children())
        threads = max(1, usable_cores() // workers)
        with ProcessPoolExecutor(
            workers, multiprocessing.get_context("spawn"), _start_worker, (threads,)
        ) as pool:
            try:
                futures = {pool.submit(_attempt, item, output): item for item in waiting}
                for future in as_completed(futures):
                    if isinstance(future.exception(), BrokenProcessPool):
                        lost.append(futures[future])
                    else:
                        yield futures[future], future.result()
            except BaseException:
                for child in set(multiprocessing.active_children()) - before:
                    child.terminate()
                raise
        if lost and len(waiting) == 1:
            yield waiting[0], CRASHED
            return
        waiting = [item for item in waiting if item in lost]
        for suspect in waiting[:workers]:
            yield from run_locally([suspect], output, 1)
        waiting = waiting[workers:]


def run_on_cluster(items: Sequence[Item], output: Path, scheduler: str) -> Outcomes:
    try:
        import distributed

        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install it with: pip install distributed") from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Check the address.") from error
    with client:
        futures = {client.submit(_attempt, item, output, pure=False): item for item in items}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield futures[future], future.result()
            except distributed.KilledWorker:
                yield futures[future], CRASHED
            except Exception as error:
                yield futures[future], explain(error)
