"""Results appear whole or not at all, and never take the place of something that is not a result."""

import csv
import glob
import itertools
import math
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError

Row = dict[str, int | float | str]


def check_new_folder(folder: Path) -> None:
    """Refuse, before any work, an output that is taken or cannot be made."""
    _check_writable(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"The output {folder} already exists and is not empty. Choose a new folder.")


def _check_writable(path: Path) -> None:
    parent = next(parent for parent in path.resolve().parents or [path] if parent.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(
            f"The output {path} cannot be made: {parent} is not a writable folder. Choose another."
        )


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
    with _beside(folder) as scratch:
        scratch.mkdir()
        yield scratch
        if folder.exists():
            folder.rmdir()
        scratch.rename(folder)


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
    prefix = f".{target.name}.partial-"
    for leftover in target.parent.glob(glob.escape(prefix) + "*"):  # From a run that was killed.
        shutil.rmtree(leftover, ignore_errors=True)
    holder = Path(tempfile.mkdtemp(prefix=prefix, dir=target.parent))
    try:
        yield holder / target.name
    finally:
        shutil.rmtree(holder, ignore_errors=True)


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
    return f"{value:.{0 if abs(value) >= 200 else 1 if abs(value) >= 3 else 2 if abs(value) >= 0.1 else 3}f}"
