"""Results appear whole or not at all, and never take the place of something that is not a result."""

import csv
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

Row = dict[str, int | float | str]


def check_new_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"The output {folder} already exists and is not empty. Choose a new folder.")


def check_new_file(path: Path) -> None:
    if path.exists():
        raise InputError(f"The output {path} already exists. Choose a new name.")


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
    holder = Path(tempfile.mkdtemp(prefix=f".{target.name}.partial-", dir=target.parent))
    try:
        yield holder / target.name
    finally:
        shutil.rmtree(holder, ignore_errors=True)


def write_csv(path: Path, rows: Sequence[Mapping[str, object]], columns: Sequence[str]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_cell(row.get(column, "")) for column in columns] for row in rows)


def _cell(value: object) -> object:
    """Spreadsheets run text that starts like a formula, unless a quote comes first."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return f"{value:.6g}" if isinstance(value, float) else value
