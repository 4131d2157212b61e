"""The MS lesion panel."""

from pathlib import Path
from typing import ClassVar

from slicer.i18n import tr as _

from mr_lesion_common.errors import InputError
from mr_lesion_common.execution.job import Job
from mr_lesion_common.geometry import swap_lps_ras
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.output import unused_path
from mr_lesion_common.network.schedule import DEVICES
from mr_lesion_common.progress import duration
from mr_lesion_common.result import Result
from mr_lesion_common.slicer_module import dependencies, nodes, views
from mr_lesion_common.slicer_module.nodes import Node
from mr_lesion_common.slicer_module.panel import Panel
from mr_lesion_common.slicer_module.review import Review

from ..adaptation.duration import estimate_seconds
from ..change.result import ChangeResult
from ..evaluation.comparison import train_and_compare
from ..files import segment_case
from ..result import LesionResult
from ..settings import RECIPES, SHIPPED_MODEL, Settings
from .display import show_change, show_lesions
from .logic import LesionTestTimeUDALogic

ADAPTATIONS = ("none", "quick", "paper")


class LesionTestTimeUDAWidget(Panel):
    SAVED = (
        "flair",
        "earlier",
        "brain",
        "brainSegment",
        "adapt",
        "device",
        "source",
        "model",
        "cohort",
        "preset",
        "steps",
        "results",
    )
    CHOICES: ClassVar = {"adapt": ADAPTATIONS, "device": DEVICES, "preset": tuple(RECIPES)}
    NUMBERED_CHOICES: ClassVar = {
        "adapt": ("none", "quick", "thorough", "paper"),
        "device": ("auto", "cpu", "cuda"),
        "preset": ("compact", "paper"),
    }
    STARTERS = ("train",)
    KINDS = (LesionResult, ChangeResult)

    def build(self) -> None:
        self.logic = LesionTestTimeUDALogic()
        self.titles = [self.ui.adapt.itemText(index) for index in range(len(ADAPTATIONS))]
        self.on_click(self.ui.train, self._train)

    def prefill(self) -> None:
        self.offer("flair", self.logic.suggest())
        self.offer("brain", self.logic.suggest_brain())

    def scans(self) -> dict[str, Node]:
        return {role: node for role in ("flair", "earlier") if (node := getattr(self.ui, role).currentNode())}

    def continues(self, review: Review) -> bool:
        return review.part("reference") is self.ui.flair.currentNode() and (
            review.inputs.get("earlier") is self.ui.earlier.currentNode()
            and (review.kind is ChangeResult) == bool(self.ui.earlier.currentNode())
        )

    def choose_inputs(self, review: Review) -> None:
        self.ui.flair.setCurrentNode(review.part("reference"))
        self.ui.brain.setCurrentNode(review.inputs.get("brain"))
        if review.kind is ChangeResult:
            self.ui.earlier.setCurrentNode(review.inputs.get("earlier"))

    def start_case(self, case: Case, output: Path) -> Job[None]:
        settings = self._settings(self.form.choice("adapt"))
        if settings.plan:
            dependencies.ensure_torch()
        return Job(segment_case, case, output, settings)

    def load_case(self, case: Case, folder: Path) -> Review:
        return self.logic.load_case(case, folder)

    def check(self) -> None:
        ui, brain, earlier = self.ui, self.ui.brain.currentNode(), self.ui.earlier.currentNode()
        ui.brain.enabled = ui.brainSegment.enabled = not earlier
        ui.apply.text = _("Compare") if earlier else _("Apply")
        ui.brainSegment.visible = bool(brain and brain.IsA(nodes.SEGMENTATION))
        ui.changes.visible = bool(self.review and self.review.part("changes"))
        slices_mm = [max(node.GetSpacing()) for node in self.scans().values()] or [3.0]
        for index, (name, title) in enumerate(zip(ADAPTATIONS, self.titles, strict=True)):
            try:
                note, enabled = duration(estimate_seconds(self._settings(name), slices_mm)), True
                note += _(", after installing PyTorch") * (name != "none" and not dependencies.has_torch())
            except InputError:
                note, enabled = _("needs source scans and your own model"), False
            ui.adapt.setItemText(index, f"{title} ({note})")
            ui.adapt.model().item(index).setEnabled(enabled)
        if earlier:
            self.logic.check_visits(earlier, ui.flair.currentNode())
        else:
            self.logic.check(ui.flair.currentNode(), brain)
        self._settings(self.form.choice("adapt"))

    def changed(self, name: str) -> None:
        if (
            name == "flair"
            and self.review
            and self.ui.flair.currentNode() is not self.review.part("reference")
        ):
            self.ui.brain.setCurrentNode(None)  # It was the last patient's.
            if self.ui.earlier.currentNode() is self.review.inputs.get("earlier"):
                self.ui.earlier.setCurrentNode(None)
        if name == "brain":
            brain = self.ui.brain.currentNode()
            self.ui.brainSegment.setCurrentNode(brain if brain and brain.IsA(nodes.SEGMENTATION) else None)
        if name == "preset":
            self.ui.steps.value = RECIPES[self.form.choice("preset")].schedule.steps
        self.refresh()

    def apply(self) -> None:
        ui, scans, settings = self.ui, self.scans(), self._settings(self.form.choice("adapt"))
        review: Review | None = None
        earlier, flair = self.earlier_review(), scans["flair"]
        brain = None if "earlier" in scans else ui.brain.currentNode()

        def put(result: Result, **where: Review | None) -> Review:
            if isinstance(result, ChangeResult):
                return self.logic.show_change(result, scans["earlier"], flair, **where)
            return self.logic.show(result, flair, **where)

        def show(result: Result) -> None:
            nonlocal review
            if any(scan.GetScene() is None for scan in scans.values()):
                raise InputError(_("The FLAIR was removed from the scene. Load it, and apply again."))
            if review is None or not review.whole:
                review = put(result, earlier=earlier if earlier and earlier.whole else None)
                review.set_inputs({"brain": brain})
                self.replace_with(review, earlier)
                return
            put(result, review=review)
            if self.review and self.review.node is review.node:
                self._show_adapted(review)
            elif changes := review.part("changes"):  # The reader has turned to another result.
                changes.SetDisplayVisibility(False)

        job = (
            self.logic.start_comparison(scans["earlier"], flair, settings)
            if "earlier" in scans
            else self.logic.start(
                flair, settings, brain=brain, segment=ui.brainSegment.currentSegmentID() or None
            )
        )
        self.bar.start(job, show, show)

    def _show_adapted(self, review: Review) -> None:
        """The views are left alone while the reader is painting in them."""
        if self.parent.isEntered and review.part("changes"):
            was = next((views.plane(view)[0] for view in views.slice_nodes()), None)
            self.reading.ui.overlays.checked = self.reading.ui.planes.checked = False
            self.display(review)
            if was is not None:
                views.jump(swap_lps_ras(was))
        elif changes := review.part("changes"):
            changes.SetDisplayVisibility(False)
        self.reading.show(review)
        self.refresh()

    def display(self, review: Review) -> None:
        (show_change if review.kind is ChangeResult else show_lesions)(review)

    def _settings(self, adapt: str) -> Settings:
        return Settings(adapt, self.path("model"), self.path("source"), self.form.choice("device"))

    def _train(self) -> None:
        cohort = self.needed_path("cohort", _("Choose the cohort: a folder of case folders."))
        output = unused_path(
            self.needed_path("results", _("Choose a folder for the model.")) / "lesion-model.safetensors"
        )
        recipe = RECIPES[self.form.choice("preset")].with_schedule(steps=self.ui.steps.value)
        dependencies.ensure_torch()
        if recipe.preprocessing == "paper":
            dependencies.ensure({"nilearn": "nilearn>=0.10"})
        present = self._settings("none")
        start = (present.model or SHIPPED_MODEL) if recipe.preprocessing == "standard" else None
        self.bar.start(
            Job(train_and_compare, cohort, output, recipe, start, present),
            lambda found: self.offer_model(found, "model"),
        )
