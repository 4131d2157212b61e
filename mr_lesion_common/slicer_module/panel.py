"""What both panels do alike: state in the scene, one job at a time, Apply with its reason, and the review."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic, ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from .. import DISCLAIMER
from ..errors import InputError
from ..execution.job import Job
from ..io.cohort import Case
from ..measures.comparison import Comparison
from ..result import Result
from . import nodes, views
from .form import Choices, Form, connect
from .job_bar import JobBar
from .layouts import leave_our_layout
from .reading import Reading
from .review import Review
from .worklist_bar import WorklistBar


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    SAVED: tuple[str, ...] = ()
    """The names of the controls whose values are kept in the scene."""
    CHOICES: ClassVar[Choices] = {}
    NUMBERED_CHOICES: ClassVar[Choices] = {}
    """The names of each combo box's items: as they are, and as scenes of release 0.1 numbered them."""
    STARTERS: tuple[str, ...] = ()
    """The names of the buttons, besides Apply, that start a job."""
    KEPT: tuple[str, ...] = ("model",)
    """The paths that outlast a scene, unless another scene names its own."""
    KINDS: tuple[type[Result], ...]
    logic: Any

    def __init__(self, parent: Any = None) -> None:
        VTKObservationMixin.__init__(self)
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def build(self) -> None:
        """Create `logic` and connect the module's own controls."""
        raise NotImplementedError

    def prefill(self) -> None:
        """Choose inputs where none is chosen."""
        raise NotImplementedError

    def check(self) -> None:
        """Bring the module's own controls up to date; raise InputError with the reason if Apply cannot run."""
        raise NotImplementedError

    def apply(self) -> None:
        raise NotImplementedError

    def scans(self) -> dict[str, nodes.Node]:
        """The volumes that are chosen, by role."""
        raise NotImplementedError

    def choose_inputs(self, review: Review) -> None:
        """Set the controls to what a result was made from."""
        raise NotImplementedError

    def display(self, review: Review) -> None:
        """Lay a result out in the views."""
        raise NotImplementedError

    def start_case(self, case: Case, output: Path) -> Job[None]:
        raise NotImplementedError

    def load_case(self, case: Case, folder: Path) -> Review:
        raise NotImplementedError

    def continues(self, review: Review) -> bool:
        """Whether Apply would answer the same question as this result of a chosen scan."""
        return True

    def changed(self, name: str) -> None:
        self.refresh()

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        widget = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.layout.addWidget(widget)
        self.ui = slicer.util.childWidgetVariables(widget)
        self.ui.disclaimer.text = _(DISCLAIMER)
        self.bar = JobBar(self.refresh)
        self.reading = Reading(self.bar, self._display_again, self._worked)
        self.worklist = WorklistBar(self)
        self.ui.worklistPlace.layout().addWidget(self.worklist.widget)
        self._following = True
        self._results: list[nodes.Node] = []
        connect(self.reading.ui.results, "activated(int)", self._pick_result)
        self.shortcuts = [
            self._shortcut(key, action)
            for key, action in (self.reading.keys() | {"C": self.worklist.ui.next.click}).items()
        ]
        self.ui.adopt.hide()
        self.on_click(self.ui.adopt, lambda: self._adopt())
        self.ui.jobPlace.layout().addWidget(self.bar.widget)
        self.ui.reviewPlace.layout().addWidget(self.reading.widget)
        self.controls = {name: getattr(self.ui, name) for name in self.SAVED}
        for control in self.controls.values():
            if hasattr(control, "setMRMLScene"):
                control.setMRMLScene(slicer.mrmlScene)
        self.form = Form(self.controls, self._control_changed, self.CHOICES, self.NUMBERED_CHOICES)
        self.build()
        self.on_click(self.ui.apply, self.apply)
        self.later = qt.QTimer()
        self.later.setSingleShot(True)
        connect(self.later, "timeout()", self._nodes_changed)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._let_go)
        self.addObserver(scene, scene.StartImportEvent, self._stop_storing)
        self.addObserver(scene, scene.EndCloseEvent, self._closed)
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._take_up)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self._note_nodes)
        self._take_up()

    def cleanup(self) -> None:
        self._let_go()
        self.later.stop()
        self.removeObservers()
        for shortcut in self.shortcuts:
            shortcut.setParent(None)

    def enter(self) -> None:
        self._nodes_changed()
        for shortcut in self.shortcuts:
            shortcut.enabled = True

    def exit(self) -> None:
        self.reading.ui.add.checked = False
        for shortcut in self.shortcuts:
            shortcut.enabled = False

    @property
    def review(self) -> Review | None:
        return self.reading.review

    def on_click(self, button: Any, action: Callable[[], object]) -> None:
        def clicked() -> None:
            self.bar.say("")
            with slicer.util.WaitCursor(), self.bar.reporting():
                action()

        connect(button, "clicked()", clicked)

    def path(self, name: str) -> Path | None:
        text = getattr(self.ui, name).currentPath.strip()
        return Path(text) if text else None

    def needed_path(self, name: str, request: str) -> Path:
        if (path := self.path(name)) is None:
            raise InputError(request)
        return path

    def offer(self, name: str, node: nodes.Node | None) -> bool:
        """Fill an empty selector; but each node only once, so that the user can empty it again."""
        selector = getattr(self.ui, name)
        if (
            node is None
            or selector.currentNode()
            or self.form.node.HasNodeReferenceID("offered", node.GetID())
        ):
            return False
        self.form.node.AddNodeReferenceID("offered", node.GetID())
        selector.setCurrentNode(node)
        return True

    def refresh(self) -> None:
        if self.form.node is None:
            return
        try:
            self.check()
            reason = ""
        except InputError as error:
            reason = str(error)
        idle = self.bar.job is None
        self.ui.reason.text, self.ui.reason.visible = reason, bool(reason)
        self.ui.apply.enabled = idle and not reason
        for button in (self.reading.ui.save, *(getattr(self.ui, name) for name in self.STARTERS)):
            button.enabled = idle

    def reviews(self) -> list[Review]:
        """This job's results in the scene, oldest first."""
        kinds = {kind.ALGORITHM: kind for kind in self.KINDS}
        found = (
            Review(node, kinds[node.GetAttribute(nodes.OWNED)])
            for node in Review.nodes_in(slicer.mrmlScene, *self.KINDS)
            if Review.can_open(node)
        )
        return [review for review in found if review.whole]

    def earlier_review(self) -> Review | None:
        """The result whose verdicts and edits a new one of the chosen scans takes over."""
        chosen = set(self.scans().values())
        related = [
            review
            for review in (*self.reviews(), *filter(None, [self.review]))
            if chosen & {review.part("reference"), *review.inputs.values()} and self.continues(review)
        ]
        return related[-1] if related else None

    def present(self, review: Review | None, *, lay_out: bool = True) -> None:
        """Make `review` the current one, with its inputs chosen, and hide every other."""
        self.reading.ui.overlays.checked = False
        self.form.node.SetNodeReferenceID("result", review and review.node.GetID())
        for other in self.reviews():
            shown = bool(review and other.node is review.node)
            for part in (*other.parts.values(), *other.inputs.values()):
                if part.IsA(nodes.SEGMENTATION) and (
                    shown or not review or part not in review.inputs.values()
                ):
                    for index in range(part.GetNumberOfDisplayNodes()):
                        part.GetNthDisplayNode(index).SetVisibility(shown)
        self._hide_results()
        if review:
            self._following = False
            self.choose_inputs(review)
            self._following = True
            if lay_out:
                self.display(review)
                self.ui.inputs.collapsed = True
        else:
            for layers in (logic.GetSliceCompositeNode() for logic in views.slice_logics()):
                layers.SetForegroundVolumeID(None)
                layers.SetLabelVolumeID(None)
        self.reading.show(review)
        self._list_results()
        self.refresh()
        qt.QTimer.singleShot(100, self._scroll_to_table)

    def replace_with(self, review: Review, earlier: Review | None) -> None:
        """Present a new result. The `earlier` one goes, unless the reader worked on it."""
        self.present(review)
        if earlier:
            earlier.discard()
            self._list_results()
        self._worked()

    def offer_model(self, comparison: Comparison, control: str) -> None:
        """Show how a new model fared, and let the user decide."""

        def adopt() -> None:
            getattr(self.ui, control).currentPath = str(comparison.model)
            self.ui.adopt.hide()
            self.bar.say(_("The new model is now in use."))

        self._adopt = adopt
        self.bar.say(comparison.summary())
        self.ui.adopt.show()

    def _control_changed(self, name: str) -> None:
        self.changed(name)
        if self._following and self.controls[name].className() == "qMRMLNodeComboBox":
            self._follow_scans()

    def _follow_scans(self) -> None:
        """Show the latest result of the chosen scans; or none, and the new scan."""
        scans = self.scans()

        def fits(review: Review) -> bool:
            made_from = review.inputs or {next(iter(scans), ""): review.part("reference")}
            shared = set(made_from) & set(scans)
            return bool(shared) and all(made_from[role] is scans[role] for role in shared)

        if self.review and (fits(self.review) or not scans):
            return
        if fitting := [review for review in self.reviews() if fits(review)]:
            self.present(self.logic.reopen(fitting[-1].node))
        elif self.review:
            self.present(None)
            views.show_scan(next(iter(scans.values())))

    def _list_results(self) -> None:
        box, reviews = self.reading.ui.results, self.reviews()
        self._results = [review.node for review in reviews]
        box.clear()
        box.addItems([f"{review.label}: {review.node.GetName()}" for review in reviews])
        box.currentIndex = (
            self._results.index(self.review.node) if self.review and self.review.node in self._results else -1
        )
        box.visible = len(reviews) > bool(self.review)

    def _pick_result(self) -> None:
        with self.bar.reporting():
            self.present(self.logic.reopen(self._results[self.reading.ui.results.currentIndex]))

    def _scroll_to_table(self) -> None:
        area = self.reading.widget
        while area and not area.inherits("QScrollArea"):
            area = area.parentWidget()
        if area and self.review:
            area.ensureWidgetVisible(self.reading.ui.save, 0, 4)

    def _display_again(self) -> None:
        if self.review:
            self.display(self.review)

    def _worked(self) -> None:
        if self.review:
            self.worklist.note_work(self.review)

    def _shortcut(self, key: str, action: Callable[[], object]) -> Any:
        shortcut = qt.QShortcut(qt.QKeySequence(key), slicer.util.mainWindow() or self.parent)
        shortcut.enabled = False
        connect(shortcut, "activated()", action)
        return shortcut

    def _stop_storing(self, *_: object) -> None:
        self.form.load(None)

    def _let_go(self, *_: object) -> None:
        self.bar.cancel()
        self.bar.say("")
        with self.bar.reporting():
            self.worklist.close()
        self.form.load(None)
        self.reading.show(None)

    def _closed(self, *_: object) -> None:
        self.ui.inputs.collapsed = False
        qt.QTimer.singleShot(0, self._leave_layout)  # Slicer sets the layout again after this event.

    def _leave_layout(self) -> None:
        if not slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):  # Or a new scene has come meanwhile.
            leave_our_layout()

    def _take_up(self, *_: object) -> None:
        state = ScriptedLoadableModuleLogic()
        state.moduleName = self.moduleName
        kept = {name: self.path(name) for name in self.KEPT}
        self.form.load(state.getParameterNode())
        for name, path in kept.items():
            if path and not self.path(name):
                getattr(self.ui, name).currentPath = str(path)
        saved = self.form.node.GetNodeReference("result")
        with self.bar.reporting():
            if not (self.review and self.review.node is saved):
                self.reading.show(self.logic.reopen(saved) if saved else None)
        self._nodes_changed()

    def _note_nodes(self, *_: object) -> None:
        self.later.start(100)

    def _nodes_changed(self) -> None:
        if self.form.node is None or slicer.mrmlScene.IsBatchProcessing():
            return
        if self.review and not self.review.whole:
            self.reading.show(None)
        self._hide_results()
        self._list_results()
        if self.parent.isEntered:
            self.prefill()
        self.refresh()

    def _hide_results(self) -> None:
        """A result's own volumes are not offered as inputs."""
        owned = [
            node.GetID()
            for node in slicer.util.getNodesByClass("vtkMRMLDisplayableNode")
            if node.GetAttribute(nodes.OWNED)
        ]
        for control in self.controls.values():
            for box in (
                [control]
                if control.className() == "qMRMLNodeComboBox"
                else control.findChildren(slicer.qMRMLNodeComboBox)
            ):
                if list(box.sortFilterProxyModel().hiddenNodeIDs) != owned:
                    box.sortFilterProxyModel().hiddenNodeIDs = owned
