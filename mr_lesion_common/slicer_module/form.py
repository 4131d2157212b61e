"""Keeping a panel's controls in the parameter node, so that they are saved with the scene."""

from collections.abc import Callable, Mapping
from typing import Any

import slicer

from .nodes import Node

Choices = Mapping[str, tuple[str, ...]]

# For each kind of control: its signal, its property, and how that is read back from text.
PLAIN: dict[str, tuple[str, str, Callable[[str], object]]] = {
    "QCheckBox": ("toggled(bool)", "checked", lambda text: text == "True"),
    "QSpinBox": ("valueChanged(int)", "value", int),
    "QDoubleSpinBox": ("valueChanged(double)", "value", float),
    "ctkSliderWidget": ("valueChanged(double)", "value", float),
    "ctkPathLineEdit": ("currentPathChanged(QString)", "currentPath", str),
}
ALSO = {
    "qMRMLSegmentSelectorWidget": ["currentSegmentChanged(QString)"],
    "ctkPathLineEdit": ["validInputChanged(bool)"],  # All that it says on being emptied.
}


def connect(control: Any, signal: str, slot: Callable[[], object]) -> None:
    """The slot gets no arguments. PythonQt itself says nothing about a wrong signature."""
    if not control.connect(signal, lambda *_: slot()):
        raise ValueError(f"{control.objectName} has no signal {signal}")


class Form:
    """`changed` is called with a control's name after the user has changed it.

    `choices` names the items of each combo box, in order, and a scene keeps the name. Release 0.1 kept the
    item's index instead, which `numbered` turns into its name.
    """

    def __init__(
        self, controls: Mapping[str, Any], changed: Callable[[str], None], choices: Choices, numbered: Choices
    ) -> None:
        self.controls, self.changed, self.choices, self.numbered = controls, changed, choices, numbered
        self.node: Node = None
        self.defaults = {}
        self._loading = False
        for name, control in controls.items():
            signals = ["currentNodeChanged(vtkMRMLNode*)"]
            if control.className() in PLAIN:
                signal, attribute, _ = PLAIN[control.className()]
                signals, self.defaults[name] = [signal], getattr(control, attribute)
            elif name in choices:
                signals, self.defaults[name] = ["currentIndexChanged(int)"], self.choice(name)
            for signal in signals + ALSO.get(control.className(), []):
                connect(control, signal, lambda name=name: self._store(name))  # type: ignore[misc]

    def choice(self, name: str) -> str:
        return self.choices[name][self.controls[name].currentIndex]

    def choose(self, name: str, item: str) -> None:
        """An item that is not offered gives the default."""
        items = self.choices[name]
        self.controls[name].currentIndex = items.index(item if item in items else self.defaults[name])

    def load(self, node: Node) -> None:
        """Show the settings of `node`; with None, stop storing them."""
        self.node, self._loading = node, True
        for name, control in self.controls.items() if node else ():
            text = bytes.fromhex(node.GetParameter(name)).decode()
            if control.className() in PLAIN:
                _, attribute, parse = PLAIN[control.className()]
                if attribute == "value" and text and control.maximum < float(text):
                    control.maximum = parse(text)
                setattr(control, attribute, parse(text) if text else self.defaults[name])
            elif name in self.choices:
                self.choose(name, self.numbered[name][int(text)] if text.isdigit() else text)
            else:
                control.setCurrentNode(node.GetNodeReference(name))
                if text:
                    control.setCurrentSegmentID(text)
        self._loading = False

    def _store(self, name: str) -> None:
        # While a scene loads or closes, selectors change by themselves.
        if self._loading or self.node is None or slicer.mrmlScene.IsBatchProcessing():
            return
        control = self.controls[name]
        if control.className() in PLAIN:
            text = str(getattr(control, PLAIN[control.className()][1]))
        elif name in self.choices:
            text = self.choice(name)
        else:
            self.node.SetNodeReferenceID(
                name, control.currentNode().GetID() if control.currentNode() else None
            )
            text = control.currentSegmentID() if control.className() == "qMRMLSegmentSelectorWidget" else ""
        self.node.SetParameter(name, text.encode().hex())
        self.changed(name)
