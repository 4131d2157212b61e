"""The table of lesions in a panel: sorted by any column, with a selection that stays on its lesions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import qt
from slicer.i18n import tr as _

from ..io.output import Row, display
from ..review.entries import REJECTED
from .form import connect

ROW_PIXELS, MAX_ROWS = 22, 5
MARKS = {"accepted": "✓", "rejected": "✗", "edited": "✎", "added": "+"}


class LesionTable:
    """`selected` is called whenever the user changes the selection, by any means."""

    def __init__(self, widget: Any, selected: Callable[[], None]) -> None:
        self.widget = widget
        self.rows: list[Row] = []
        self._columns: Sequence[str] = ()
        self._texts: list[list[str]] = []
        self.order = "Lesion", False
        header = widget.horizontalHeader()
        header.setSortIndicatorShown(True)
        header.setSortIndicator(0, qt.Qt.AscendingOrder)
        header.setMinimumSectionSize(20)
        header.setStretchLastSection(True)
        widget.verticalHeader().setMinimumSectionSize(ROW_PIXELS)
        widget.verticalHeader().setDefaultSectionSize(ROW_PIXELS)
        connect(
            header,
            "sectionClicked(int)",
            lambda: self.sort(
                header.sortIndicatorSection(), header.sortIndicatorOrder() == qt.Qt.DescendingOrder
            ),
        )
        connect(widget, "itemSelectionChanged()", selected)
        connect(widget, "cellClicked(int,int)", selected)

    @property
    def numbers(self) -> list[int]:
        """In the order shown."""
        return [int(row["Lesion"]) for row in self.rows]

    @property
    def selection(self) -> list[int]:
        return [
            int(self.rows[index.row()]["Lesion"]) for index in self.widget.selectionModel().selectedRows()
        ]

    def select(self, number: int) -> None:
        self.widget.setCurrentCell(
            self.numbers.index(number), 0, qt.QItemSelectionModel.ClearAndSelect | qt.QItemSelectionModel.Rows
        )

    def sort(self, column: int, descending: bool) -> None:
        self.order = self._columns[column], descending
        self.fill(self.rows)

    def set_columns(self, columns: Sequence[str], short_titles: Mapping[str, str]) -> None:
        self._columns = columns
        self.widget.setColumnCount(len(columns))
        for index, name in enumerate(columns):
            title = qt.QTableWidgetItem(_(short_titles.get(name, name)))
            title.setToolTip(name)
            self.widget.setHorizontalHeaderItem(index, title)

    def fill(self, rows: Sequence[Row]) -> None:
        """Only the rows that changed are written again."""
        table, selection, (column, descending) = self.widget, self.selection, self.order
        self.rows = sorted(rows, key=lambda row: row[column], reverse=descending)
        texts = [[_text(row, name) for name in self._columns] for row in self.rows]
        table.blockSignals(True)
        table.setRowCount(len(texts))
        for line, cells in enumerate(texts):
            for index, text in enumerate(cells if self._texts[line : line + 1] != [cells] else ()):
                cell = qt.QTableWidgetItem(text)
                if REJECTED in str(self.rows[line]["Review"]):
                    cell.setForeground(qt.QBrush(qt.QColor("gray")))
                table.setItem(line, index, cell)
        self._texts = texts
        if self.selection != selection:
            table.clearSelection()
            for number in set(selection[:1]) & set(self.numbers):
                self.select(number)
        table.blockSignals(False)
        for index, name in enumerate(self._columns):
            longest = max(
                [table.horizontalHeaderItem(index).text(), *(cells[index] for cells in texts)], key=len
            )
            table.setColumnWidth(
                index, qt.QFontMetrics(table.font).horizontalAdvance(longest) + (26 if name == column else 14)
            )
        table.setFixedHeight(
            table.horizontalHeader().sizeHint.height() + ROW_PIXELS * min(len(texts), MAX_ROWS) + 18
        )
        table.visible = bool(texts)


def _text(row: Row, column: str) -> str:
    if column == "Review":
        return "".join(mark for word, mark in MARKS.items() if word in str(row[column]))
    return display(row[column])
