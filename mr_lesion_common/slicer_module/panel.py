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
from . import nodes
from .form import Choices, Form, connect
from .job_bar import JobBar
from .review import Review
from .review_table import ReviewTable


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    SAVED: tuple[str, ...] = ()
    """The names of the controls whose values are kept in the scene."""
    CHOICES: ClassVar[Choices] = {}
    NUMBERED_CHOICES: ClassVar[Choices] = {}
    """The names of each combo box's items: as they are, and as scenes of release 0.1 numbered them."""
    STARTERS: tuple[str, ...] = ()
    """The names of the buttons, besides Apply, that start a job."""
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

    def changed(self, name: str) -> None:
        self.refresh()

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        widget = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.layout.addWidget(widget)
        self.ui = slicer.util.childWidgetVariables(widget)
        self.ui.disclaimer.text = _(DISCLAIMER)
        self.bar = JobBar(self.refresh)
        self.table = ReviewTable(self.bar)
        self.ui.jobPlace.layout().addWidget(self.bar.widget)
        self.ui.reviewPlace.layout().addWidget(self.table.widget)
        self.controls = {name: getattr(self.ui, name) for name in self.SAVED}
        for control in self.controls.values():
            if hasattr(control, "setMRMLScene"):
                control.setMRMLScene(slicer.mrmlScene)
        self.form = Form(self.controls, self.changed, self.CHOICES, self.NUMBERED_CHOICES)
        self.build()
        self.on_click(self.ui.apply, self.apply)
        self.later = qt.QTimer()
        self.later.setSingleShot(True)
        connect(self.later, "timeout()", self._nodes_changed)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._let_go)
        self.addObserver(scene, scene.StartImportEvent, self._stop_storing)
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._take_up)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self._note_nodes)
        self._take_up()

    def cleanup(self) -> None:
        self._let_go()
        self.later.stop()
        self.removeObservers()

    def enter(self) -> None:
        self._nodes_changed()

    @property
    def review(self) -> Review | None:
        return self.table.review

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
        for button in (self.table.ui.save, *(getattr(self.ui, name) for name in self.STARTERS)):
            button.enabled = idle

    def present(self, review: Review) -> None:
        """Make `review` the current one. An earlier one of the same image goes, unless the user worked on it."""
        earlier = self.review
        self.form.node.SetNodeReferenceID("result", review.node.GetID())
        self.table.show(review)
        if earlier and earlier.node is not review.node and earlier.node.GetScene():
            for role in ("segmentation", "rejected", "changes"):
                if part := earlier.part(role):
                    part.SetDisplayVisibility(False)
            if earlier.part("reference") is review.part("reference"):
                earlier.discard()
        self._hide_results()

    def _stop_storing(self, *_: object) -> None:
        self.form.load(None)

    def _let_go(self, *_: object) -> None:
        self.form.load(None)
        self.bar.cancel()
        self.bar.say("")
        self.table.show(None)

    def _take_up(self, *_: object) -> None:
        state = ScriptedLoadableModuleLogic()
        state.moduleName = self.moduleName
        self.form.load(state.getParameterNode())
        saved = self.form.node.GetNodeReference("result")
        with self.bar.reporting():
            if not (self.review and self.review.node is saved):
                self.table.show(self.logic.reopen(saved) if saved else None)
        self._nodes_changed()

    def _note_nodes(self, *_: object) -> None:
        self.later.start(100)

    def _nodes_changed(self) -> None:
        if self.form.node is None or slicer.mrmlScene.IsBatchProcessing():
            return
        if self.review and not self.review.whole:
            self.table.show(None)
        self._hide_results()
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
