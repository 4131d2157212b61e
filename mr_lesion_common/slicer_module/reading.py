"""The reading loop of a panel: one key a lesion, then Save."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from ..execution.job import Job
from ..io.output import unused_path
from ..report import write_result
from ..review.entries import ACCEPTED, REJECTED
from . import dependencies, views
from .form import connect
from .highlight import Highlight
from .job_bar import JobBar
from .lesion_table import LesionTable
from .nodes import Node
from .review import Review

SHORT_TITLES = {"Lesion": "#", "Review": "✓", "Volume (mL)": "mL", "Longest diameter (mm)": "mm"}


class Reading:
    """`display` lays the current review out in the views; `worked` is called after each change by the reader."""

    def __init__(self, bar: JobBar, display: Callable[[], None], worked: Callable[[], None]) -> None:
        self.widget = slicer.util.loadUI(str(Path(__file__).with_name("Reading.ui")))
        self.ui = ui = slicer.util.childWidgetVariables(self.widget)
        self.bar, self._display, self._worked = bar, display, worked
        self.review: Review | None = None
        self.table, self.highlight = LesionTable(ui.lesions, self._follow_selection), Highlight()
        self._undo: list[dict[int, str]] = []
        self._observers: list[tuple[Node, int]] = []
        self._restore: list[Callable[[], object]] = []
        self._click = views.NextClick(self._add_at)
        self.edits = qt.QTimer()
        self.edits.setSingleShot(True)
        self.edits.setInterval(300)
        connect(self.edits, "timeout()", lambda: self._change(lambda review: review.refresh()))
        connect(ui.accept, "clicked()", lambda: self._judge(ACCEPTED))
        connect(ui.reject, "clicked()", lambda: self._judge(REJECTED))
        connect(ui.undo, "clicked()", self._take_back)
        connect(ui.add, "toggled(bool)", lambda: self._click.arm(ui.add.checked))
        connect(ui.edit, "clicked()", self._edit)
        connect(ui.overlays, "toggled(bool)", self._switch_overlays)
        connect(ui.planes, "clicked()", self._switch_planes)
        connect(ui.note, "activated(int)", lambda: self._annotate(ui.note.currentIndex))
        connect(ui.label, "textEdited(QString)", lambda: setattr(self.review, "label", ui.label.text))
        connect(ui.save, "clicked()", self._choose_folder)
        self.show(None)

    def keys(self) -> dict[str, Callable[[], object]]:
        ui = self.ui
        buttons = {"A": ui.accept, "X": ui.reject, "U": ui.undo, "M": ui.add, "H": ui.overlays}
        return {
            **{key: button.click for key, button in buttons.items()},
            "N": lambda: self.step(1),
            "P": lambda: self.step(-1),
            **{str(index): partial(self._annotate, index) for index in range(6)},
        }

    def show(self, review: Review | None) -> None:
        """List the lesions as last measured, and follow further edits."""
        ui, fresh = self.ui, review is not self.review
        if fresh:
            self._attach(review)
        ui.current.visible = review is not None
        self.edits.stop()
        if review is None:
            return
        kept = [row for row in review.listed if REJECTED not in str(row["Review"])]
        ui.headline.text = review.headline
        ui.facts.text = " · ".join(
            f"{_(title)} {text}" for title, text in review.original.facts(kept).items()
        )
        ui.notes.text = " ".join([*review.original.notes(kept), *review.original.record["warnings"]])
        ui.count.text = _("{read} of {all} read").format(
            read=len(review.listed) - len(self.unread), all=len(review.listed)
        )
        ui.facts.visible = bool(ui.facts.text)
        self.table.fill(review.listed)
        if fresh and review.listed:
            self.table.select((self.unread or self.table.numbers)[0])
        self._follow_selection(jump=fresh)

    @property
    def unread(self) -> list[int]:
        return (
            [number for number, entry in self.review.measured.items() if not entry.verdict]
            if self.review
            else []
        )

    def step(self, by: int) -> None:
        if numbers := self.table.numbers:
            selection = self.table.selection
            self.table.select(numbers[(numbers.index(selection[0]) + by) % len(numbers) if selection else 0])

    def save(self, folder: Path) -> None:
        with self.bar.reporting():
            if self.review and self.review.whole:
                if files := self.review.dicom_files():
                    dependencies.offer(dependencies.DICOM_SEG)
                job = Job(write_result, self.review.result(), folder, dicom_files=files)
                self.bar.start(job, lambda _none: self.open_report(folder))

    def open_report(self, folder: Path) -> None:
        self.bar.say(_("Saved in {folder}").format(folder=folder))
        if not slicer.app.testingEnabled():
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(folder / "report.html")))

    def _attach(self, review: Review | None) -> None:
        ui = self.ui
        for node, observer in self._observers:
            node.RemoveObserver(observer)
        ui.overlays.checked = ui.add.checked = ui.planes.checked = False
        self.review, self._observers, self._undo = review, [], []
        self.table.fill([])
        self.highlight.hide()
        if review is None:
            return
        node, events, kind = review.segmentation, slicer.vtkSegmentation, review.kind
        for event in (events.SourceRepresentationModified, events.SegmentAdded, events.SegmentRemoved):
            self._observers.append((node, node.AddObserver(event, lambda *_: self.edits.start())))
        self.table.set_columns(["Lesion", "Review", *kind.PANEL_COLUMNS], SHORT_TITLES | kind.SHORT_TITLES)
        ui.label.text, ui.note.visible = review.label, bool(kind.READER_COLUMNS)
        ui.note.clear()
        for column, values in kind.READER_COLUMNS.items():
            ui.note.addItems([f"{column} {value}" for value in ("–", *values)])
            ui.note.toolTip = _("Your own {column} for the selected lesion; also the number keys.").format(
                column=column
            )

    def _change(self, action: Callable[[Review], object]) -> None:
        if self.review and self.review.whole:
            with self.bar.reporting():
                action(self.review)
                self._worked()
        self.show(self.review if self.review and self.review.whole else None)

    def _follow_selection(self, jump: bool = True) -> None:
        review, selection, ui = self.review, self.table.selection, self.ui
        ui.accept.enabled = ui.reject.enabled = ui.note.enabled = bool(selection)
        ui.undo.enabled = bool(self._undo)
        if not (review and selection and selection[-1] in review.measured):
            self.highlight.hide()
            return
        entry = review.measured[selection[-1]]
        for column, values in review.kind.READER_COLUMNS.items():
            ui.note.currentIndex = ("", *values).index(entry.notes.get(column, ""))
        if not ui.overlays.checked:
            self.highlight.show(entry.voxels, review.original.probability)
        if jump:
            views.jump(review.centre(entry.number))

    def _judge(self, verdict: str) -> None:
        selection, numbers = self.table.selection, self.table.numbers
        if not (self.review and selection):
            return
        self._undo.append({number: self.review.measured[number].verdict for number in selection})
        self._change(lambda review: review.judge_all(dict.fromkeys(selection, verdict)))
        after, unread = numbers.index(selection[-1]) + 1, set(self.unread)
        if following := next(
            (number for number in numbers[after:] + numbers[:after] if number in unread), None
        ):
            self.table.select(following)

    def _take_back(self) -> None:
        if self.review and self._undo:
            verdicts = {
                number: was for number, was in self._undo.pop().items() if number in self.review.measured
            }
            self._change(lambda review: review.judge_all(verdicts))
            for number in list(verdicts)[:1]:
                self.table.select(number)

    def _annotate(self, index: int) -> None:
        for number in self.table.selection if self.review else ():
            for column, values in self.review.kind.READER_COLUMNS.items() if self.review else ():
                self._change(
                    partial(Review.annotate, number=number, column=column, value=("", *values)[index])
                )

    def _add_at(self, ras: Any) -> None:
        added: list[int] = []
        self.ui.add.checked = False
        self._change(lambda review: added.append(review.add_lesion(ras)))
        for number in added:
            self.table.select(number)

    def _edit(self) -> None:
        if review := self.review:
            self.ui.overlays.checked = False
            chosen = next(filter(None, map(review.segment_id, self.table.selection)), None)
            views.open_editor(review.segmentation, review.part("reference") or review.probability, chosen)

    def _switch_overlays(self) -> None:
        if self.ui.overlays.checked:
            self._restore = views.hide_overlays()
            self.highlight.hide()
            return
        while self._restore:
            self._restore.pop()()
        self._follow_selection(jump=False)

    def _switch_planes(self) -> None:
        self.ui.overlays.checked = False
        if self.review and self.ui.planes.checked:
            views.show_three_planes(
                self.review.part("reference"), self.review.probability, self.review.segmentation
            )
        elif self.review:
            self.review.segmentation.RemoveClosedSurfaceRepresentation()
            self._display()
        self._follow_selection()

    def _choose_folder(self) -> None:
        if self.review and (
            parent := qt.QFileDialog.getExistingDirectory(self.widget, _("Save the report in"))
        ):
            name = re.sub(r"[^\w -]+", "_", self.review.label).strip()[:80]
            self.save(unused_path(Path(parent) / f"{name} {self.review.kind.ALGORITHM}".strip()))
