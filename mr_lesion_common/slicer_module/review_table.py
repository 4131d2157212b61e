"""The part of a panel that lists the lesions, with Accept, Reject, Edit and Save."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from ..execution.job import Job
from ..io.output import display, unused_path
from ..measures.lesions import CENTRE_COLUMNS
from ..report import write_result
from . import views
from .form import connect
from .job_bar import JobBar
from .nodes import Node
from .review import ACCEPTED, REJECTED, Review

SHORT_TITLES = {"Lesion": "#", "Volume (mL)": "mL", "Longest diameter (mm)": "mm"}


class ReviewTable:
    def __init__(self, bar: JobBar) -> None:
        self.widget = slicer.util.loadUI(str(Path(__file__).with_name("ReviewTable.ui")))
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.ui.lesions.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        self.bar = bar
        self.review: Review | None = None
        self._observers: list[tuple[Node, int]] = []
        self.edits = qt.QTimer()
        self.edits.setSingleShot(True)
        self.edits.setInterval(300)
        connect(self.edits, "timeout()", lambda: self._act(lambda review: review.refresh()))
        connect(self.ui.lesions, "cellClicked(int,int)", self._jump)
        connect(self.ui.lesions, "itemSelectionChanged()", self._enable)
        connect(self.ui.accept, "clicked()", lambda: self._judge(ACCEPTED))
        connect(self.ui.reject, "clicked()", lambda: self._judge(REJECTED))
        connect(self.ui.edit, "clicked()", lambda: self._act(self._edit))
        connect(self.ui.save, "clicked()", self._choose_folder)
        self.show(None)

    def show(self, review: Review | None) -> None:
        """List the lesions as last measured, and follow further edits."""
        for node, observer in self._observers:
            node.RemoveObserver(observer)
        self.review, self._observers = review, []
        self.widget.visible = review is not None
        self.edits.stop()
        if review is None:
            return
        events = slicer.vtkSegmentation
        for event in (events.SourceRepresentationModified, events.SegmentAdded, events.SegmentRemoved):
            self._observers.append(
                (review.segmentation, review.segmentation.AddObserver(event, lambda *_: self.edits.start()))
            )
        original, table = review.original, self.ui.lesions
        self.ui.headline.text = review.headline
        self.ui.notes.text = " ".join([*original.notes(review.listed), *original.record["warnings"]])
        columns = [name for name in original.COLUMNS if name not in CENTRE_COLUMNS] + ["Review"]
        table.setColumnCount(len(columns))
        table.setRowCount(len(review.listed))
        for index, name in enumerate(columns):
            title = qt.QTableWidgetItem(_((SHORT_TITLES | original.SHORT_TITLES).get(name, name)))
            title.setToolTip(name)
            table.setHorizontalHeaderItem(index, title)
            for line, row in enumerate(review.listed):
                cell = qt.QTableWidgetItem(display(row[name]))
                if REJECTED in str(row["Review"]):
                    cell.setForeground(qt.QBrush(qt.QColor("gray")))
                table.setItem(line, index, cell)
        table.setFixedHeight(
            table.horizontalHeader().sizeHint.height() + 24 * min(len(review.listed), 7) + 20
        )
        table.visible = bool(review.listed)
        self._enable()

    def save(self, folder: Path) -> None:
        def start(review: Review) -> None:
            self.bar.start(
                Job(write_result, review.result(), folder),
                lambda _none: self.open_report(folder),
            )

        self._act(start)

    def open_report(self, folder: Path) -> None:
        self.bar.say(_("Saved in {folder}").format(folder=folder))
        if not slicer.app.testingEnabled():
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(folder / "report.html")))

    def _choose_folder(self) -> None:
        if self.review and (
            parent := qt.QFileDialog.getExistingDirectory(self.widget, _("Save the report in"))
        ):
            self.save(unused_path(Path(parent) / self.review.kind.ALGORITHM))

    def _act(self, action: Callable[[Review], object]) -> None:
        if self.review and self.review.whole:
            with self.bar.reporting():
                action(self.review)
        self.show(self.review if self.review and self.review.whole else None)

    def _selected(self) -> list[int]:
        rows = self.ui.lesions.selectionModel().selectedRows()
        return [int(self.ui.lesions.item(index.row(), 0).text()) for index in rows]

    def _enable(self) -> None:
        self.ui.accept.enabled = self.ui.reject.enabled = bool(
            self.ui.lesions.selectionModel().selectedRows()
        )

    def _judge(self, verdict: str) -> None:
        def judge(review: Review) -> None:
            for number in self._selected():
                review.judge(number, verdict)

        self._act(judge)

    def _jump(self) -> None:
        if self.review and self.ui.lesions.currentRow() >= 0:
            views.jump(self.review.centre(int(self.review.listed[self.ui.lesions.currentRow()]["Lesion"])))

    def _edit(self, review: Review) -> None:
        chosen = [
            entry
            for entry in review.entries()
            if entry.number in self._selected() and entry.verdict != REJECTED
        ]
        open_editor(
            review.segmentation,
            review.part("reference") or review.probability,
            chosen[0].segment_id if chosen else None,
        )


def open_editor(segmentation: Node, volume: Node, segment_id: str | None) -> None:
    """Go to Segment Editor, with the brush ready."""
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.modules.segmenteditor.widgetRepresentation().self().editor
    editor.setSegmentationNode(segmentation)
    editor.setSourceVolumeNode(volume)
    if segment_id:
        editor.setCurrentSegmentID(segment_id)
        editor.setActiveEffectByName("Paint")
