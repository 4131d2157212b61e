"""The strip of a panel that runs one background job: progress, time left, losses, Cancel and messages."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from ..errors import InputError, JobFailed, explain
from ..execution.job import Job
from ..progress import Step, TimeLeft
from .form import connect

PENS = ("#d9534f", "#428bca", "#5cb85c", "#f0ad4e")


class JobBar:
    def __init__(self, changed: Callable[[], None]) -> None:
        self.widget = slicer.util.loadUI(str(Path(__file__).with_name("JobBar.ui")))
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.changed = changed
        self.job: Job | None = None
        self.losses: dict[str, list[float]] = {}
        self.timer = qt.QTimer()
        self.timer.setInterval(40)
        connect(self.timer, "timeout()", self._poll)
        connect(self.ui.cancel, "clicked()", self.cancel)
        connect(self.ui.stop, "clicked()", self._stop)
        self.ui.running.hide()
        self.say("")

    def start(
        self, job: Job, done: Callable[[Any], None], preview: Callable[[Any], None] | None = None
    ) -> None:
        self.job, self._done, self._preview = job, done, preview
        self.losses, self._time_left = {}, TimeLeft()
        self.say("")
        self.ui.plot.hide()
        self._show(Step(_("Starting")))
        self.ui.running.show()
        self.timer.start()
        self.changed()

    def cancel(self) -> None:
        if self.job:
            self._end()
            self.say(_("Cancelled."))

    def say(self, text: str, *, error: bool = False) -> None:
        """Messages stay in the panel and out of the log, as they may name a patient's files."""
        self.ui.message.text = text
        self.ui.message.styleSheet = "color: #d9342b; font-weight: bold" if error else ""
        self.ui.message.visible = bool(text)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show what goes wrong in the block. A fault of the program is raised as well."""
        try:
            yield
        except Exception as error:
            self.say(explain(error), error=True)
            if not isinstance(error, InputError | JobFailed | OSError | MemoryError):
                raise

    def _stop(self) -> None:
        if self.job:
            self.job.stop_early()

    def _poll(self) -> None:
        job, finished = self.job, True
        if job is None:
            return
        self.timer.stop()  # Showing a preview processes events.
        with self.reporting():
            try:
                finished = job.poll(self._show, 0.01)
            finally:
                current = self.job is job
                if current and finished:
                    self._end()
                elif current:
                    self.timer.start()
            if current and finished:
                self._done(job.result)

    def _end(self) -> None:
        assert self.job
        self.timer.stop()
        self.job.cancel()
        self.job = None
        self.ui.running.hide()
        self.changed()

    def _show(self, step: Step) -> None:
        left = self._time_left(step, time.monotonic())
        self.ui.stage.text = f"{step.message}, {left}" if left else f"{step.message}…"
        self.ui.bar.setRange(0, step.total if step.total > 1 else 0)
        self.ui.bar.value = step.done
        self.ui.stop.visible = step.stoppable
        for name, value in step.losses.items():
            self.losses.setdefault(name, []).append(value)
        if step.losses:
            self._plot()
        if step.preview is not None and self._preview and self.job:
            self._preview(step.preview)

    def _plot(self) -> None:
        """Each loss term, averaged into at most 60 points."""
        width, height = max(self.ui.bar.width, 240), 80
        picture = qt.QPixmap(width, height)
        picture.fill(self.widget.palette.color(qt.QPalette.Base))
        painter = qt.QPainter(picture)
        painter.setRenderHint(qt.QPainter.Antialiasing)
        curves = {}
        for name, values in self.losses.items():
            size = len(values) // 60 + 1
            curves[name] = [
                sum(values[first : first + size]) / size for first in range(0, len(values) - size + 1, size)
            ]
        top = max(map(max, curves.values())) * 1.3 or 1
        for index, (name, curve) in enumerate(curves.items()):
            painter.setPen(qt.QColor(PENS[index % len(PENS)]))
            points = [
                qt.QPointF(width * step / max(len(curve) - 1, 1), height * (1 - value / top))
                for step, value in enumerate(curve)
            ]
            for start, end in pairwise(points):
                painter.drawLine(start, end)
            painter.drawText(
                4 + index * width // len(curves),
                13,
                _("Loss, {name}: {value:.2f}").format(name=name, value=curve[-1]),
            )
        painter.end()
        self.ui.plot.setPixmap(picture)
        self.ui.plot.show()
