"""What both jobs return."""

import platform
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import SimpleITK as sitk
from PIL import Image

from . import __version__
from .geometry import on_grid
from .io.dicom.terminology import Concept
from .io.output import Row
from .io.provenance import describe_inputs
from .measures.lesions import measure, paint, voxel_ml


@dataclass(frozen=True)
class Table:
    rows: Sequence[Row]
    columns: Sequence[str]


@dataclass(frozen=True)
class Result(ABC):
    """All else follows from these four fields, so `replace(result, voxels=edited)` is measured anew."""

    probability: sitk.Image
    voxels: dict[int, np.ndarray]
    """Each lesion's array indices (n, 3) on the grid of `probability`, by its number."""
    maps: dict[str, sitk.Image]
    """The other images that measuring and reporting need, each on a grid of its own."""
    record: dict[str, Any]
    """The content of run.json."""

    TITLE: ClassVar[str]
    ALGORITHM: ClassVar[str]
    REGION: ClassVar[Concept]
    COLUMNS: ClassVar[tuple[str, ...]]
    PANEL_COLUMNS: ClassVar[tuple[str, ...]]
    READER_COLUMNS: ClassVar[dict[str, tuple[str, ...]]] = {}
    """Columns that only a reader fills in, each with the values that it can take."""
    SHORT_TITLES: ClassVar[dict[str, str]] = {}
    """For the job's own columns, where a panel has no room for the whole."""
    ASSESSED: ClassVar[str]
    """The key of the mask in `maps` outside which nothing was assessed."""
    TABLE: ClassVar[str] = "lesions"
    """What `voxels` lists. It names their table and their DICOM SEG."""
    WINDOWS: ClassVar[dict[str, tuple[float, float]]] = {}
    """Black and white, for the `backgrounds` that have a fixed scale."""
    CLOSE_UP_MM: ClassVar[float | None] = None
    """If set, the report shows every lesion in a square of this side, instead of a few key slices."""

    @abstractmethod
    def describe(self, voxels: np.ndarray) -> Row:
        """The job's own columns for one lesion."""

    @abstractmethod
    def headline(self) -> str:
        """The finding in a sentence."""

    @abstractmethod
    def not_assessed(self) -> str:
        """What the result says nothing about."""

    @abstractmethod
    def backgrounds(self) -> dict[str, sitk.Image]:
        """The scans to show the lesions on, by caption."""

    @abstractmethod
    def lesion_contrast(self) -> tuple[sitk.Image, bool]:
        """The scan that outlines a lesion best, and whether lesions are bright on it."""

    def files(self) -> dict[str, sitk.Image]:
        """The images to write beside the probability and the lesions, by name."""
        return {}

    def images(self) -> dict[str, sitk.Image]:
        """All the images of an output folder."""
        return {"probability": self.probability, "lesions": self.lesions} | self.files()

    def tables(self) -> dict[str, Table]:
        """All the tables of an output folder."""
        return {self.TABLE: Table(self.table, self.columns)}

    def totals(self) -> dict[str, Any]:
        """What run.json opens with."""
        return {"lesions": len(self.voxels), "volume_ml": round(self.volume_ml, 4)}

    def summaries(self) -> dict[str, list[Row]]:
        """Tables of the job's own for the report, by heading."""
        return {}

    def caption(self, row: Row) -> str:
        """For a lesion's close-up."""
        return str(row["Lesion"])

    def training_masks(self) -> dict[str, sitk.Image]:
        """By role, what a cohort's case needs beside its scans and `files`."""
        return {"lesion": self.lesions > 0}

    def figures(self) -> dict[str, Image.Image]:
        """Pictures of the job's own for the report, by heading."""
        return {}

    def facts(self, rows: Sequence[Row]) -> dict[str, str]:
        """Figures for the case as a whole, by title, given the rows of its lesions."""
        return {}

    def notes(self, rows: Sequence[Row]) -> list[str]:
        """What to keep in mind when reading these rows."""
        return [self.not_assessed()]

    @property
    def columns(self) -> tuple[str, ...]:
        """With the verdict, once a reader has given any."""
        return (*self.COLUMNS, *["Review"] * ("reader" in self.record))

    def row(self, number: int, voxels: np.ndarray) -> Row:
        cells = {"Lesion": number, **measure(voxels, self.probability), **self.describe(voxels)}
        cells |= dict.fromkeys([*self.READER_COLUMNS, "Review"], "") | self.record.get("reader", {}).get(
            str(number), {}
        )
        return {column: cells[column] for column in self.columns}

    @cached_property
    def table(self) -> list[Row]:
        return [self.row(number, voxels) for number, voxels in self.voxels.items()]

    @cached_property
    def lesions(self) -> sitk.Image:
        """0, or the lesion's number."""
        return on_grid(paint(self.voxels, self.probability.GetSize()[::-1]), self.probability)

    @property
    def volume_ml(self) -> float:
        return sum(map(len, self.voxels.values())) * voxel_ml(self.probability)

    def count(self) -> str:
        if not self.voxels:
            return "No lesion found"
        return f"{len(self.voxels)} lesion{'s' * (len(self.voxels) > 1)}, {self.volume_ml:.2f} mL"


def describe_run(inputs: Mapping[str, sitk.Image], model: Mapping[str, Any]) -> dict[str, Any]:
    """How every record begins. `model` holds its name, its hash and its basis."""
    return {"versions": versions(), "inputs": describe_inputs(inputs), "model": model}


def versions() -> dict[str, str]:
    loaded = [name for name in ("numpy", "scipy", "SimpleITK", "torch") if sys.modules.get(name)]
    found: dict[str, str] = {name: str(sys.modules[name].__version__) for name in loaded}
    return {"MRLesionTools": __version__, "Python": platform.python_version(), **found}


@contextmanager
def timed(timings: dict[str, float], stage: str) -> Iterator[None]:
    """Add the block's seconds to `timings`."""
    start = time.perf_counter()
    yield
    timings[stage] = round(timings.get(stage, 0) + time.perf_counter() - start, 3)
