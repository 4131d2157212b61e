"""The strip of a panel that steps through a worklist."""

from pathlib import Path
from typing import Protocol

import qt
import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from ..execution.job import Job
from ..io.cohort import Case
from ..io.nifti import write_nifti
from ..report import write_result
from ..review.worklist import Worklist
from . import nodes
from .form import connect
from .job_bar import JobBar
from .review import Review


class Host(Protocol):
    moduleName: str
    bar: JobBar

    def start_case(self, case: Case, output: Path) -> Job[None]:
        """Compute a case's result, as a batch would."""

    def load_case(self, case: Case, folder: Path) -> Review:
        """A case's images and the result in `folder`, as new nodes."""

    def present(self, review: Review) -> None: ...

    def reviews(self) -> list[Review]: ...


class WorklistBar:
    def __init__(self, host: Host) -> None:
        self.widget = slicer.util.loadUI(str(Path(__file__).with_name("Worklist.ui")))
        self.ui = ui = slicer.util.childWidgetVariables(self.widget)
        self.host, self.setting = host, f"MRLesionTools/{host.moduleName}/worklist"
        self.worklist: Worklist | None = None
        self.review: Review | None = None
        self.name, self._unsaved = "", False
        connect(ui.open, "clicked()", self._choose_folder)
        connect(ui.previous, "clicked()", lambda: self.go_to(ui.cases.currentIndex - 1))
        connect(ui.next, "clicked()", lambda: self.go_to(ui.cases.currentIndex + 1))
        connect(ui.cases, "activated(int)", lambda: self.go_to(ui.cases.currentIndex))
        ui.position.hide()

    def open(self, folder: Path) -> None:
        """At the first case that is not read."""
        with self.host.bar.reporting():
            worklist = Worklist(folder)
            self.close()
            self.worklist = worklist
            qt.QSettings().setValue(self.setting, str(folder))
            self.go_to(worklist.names.index(worklist.first_open()))

    def go_to(self, index: int) -> None:
        worklist, host = self.worklist, self.host
        if worklist is None or host.bar.job:
            return
        with slicer.util.WaitCursor(), host.bar.reporting():
            self._save_reviewed()
            inside = 0 <= index < len(worklist.names)
            self._list(index if inside else self.ui.cases.currentIndex)
            if not inside:
                host.bar.say(
                    _("No further case. Reviewed results are in {folder}").format(folder=worklist.reviewed)
                )
                return
            self._unload()
            self.name = name = worklist.names[index]
            if worklist.automatic(name):
                self._load(worklist, name)
            else:
                host.bar.start(
                    host.start_case(worklist.case(name), worklist.results / name),
                    lambda _none: self._load(worklist, name),
                )

    def note_work(self, review: Review) -> None:
        """Keep the reader's progress, if `review` is of the open case."""
        if (
            self.worklist
            and self.review
            and self.review.kind is review.kind
            and review.part("reference") is self._reference
        ):
            self.review, self._unsaved = review, True
            self.worklist.save_progress(
                self.name, review.entries(deleted=True), _geometry(review.original.probability)
            )

    def close(self) -> None:
        self._save_reviewed()
        self.worklist = self.review = None
        self.ui.position.hide()

    def _load(self, worklist: Worklist, name: str) -> None:
        review = self.host.load_case(worklist.case(name), worklist.results / name)
        review.label, self._reference = name, review.part("reference")
        nodes.file_as_case(name, [*review.inputs.values(), *review.parts.values()])
        if progress := worklist.load_progress(name):
            entries, geometry = progress
            review.write([entry.moved(_grid(geometry), review.original.probability) for entry in entries])
        self.review, self._unsaved = review, not worklist.is_done(name)
        self.host.present(review)

    def _save_reviewed(self) -> None:
        review = self.review
        if not (self.worklist and review and review.whole and self._unsaved):
            return

        def write(folder: Path) -> None:
            result = review.result()
            write_result(result, folder)
            images = {
                role: nodes.read_volume(node)
                for role, node in review.inputs.items()
                if node.IsA(nodes.SCALAR)
            }
            for role, image in (images | result.training_masks()).items():
                write_nifti(image, folder / f"{role}.nii.gz")

        self.note_work(review)
        self.worklist.save_reviewed(
            self.name, write if all(entry.verdict for entry in review.entries()) else None
        )
        self._unsaved = False

    def _unload(self) -> None:
        """The case's nodes go, its progress being on disk; unless another kind of result holds work on it."""
        review, self.review = self.review, None
        if review and review.whole:
            tree = nodes.hierarchy(review.scene)
            patient = tree.GetItemAncestorAtLevel(nodes.item(self._reference), "Patient")
            for other in self._reviews_of_case():
                other.discard(saved=other.kind is review.kind)
            if not self._reviews_of_case():
                tree.RemoveItem(patient)

    def _reviews_of_case(self) -> list[Review]:
        return [
            review
            for review in self.host.reviews()
            if self._reference in (review.part("reference"), *review.inputs.values())
        ]

    def _list(self, index: int) -> None:
        assert self.worklist
        names, cases = self.worklist.names, self.ui.cases
        cases.clear()
        cases.addItems(
            [
                f"{number}/{len(names)} {name}" + " ✓" * self.worklist.is_done(name)
                for number, name in enumerate(names, 1)
            ]
        )
        cases.currentIndex = index
        self.ui.position.show()

    def _choose_folder(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(
            self.widget, _("Open a cohort"), qt.QSettings().value(self.setting) or ""
        ):
            self.open(Path(folder))


def _geometry(grid: sitk.Image) -> list[float]:
    return [*grid.GetSize(), *grid.GetOrigin(), *grid.GetSpacing(), *grid.GetDirection()]


def _grid(geometry: list[float]) -> sitk.Image:
    grid = sitk.Image([int(size) for size in geometry[:3]], sitk.sitkUInt8)
    grid.SetOrigin(geometry[3:6])
    grid.SetSpacing(geometry[6:9])
    grid.SetDirection(geometry[9:])
    return grid
