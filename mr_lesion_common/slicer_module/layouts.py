"""The side-by-side layouts."""

import slicer

FIRST_LAYOUT = 7310
COLOURS = ("#F34A33", "#EDD54C", "#6EB04B", "#6F9FDC", "#C08AD8", "#E8A060")
MAX_VIEWS = len(COLOURS)

_users_layout = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView


def register_layouts() -> None:
    """Layouts of one to six slice views. A saved scene names its layout, so they must exist before one is loaded."""
    if (manager := slicer.app.layoutManager()) is None:
        return
    node = manager.layoutLogic().GetLayoutNode()
    for count in range(1, MAX_VIEWS + 1):
        views = [
            f'<item><view class="vtkMRMLSliceNode" singletontag="Lesion{index + 1}">'
            f'<property name="viewlabel" action="default">{index + 1}</property>'
            f'<property name="viewcolor" action="default">{COLOURS[index]}</property></view></item>'
            for index in range(count)
        ]
        width = count if count < 4 else (count + 1) // 2
        rows = "".join(
            f'<item><layout type="horizontal">{"".join(views[first : first + width])}</layout></item>'
            for first in range(0, count, width)
        )
        if not node.IsLayoutDescription(FIRST_LAYOUT + count):
            node.AddLayoutDescription(FIRST_LAYOUT + count, f'<layout type="vertical">{rows}</layout>')


def set_layout(layout: int) -> None:
    """The user's own layout is noted, for `leave_our_layout`."""
    global _users_layout
    manager = slicer.app.layoutManager()
    register_layouts()
    if not _is_ours(manager.layout) and _is_ours(layout):
        _users_layout = manager.layout
    manager.setLayout(layout)


def leave_our_layout() -> None:
    if (manager := slicer.app.layoutManager()) and _is_ours(manager.layout):
        manager.setLayout(_users_layout)


def _is_ours(layout: int) -> bool:
    return FIRST_LAYOUT < layout <= FIRST_LAYOUT + MAX_VIEWS
