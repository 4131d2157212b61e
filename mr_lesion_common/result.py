"""What both jobs return."""

import platform
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import SimpleITK as sitk

from . import __version__
from .geometry import on_grid
from .io.dicom.terminology import Concept
from .io.output import Row
from .io.provenance import describe_inputs
from .measures.lesions import measure, paint, voxel_ml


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
    SHORT_TITLES: ClassVar[dict[str, str]] = {}
    """For the job's own columns, where a panel has no room for the whole."""
    ASSESSED: ClassVar[str]
    """The key of the mask in `maps` outside which nothing was assessed."""
    SAVED: ClassVar[tuple[str, ...]] = ()
    """The keys of the maps that are written as files."""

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

    def notes(self, rows: Sequence[Row]) -> list[str]:
        """What to keep in mind when reading these rows."""
        return [self.not_assessed()]

    def row(self, number: int, voxels: np.ndarray) -> Row:
        cells = {"Lesion": number, **measure(voxels, self.probability), **self.describe(voxels)}
        return {column: cells[column] for column in self.COLUMNS}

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


def describe_run(inputs: Mapping[str, sitk.Image], model: Any, path: Path | None) -> dict[str, Any]:
    """How every record begins. `path` is the model's, or None for a shipped one."""
    name = Path(path).name if path else "shipped"
    return {
        "versions": versions(),
        "inputs": describe_inputs(inputs),
        "model": {"name": name, "sha256": model.sha256, "basis": model.basis()},
    }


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
