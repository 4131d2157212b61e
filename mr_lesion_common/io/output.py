"""Results appear whole or not at all, and never take the place of something that is not a result."""

import csv
import errno
import glob
import itertools
import math
import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError

type Row = dict[str, int | float | str]


PARTIAL = ".partial-"
STALE_SECONDS = 3600


def check_new_folder(folder: Path) -> None:
    """Refuse, before any work, an output that is taken or cannot be made."""
    _check_empty(folder)
    _check_writable(folder)


def _check_empty(folder: Path) -> None:
    if folder.exists() and (
        not folder.is_dir()
        or any(PARTIAL not in path.name and path.name != "lost+found" for path in folder.iterdir())
    ):
        raise InputError(f"The output {folder} already exists and is not empty. Choose a new folder.")


def _check_writable(path: Path) -> None:
    """By trying, as permission bits say nothing of a share's access lists."""
    path = path.resolve()
    parent = path if path.is_dir() else next(parent for parent in path.parents if parent.exists())
    try:
        (probe := parent / f"{PARTIAL}{uuid.uuid4().hex}").mkdir()
        probe.rmdir()
    except OSError as error:
        raise InputError(
            f"The output {path} cannot be made: {parent} is not a writable folder. Choose another."
        ) from error


def check_new_file(path: Path) -> None:
    _check_writable(path)
    if path.exists():
        raise InputError(f"The output {path} already exists. Choose a new name.")


def checkpoint_path(output: Path) -> Path:
    """Where a long run keeps its state until `output` is whole."""
    return output.with_name(output.name + ".checkpoint")


def unused_path(path: Path) -> Path:
    """`path`, or the same with the first number that is free."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(free for free in itertools.chain([path], numbered) if not free.exists())


@contextmanager
def atomic_folder(folder: str | Path) -> Iterator[Path]:
    """A scratch folder that becomes `folder`, which must be new or empty, if the block succeeds."""
    folder = Path(folder).resolve()
    check_new_folder(folder)
    # One that exists stays, as it may be a mount point or a shell's own folder; its files then come with run.json last.
    existed = folder.is_dir()
    with _beside(folder / "result" if existed else folder) as scratch:
        scratch.mkdir()
        yield scratch
        try:
            if existed:
                (claim := folder / f"{PARTIAL}claim").mkdir()
                try:
                    _check_empty(folder)
                    for path in sorted(scratch.iterdir(), key=lambda path: path.name == "run.json"):
                        path.rename(folder / path.name)
                finally:
                    claim.rmdir()
            else:
                scratch.rename(folder)
        except OSError as error:
            if error.errno in (errno.EEXIST, errno.ENOTEMPTY):
                raise InputError(
                    f"The output {folder} was taken by another run meanwhile. Choose a new folder."
                ) from error
            raise


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """A scratch path that replaces `path` if the block succeeds."""
    path = Path(path).resolve()
    with _beside(path) as scratch:
        yield scratch
        os.replace(scratch, path)


@contextmanager
def _beside(target: Path) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{target.name}{PARTIAL}"
    for leftover in target.parent.glob(glob.escape(prefix) + "*"):
        if _is_abandoned(leftover):
            shutil.rmtree(leftover, ignore_errors=True)
    # Not mkdtemp, whose owner-only access list would stay on the result on Windows.
    holder = target.parent / f"{prefix}{uuid.uuid4().hex[:8]}-{os.getpid()}"
    holder.mkdir()
    try:
        yield holder / target.name
    finally:
        shutil.rmtree(holder, ignore_errors=True)


def _is_abandoned(holder: Path) -> bool:
    """Whether the run that made it was killed."""
    try:
        if os.name == "posix":
            os.kill(int(holder.name.rpartition("-")[2]), 0)
        return time.time() - holder.stat().st_mtime > STALE_SECONDS
    except (ProcessLookupError, ValueError):
        return True
    except OSError:
        return False


def write_csv(path: Path, rows: Sequence[Mapping[str, object]], columns: Sequence[str]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_cell(row.get(column, "")) for column in columns] for row in rows)


def _cell(value: object) -> object:
    """Spreadsheets run text that starts like a formula, unless a quote comes first."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    return value


def display(value: object) -> str:
    """A cell for people to read: about three figures."""
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return "–"
    if 0 < abs(value) < 0.001:
        return f"{value:.1g}"
    return f"{value:.{0 if abs(value) >= 200 else 1 if abs(value) >= 3 else 2 if abs(value) >= 0.1 else 3}f}"
