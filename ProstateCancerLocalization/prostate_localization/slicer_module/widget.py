"""The prostate panel."""

from pathlib import Path
from typing import Any, ClassVar, cast

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from mr_lesion_common.errors import InputError
from mr_lesion_common.execution.job import Job
from mr_lesion_common.geometry import swap_lps_ras
from mr_lesion_common.io.output import unused_path
from mr_lesion_common.slicer_module import dependencies, nodes, views
from mr_lesion_common.slicer_module.form import connect
from mr_lesion_common.slicer_module.nodes import Node
from mr_lesion_common.slicer_module.panel import Panel
from mr_lesion_common.slicer_module.review import Review
from mr_lesion_common.slicer_module.review_table import open_editor

from ..channels import DCE_MAPS, labels
from ..classifier.model import choose_model
from ..evaluation.report import evaluate
from ..result import ProstateResult
from ..settings import PRESETS, Settings
from ..training.fitting import train_cohort
from .logic import ProstateCancerLocalizationLogic
from .stack import Stack

WHOLE, SHOWN, PICKED = SCOPES = ("whole", "shown", "picked")
SELECTORS = ("t2", "adc", "hbv", "dce")


class ProstateCancerLocalizationWidget(Panel):
    SAVED = (
        *SELECTORS,
        "dceType",
        "pz",
        "pzSegment",
        "scope",
        "slice",
        "sensitivity",
        "crf",
        "register",
        "series",
        "seriesPath",
        "cohort",
        "preset",
        "results",
        "model",
    )
    CHOICES: ClassVar = {"dceType": tuple(DCE_MAPS), "scope": SCOPES, "preset": tuple(PRESETS)}
    NUMBERED_CHOICES: ClassVar = {
        "dceType": ("ktrans", "kep", "kel", "iauc30", "iauc60", "iauc90"),
        "scope": ("whole", "shown", "picked"),
        "preset": ("default", "paper"),
    }
    STARTERS = ("makeDce", "makeDwi", "train", "evaluate")

    def build(self) -> None:
        self.logic = ProstateCancerLocalizationLogic()
        self._stack: tuple[object, Stack] | None = None
        self._view: Node = None
        self.on_click(self.ui.draw, self._draw)
        self.on_click(self.ui.makeDce, lambda: self._make_maps("dce"))
        self.on_click(self.ui.makeDwi, lambda: self._make_maps("dwi"))
        self.on_click(self.ui.train, self._train)
        self.on_click(self.ui.evaluate, self._evaluate)
        self.scrolled = qt.QTimer()
        self.scrolled.setSingleShot(True)
        connect(self.scrolled, "timeout()", self._follow_view)

    def enter(self) -> None:
        self._stack = None  # The PZ may have been edited meanwhile.
        super().enter()

    def prefill(self) -> None:
        for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            if not self.hasObserver(view, vtk.vtkCommand.ModifiedEvent, self._view_moved):
                self.addObserver(view, vtk.vtkCommand.ModifiedEvent, self._view_moved)
        found = self.logic.suggest()
        self.offer("dce", found.get(self._dce))
        for name in ("t2", "adc", "hbv"):
            self.offer(name, found.get(name))
        if "pz" in found and self.offer("pz", found["pz"][0]) and found["pz"][1]:
            self.ui.pzSegment.setCurrentSegmentID(found["pz"][1])

    def check(self) -> None:
        ui, pz, channels = self.ui, self.ui.pz.currentNode(), self._channels()
        ui.pzSegment.visible = bool(pz and pz.IsA(nodes.SEGMENTATION))
        ui.slice.visible = self.form.choice("scope") == PICKED
        ui.draw.enabled = bool(channels)
        ui.basis.text = "–"
        if channels:
            model = choose_model(channels, self.path("model"))
            ui.basis.text = f"{labels(model.channels)}: {model.basis()}."
        self.logic.check(channels, pz, self.path("model"))
        drawn = self._slices().drawn
        if (ui.slice.minimum, ui.slice.maximum) != (drawn[0], drawn[-1]):
            ui.slice.maximum, ui.slice.minimum = drawn[-1], drawn[0]
        self._slice()

    def changed(self, name: str) -> None:
        ui = self.ui
        if name == "pz":
            pz = ui.pz.currentNode()
            ui.pzSegment.setCurrentNode(pz if pz and pz.IsA(nodes.SEGMENTATION) else None)
            if pz and (segment := self.logic.pz_segment(pz)):
                ui.pzSegment.setCurrentSegmentID(segment)
        if name in ("slice", "scope") and self.form.choice("scope") == PICKED and self._stack:
            self._step_views(int(ui.slice.value))
        if name not in ("sensitivity", "crf"):
            self.refresh()
        if name in ("slice", "scope", "sensitivity", "crf"):
            self._adjust()

    def apply(self) -> None:
        self._stack = None
        ui = self.ui
        settings = Settings(
            self.path("model"), self._slice(), ui.sensitivity.value, ui.crf.checked, ui.register.checked
        )
        review = self.logic.predict(
            pz=ui.pz.currentNode(), segment=self._segment(), settings=settings, **self._channels()
        )
        review.save("pz", self._pz_key())
        self.present(review)
        self._display(review)

    def _display(self, review: Review) -> None:
        result = cast(ProstateResult, review.original)
        moved, index = result.record["moved_mm"], result.record["settings"]["slice"]
        volumes = [
            review.part(f"map-{name}" if name in moved else f"input-{name}") for name in result.study.channels
        ]
        logics = views.show_side_by_side(volumes, review.probability, result.maps["pz"], 18)
        views.show_probability(review.probability, logics, _("Cancer\nprobability"))
        if self.ui.pz.currentNode().IsA(nodes.LABEL_MAP):  # A segment shows itself.
            views.outline_labels(review.part("map-pz"), logics)
        views.outline(review.segmentation)
        views.outline(review.rejected, width=1)
        if review.listed or index is not None:
            first = review.listed and int(review.listed[0]["Lesion"])
            views.jump(review.centre(first) if index is None else swap_lps_ras(self._slices().centre(index)))  # type: ignore[arg-type]

    def _adjust(self) -> None:
        if not self.review or not self.review.whole:
            return
        changes = {"sensitivity": self.ui.sensitivity.value, "crf": self.ui.crf.checked}
        try:
            if self.review.load("pz") == self._pz_key():  # Another mask counts its slices differently.
                changes["slice"] = self._slice()
        except InputError:
            return  # The reason stands under Apply.
        if not changes.items() <= self.review.original.record["settings"].items():
            self.bar.say("")
            with self.bar.reporting():
                self.logic.adjust(self.review, **changes)
            self.table.show(self.review)

    @property
    def _dce(self) -> str:
        return self.form.choice("dceType")

    def _channels(self) -> dict[str, Node]:
        chosen = {
            self._dce if name == "dce" else name: getattr(self.ui, name).currentNode() for name in SELECTORS
        }
        return {name: node for name, node in chosen.items() if node}

    def _segment(self) -> str | None:
        return self.ui.pzSegment.currentSegmentID() or None

    def _pz_key(self) -> list[Any]:
        pz = self.ui.pz.currentNode()
        return [pz and pz.GetName(), self._segment()]

    def _slices(self) -> Stack:
        pz = self.ui.pz.currentNode()
        if pz is None:
            raise InputError(_("Choose the peripheral zone."))
        key = pz, self._segment(), pz.GetParentTransformNode()
        if self._stack is None or self._stack[0] != key:
            self._stack = key, Stack(self.logic.read_pz(pz, self._segment()))
        return self._stack[1]

    def _shown(self) -> int | None:
        """The slice in the view that moved last, or else in the first that lies along the slices."""
        ordered = sorted(views.slice_nodes(), key=lambda view: view is not self._view)
        indices = (self._slices().shown(*views.plane(view)) for view in ordered)
        return next((index for index in indices if index is not None), None)

    def _slice(self) -> int | None:
        if self.form.choice("scope") == WHOLE:
            return None
        index = int(self.ui.slice.value) if self.form.choice("scope") == PICKED else self._shown()
        if index not in self._slices().drawn:
            raise InputError(_("The PZ is not on this slice. Scroll to one that it is drawn on."))
        return index

    def _step_views(self, index: int) -> None:
        stack = self._slices()
        for view in views.slice_nodes():
            if stack.shown(*views.plane(view)) not in (None, index):
                view.JumpSliceByOffsetting(*swap_lps_ras(stack.centre(index)))

    def _view_moved(self, view: Node, _event: str) -> None:
        if self.parent.isEntered and self.form.choice("scope") != WHOLE and view.IsMappedInLayout():
            self._view = view
            self.scrolled.start(0)

    def _follow_view(self) -> None:
        if self.form.node is None or self._stack is None or self.ui.pz.currentNode() is None:
            return
        if self.form.choice("scope") == SHOWN:
            self.changed("slice")
        elif (index := self._shown()) in self._slices().drawn:
            self.ui.slice.value = index

    def _draw(self) -> None:
        volume, pz, segment = next(iter(self._channels().values())), self.ui.pz.currentNode(), self._segment()
        if not (pz and segment):
            pz, segment = self.logic.new_pz(volume)
            self.ui.pz.setCurrentNode(pz)
        slicer.util.setSliceViewerLayers(background=volume, rotateToVolumePlane=True)
        open_editor(pz, volume, segment)

    def _make_maps(self, kind: str) -> None:
        def done(maps: dict[str, Any]) -> None:
            made = self.logic.add_maps(maps)
            for name, node in made.items():
                if name in ("adc", "hbv") or name == self._dce:
                    getattr(self.ui, "dce" if kind == "dce" else name).setCurrentNode(node)
            self.bar.say(_("New volumes: {names}.").format(names=labels(made)))

        series = self.ui.series.currentNode() or self.needed_path(
            "seriesPath", _("Choose the series, or its DICOM folder.")
        )
        self.bar.start(self.logic.start_maps(kind, series), done)

    def _cohort(self, name: str) -> tuple[Path, Path]:
        cohort = self.needed_path("cohort", _("Choose the cohort: a folder of case folders."))
        return cohort, unused_path(self.needed_path("results", _("Choose a folder for the results.")) / name)

    def _train(self) -> None:
        def done(model: Any) -> None:
            self.ui.model.currentPath = str(output)
            self.bar.say(_("The new model is now in use: {basis}.").format(basis=model.basis()))

        cohort, output = self._cohort("prostate-model.json")
        recipe = PRESETS[self.form.choice("preset")]
        self.bar.start(Job(train_cohort, cohort, output, recipe), done)

    def _evaluate(self) -> None:
        cohort, output = self._cohort("prostate-evaluation")
        dependencies.ensure(dependencies.EVALUATION)
        self.bar.start(
            Job(evaluate, cohort, output),
            lambda _rows: self.table.open_report(output),
        )
