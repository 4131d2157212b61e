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
from mr_lesion_common.slicer_module import dependencies, nodes, views
from mr_lesion_common.slicer_module.nodes import Node
from mr_lesion_common.slicer_module.panel import Panel
from mr_lesion_common.slicer_module.review import Review

from ..adaptation.duration import estimate_seconds
from ..evaluation.comparison import train_and_compare
from ..files import segment_case
from ..result import LesionResult
from ..settings import ADAPTATIONS, RECIPES, SHIPPED_MODEL, Settings
from .logic import CHANGES, LesionTestTimeUDALogic


class LesionTestTimeUDAWidget(Panel):
    SAVED = (
        "flair",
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
    KIND = LesionResult

    def build(self) -> None:
        self.logic = LesionTestTimeUDALogic()
        self.titles = [self.ui.adapt.itemText(index) for index in range(len(ADAPTATIONS))]
        self.on_click(self.ui.train, self._train)

    def prefill(self) -> None:
        self.offer("flair", self.logic.suggest())
        self.offer("brain", self.logic.suggest_brain())

    def scans(self) -> dict[str, Node]:
        return {"flair": flair} if (flair := self.ui.flair.currentNode()) else {}

    def choose_inputs(self, review: Review) -> None:
        self.ui.flair.setCurrentNode(review.part("reference"))
        self.ui.brain.setCurrentNode(review.inputs.get("brain"))

    def start_case(self, case: Case, output: Path) -> Job[None]:
        settings = self._settings(self.form.choice("adapt"))
        if settings.plan:
            dependencies.ensure_torch()
        return Job(segment_case, case, output, settings)

    def load_case(self, case: Case, folder: Path) -> Review:
        return self.logic.load_case(case, folder)

    def check(self) -> None:
        ui, brain = self.ui, self.ui.brain.currentNode()
        ui.brainSegment.visible = bool(brain and brain.IsA(nodes.SEGMENTATION))
        ui.changes.visible = bool(self.review and self.review.part("changes"))
        for index, (name, title) in enumerate(zip(ADAPTATIONS, self.titles, strict=True)):
            try:
                note, enabled = duration(estimate_seconds(self._settings(name))), True
                note += _(", after installing PyTorch") * (name != "none" and not dependencies.has_torch())
            except InputError:
                note, enabled = _("needs source scans and your own model"), False
            ui.adapt.setItemText(index, f"{title} ({note})")
            ui.adapt.model().item(index).setEnabled(enabled)
        self.logic.check(ui.flair.currentNode(), brain)
        self._settings(self.form.choice("adapt"))

    def changed(self, name: str) -> None:
        if (
            name == "flair"
            and self.review
            and self.ui.flair.currentNode() is not self.review.part("reference")
        ):
            self.ui.brain.setCurrentNode(None)  # It was the last patient's.
        if name == "brain":
            brain = self.ui.brain.currentNode()
            self.ui.brainSegment.setCurrentNode(brain if brain and brain.IsA(nodes.SEGMENTATION) else None)
        if name == "preset":
            self.ui.steps.value = RECIPES[self.form.choice("preset")].schedule.steps
        self.refresh()

    def apply(self) -> None:
        ui, flair = self.ui, self.ui.flair.currentNode()
        review: Review | None = None
        earlier = self.earlier_review()

        def show(result: LesionResult) -> None:
            nonlocal review
            if flair.GetScene() is None:
                raise InputError(_("The FLAIR was removed from the scene. Load it, and apply again."))
            if review is None or not review.whole:
                review = self.logic.show(
                    result, flair, earlier=earlier if earlier and earlier.whole else None
                )
                review.set_inputs({"brain": inputs["brain"]})
                self.replace_with(review, earlier)
                return
            self.logic.show(result, flair, review)
            if self.review and self.review.node is review.node:
                self._show_adapted(review)
            elif changes := review.part("changes"):  # The reader has turned to another result.
                changes.SetDisplayVisibility(False)

        inputs = {"brain": ui.brain.currentNode(), "segment": ui.brainSegment.currentSegmentID() or None}
        self.bar.start(
            self.logic.start(flair, self._settings(self.form.choice("adapt")), **inputs), show, show
        )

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
        """One view; or once adapted, before on the left and after on the right."""
        changes, volume = review.part("changes"), review.part("reference") or review.part("map-flair")
        logics = views.show_side_by_side(
            [volume] * (2 if changes else 1), review.probability, review.original.maps["brain"], 8
        )
        views.outline(review.segmentation, width=1)
        views.outline(review.rejected, width=1)
        if changes and logics:
            before, after = (logic.GetSliceNode().GetID() for logic in logics)
            left = changes.GetDisplayNode()
            if changes.GetNumberOfDisplayNodes() < 2:
                changes.AddAndObserveDisplayNodeID(
                    review.scene.AddNewNodeByClass(left.GetClassName()).GetID()
                )
            right = changes.GetNthDisplayNode(1)
            views.outline(changes, width=1)
            right.SetOpacity2DFill(1)
            right.SetVisibility2DOutline(False)
            for key, name in nodes.segment_names(changes).items():
                left.SetSegmentVisibility(key, name == next(iter(CHANGES)))
                right.SetSegmentVisibility(key, name != next(iter(CHANGES)))
            left.AddViewNodeID(before)
            right.AddViewNodeID(after)
            views.hide_in(review.segmentation, before)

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
