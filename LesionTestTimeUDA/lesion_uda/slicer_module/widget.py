"""The MS lesion panel."""

from typing import ClassVar

from slicer.i18n import tr as _

from mr_lesion_common.errors import InputError
from mr_lesion_common.execution.job import Job
from mr_lesion_common.geometry import swap_lps_ras
from mr_lesion_common.io.output import unused_path
from mr_lesion_common.network.schedule import DEVICES
from mr_lesion_common.progress import duration
from mr_lesion_common.slicer_module import dependencies, nodes, views
from mr_lesion_common.slicer_module.panel import Panel
from mr_lesion_common.slicer_module.review import Review

from ..adaptation.duration import estimate_seconds
from ..result import LesionResult
from ..settings import ADAPTATIONS, RECIPES, SHIPPED_MODEL, Settings
from ..training.cohorts import train_cohorts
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

    def build(self) -> None:
        self.logic = LesionTestTimeUDALogic()
        self.titles = [self.ui.adapt.itemText(index) for index in range(len(ADAPTATIONS))]
        self.on_click(self.ui.train, self._train)

    def prefill(self) -> None:
        self.offer("flair", self.logic.suggest())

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
        if name == "brain":
            brain = self.ui.brain.currentNode()
            self.ui.brainSegment.setCurrentNode(brain if brain and brain.IsA(nodes.SEGMENTATION) else None)
        if name == "preset":
            self.ui.steps.value = RECIPES[self.form.choice("preset")].schedule.steps
        self.refresh()

    def apply(self) -> None:
        ui, flair = self.ui, self.ui.flair.currentNode()
        review: Review | None = None

        def show(result: LesionResult) -> None:
            nonlocal review
            if flair.GetScene() is None:
                raise InputError(_("The FLAIR was removed from the scene. Load it, and apply again."))
            first = review is None or not review.whole
            review = self.logic.show(result, flair, None if first else review)
            self.present(review)
            self._display(review, first)
            self.refresh()

        inputs = {"brain": ui.brain.currentNode(), "segment": ui.brainSegment.currentSegmentID() or None}
        self.bar.start(
            self.logic.start(flair, self._settings(self.form.choice("adapt")), **inputs), show, show
        )

    def _display(self, review: Review, first: bool) -> None:
        """One view; or once adapted, before on the left and after on the right."""
        changes, result = review.part("changes"), review.original
        if not (first or changes):
            return
        was = None if first else next((views.plane(view)[0] for view in views.slice_nodes()), None)
        logics = views.show_side_by_side(
            [review.part("reference")] * (2 if changes else 1), review.probability, result.maps["brain"], 8
        )
        views.outline(review.segmentation, width=1)
        views.outline(review.rejected, width=1)
        if was is not None:
            views.jump(swap_lps_ras(was))  # The user is already reading.
        elif review.listed:
            views.jump(review.centre(int(review.listed[0]["Lesion"])))
        if changes and logics:
            before, after = (logic.GetSliceNode().GetID() for logic in logics)
            left = changes.GetDisplayNode()
            changes.AddAndObserveDisplayNodeID(review.scene.AddNewNodeByClass(left.GetClassName()).GetID())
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
        def done(_result: None) -> None:
            self.ui.model.currentPath = str(output)
            self.bar.say(_("The new model is now in use."))

        cohort = self.needed_path("cohort", _("Choose the cohort: a folder of case folders."))
        output = unused_path(
            self.needed_path("results", _("Choose a folder for the model.")) / "lesion-model.safetensors"
        )
        recipe = RECIPES[self.form.choice("preset")].with_schedule(steps=self.ui.steps.value)
        dependencies.ensure_torch()
        if recipe.preprocessing == "paper":
            dependencies.ensure({"nilearn": "nilearn>=0.10"})
        start = SHIPPED_MODEL if recipe.preprocessing == "standard" else None
        self.bar.start(
            Job(train_cohorts, [cohort], output, recipe, start=start, device=self.form.choice("device")), done
        )
