"""The prostate panel."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, cast

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from mr_lesion_common.errors import InputError
from mr_lesion_common.execution.job import Job
from mr_lesion_common.geometry import resample, swap_lps_ras
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.output import unused_path
from mr_lesion_common.slicer_module import dependencies, nodes, views
from mr_lesion_common.slicer_module.form import connect
from mr_lesion_common.slicer_module.nodes import Node
from mr_lesion_common.slicer_module.panel import Panel
from mr_lesion_common.slicer_module.review import Review

from ..channels import DCE_MAPS, labels
from ..evaluation.comparison import train_and_compare
from ..evaluation.report import evaluate
from ..files import predict_case
from ..result import ProstateResult
from ..settings import PRESETS, ZONES, Settings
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
        "tzModel",
        "wholeGland",
        "psa",
        "heat",
        "zone",
    )
    CHOICES: ClassVar = {"dceType": tuple(DCE_MAPS), "scope": SCOPES, "preset": tuple(PRESETS), "zone": ZONES}
    NUMBERED_CHOICES: ClassVar = {
        "dceType": ("ktrans", "kep", "kel", "iauc30", "iauc60", "iauc90"),
        "scope": ("whole", "shown", "picked"),
        "preset": ("default", "paper"),
    }
    KEPT = ("model", "tzModel")
    KINDS = (ProstateResult,)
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
        self._follow_zones()

    def prefill(self) -> None:
        for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            if not self.hasObserver(view, vtk.vtkCommand.ModifiedEvent, self._view_moved):
                self.addObserver(view, vtk.vtkCommand.ModifiedEvent, self._view_moved)
        found = self.logic.suggest()
        self.offer("dce", found.get(self._dce))
        for name in ("t2", "adc", "hbv"):
            self.offer(name, found.get(name))
        if "pz" in found and not self.review and self.offer("pz", found["pz"][0]) and found["pz"][1]:
            self.ui.pzSegment.setCurrentSegmentID(found["pz"][1])

    def check(self) -> None:
        ui, pz, channels = self.ui, self.ui.pz.currentNode(), self.scans()
        ui.pzSegment.visible = bool(pz and pz.IsA(nodes.SEGMENTATION) and not self._whole_gland)
        ui.wholeGland.visible = bool(pz)
        ui.scope.enabled, ui.slice.visible = bool(pz), self._scope == PICKED
        ui.draw.enabled = bool(channels)
        ui.basis.text = "–"
        models = self.logic.check(channels, pz, self._models(), whole_gland=self._whole_gland)
        ui.basis.text = "\n".join(f"{zone.upper()}: {model.basis()}" for zone, model in models.items())
        if pz is None:
            return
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
            ui.wholeGland.checked = bool(
                pz and any(review.inputs.get("zones") is pz for review in self.reviews())
            )
        if name in SELECTORS and self._following and (node := getattr(ui, name).currentNode()):
            self._leave_other_patient(node)
        if name in ("slice", "scope") and self._scope == PICKED and self._stack:
            self._step_views(int(ui.slice.value))
        if name == "heat":
            views.show_foreground(ui.heat.checked)
        if name not in ("sensitivity", "crf", "heat"):
            self.refresh()
        if name in ("slice", "scope", "sensitivity", "crf", "psa") and self._following:
            self._adjust()

    def apply(self) -> None:
        self._stack, mask, earlier = None, self.ui.pz.currentNode(), self.earlier_review()
        masks = {"zones": mask} if self._whole_gland else {"pz": mask, "segment": self._segment()}
        review = self.logic.predict(
            **masks, settings=replace(self._settings(), slice=self._slice()), earlier=earlier, **self.scans()
        )
        review.save("segment", masks.get("segment"))
        self.replace_with(review, earlier)

    def choose_inputs(self, review: Review) -> None:
        ui, inputs, settings = self.ui, review.inputs, review.original.record["settings"]
        dce = next((name for name in DCE_MAPS if name in inputs), self._dce)
        self.form.choose("dceType", dce)
        for name in SELECTORS:
            getattr(ui, name).setCurrentNode(inputs.get(dce if name == "dce" else name))
        if mask := inputs.get("zones") or inputs.get("pz"):
            ui.pz.setCurrentNode(mask)
            ui.wholeGland.checked = "zones" in inputs
        if segment := review.load("segment"):
            ui.pzSegment.setCurrentSegmentID(segment)
        if settings["slice"] is None:
            self.form.choose("scope", WHOLE)
        ui.sensitivity.value, ui.crf.checked, ui.psa.value = (
            settings["sensitivity"],
            settings["crf"],
            settings.get("psa") or 0,
        )

    def start_case(self, case: Case, output: Path) -> Job[None]:
        return Job(predict_case, case, output, Settings(self._models(whole_gland="pz" not in case.files)))

    def load_case(self, case: Case, folder: Path) -> Review:
        return self.logic.load_case(case, folder, Settings(self._models(whole_gland="pz" not in case.files)))

    def display(self, review: Review) -> None:
        result = cast(ProstateResult, review.original)
        moved, index = result.record["moved_mm"], result.record["settings"]["slice"]
        volumes = [
            (name not in moved and review.part(f"input-{name}")) or review.part(f"map-{name}")
            for name in result.study.channels
        ]
        logics = views.show_side_by_side(volumes, review.probability, result.study.assessed, 18)
        views.show_probability(review.probability, logics, _("Score"))
        views.show_foreground(self.ui.heat.checked)
        if not any(
            node.IsA(nodes.SEGMENTATION) for node in review.inputs.values()
        ):  # A segment shows itself.
            views.outline_labels(review.part("map-pz"), logics)
        views.outline(review.segmentation)
        views.outline(review.rejected, width=1)
        if index is not None:
            views.jump(
                swap_lps_ras(
                    Stack(resample(result.study.assessed, result.probability, nearest=True)).centre(index)
                )
            )

    def _follow_zones(self) -> None:
        """Map again if the mask of the result has been corrected."""
        review, mask = self.review, self.ui.pz.currentNode()
        if review and review.whole and mask in review.inputs.values() and self.ui.apply.enabled:
            with slicer.util.WaitCursor(), self.bar.reporting():
                if review.load("mask") != self.logic.mask_digest(mask):
                    self.apply()

    def _leave_other_patient(self, chosen: Node) -> None:
        """What belongs to the last patient must not be applied to a new one."""
        ui, review, study = self.ui, self.review, nodes.provenance(chosen).study
        self._following = False
        if review and chosen not in review.inputs.values() and chosen is next(iter(self.scans().values())):
            ui.pz.setCurrentNode(None)
            ui.psa.value = 0
        found = self.logic.suggest(chosen)
        for name in SELECTORS if study else ():
            if (node := getattr(ui, name).currentNode()) and nodes.provenance(node).study not in ("", study):
                getattr(ui, name).setCurrentNode(found.get(self._dce if name == "dce" else name))
        self._following = True

    @property
    def _whole_gland(self) -> bool:
        return self.ui.pz.currentNode() is None or self.ui.wholeGland.checked

    @property
    def _scope(self) -> str:
        return self.form.choice("scope") if self.ui.pz.currentNode() else WHOLE

    def _models(self, whole_gland: bool | None = None) -> tuple[Path, ...]:
        both = self._whole_gland if whole_gland is None else whole_gland
        return tuple(filter(None, (self.path("model"), self.path("tzModel") if both else None)))

    def _settings(self) -> Settings:
        ui = self.ui
        return Settings(
            self._models(),
            None,
            ui.sensitivity.value,
            ui.crf.checked,
            ui.register.checked,
            ui.psa.value or None,
        )

    def _adjust(self) -> None:
        if not self.review or not self.review.whole:
            return
        changes = {
            "sensitivity": self.ui.sensitivity.value,
            "crf": self.ui.crf.checked,
            "psa": self.ui.psa.value or None,
        }
        try:
            # Another mask counts its slices differently. A scene of format 1 knew its mask only by name.
            mask = self.ui.pz.currentNode()
            if mask in self.review.inputs.values() or (
                mask and self.review.load("pz") == [mask.GetName(), self._segment()]
            ):
                changes["slice"] = self._slice()
        except InputError:
            return  # The reason stands under Apply.
        if any(self.review.original.record["settings"].get(name) != value for name, value in changes.items()):
            self.bar.say("")
            with self.bar.reporting():
                self.logic.adjust(self.review, **changes)
                self.worklist.note_work(self.review)
            self.reading.show(self.review)

    @property
    def _dce(self) -> str:
        return self.form.choice("dceType")

    def scans(self) -> dict[str, Node]:
        chosen = {
            self._dce if name == "dce" else name: getattr(self.ui, name).currentNode() for name in SELECTORS
        }
        return {name: node for name, node in chosen.items() if node}

    def _segment(self) -> str | None:
        return self.ui.pzSegment.currentSegmentID() or None

    def _slices(self) -> Stack:
        pz = self.ui.pz.currentNode()
        if pz is None:
            raise InputError(_("Choose the peripheral zone."))
        key = pz, self._segment(), self._whole_gland, pz.GetParentTransformNode()
        if self._stack is None or self._stack[0] != key:
            self._stack = (
                key,
                Stack(
                    nodes.read_labels(pz, "zone map")
                    if self._whole_gland
                    else self.logic.read_pz(pz, self._segment())
                ),
            )
        return self._stack[1]

    def _shown(self) -> int | None:
        """The slice in the view that moved last, or else in the first that lies along the slices."""
        ordered = sorted(views.slice_nodes(), key=lambda view: view is not self._view)
        indices = (self._slices().shown(*views.plane(view)) for view in ordered)
        return next((index for index in indices if index is not None), None)

    def _slice(self) -> int | None:
        if self._scope == WHOLE:
            return None
        index = int(self.ui.slice.value) if self._scope == PICKED else self._shown()
        if index not in self._slices().drawn:
            raise InputError(_("The mask is not on this slice. Scroll to one that it is drawn on."))
        return index

    def _step_views(self, index: int) -> None:
        stack = self._slices()
        for view in views.slice_nodes():
            if stack.shown(*views.plane(view)) not in (None, index):
                view.JumpSliceByOffsetting(*swap_lps_ras(stack.centre(index)))

    def _view_moved(self, view: Node, _event: str) -> None:
        if self.parent.isEntered and self._scope != WHOLE and view.IsMappedInLayout():
            self._view = view
            self.scrolled.start(0)

    def _follow_view(self) -> None:
        if self.form.node is None or self._stack is None or self.ui.pz.currentNode() is None:
            return
        if self._scope == SHOWN:
            self.changed("slice")
        elif (index := self._shown()) in self._slices().drawn:
            self.ui.slice.value = index

    def _draw(self) -> None:
        volume, pz, segment = next(iter(self.scans().values())), self.ui.pz.currentNode(), self._segment()
        if not (pz and segment):
            pz, segment = self.logic.new_pz(volume)
            self.ui.pz.setCurrentNode(pz)
        views.show_scan(volume)
        views.open_editor(pz, volume, segment)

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
        zone = self.form.choice("zone")
        cohort, output = self._cohort(f"prostate-{zone}-model.json")
        recipe, control = (
            replace(PRESETS[self.form.choice("preset")], zone=zone),
            "model" if zone == "pz" else "tzModel",
        )
        self.bar.start(
            Job(train_and_compare, cohort, output, recipe, self.path(control)),
            lambda found: self.offer_model(found, control),
        )

    def _evaluate(self) -> None:
        cohort, output = self._cohort("prostate-evaluation")
        dependencies.ensure(dependencies.EVALUATION)
        self.bar.start(
            Job(evaluate, cohort, output, zone=self.form.choice("zone")),
            lambda _rows: self.reading.open_report(output),
        )
