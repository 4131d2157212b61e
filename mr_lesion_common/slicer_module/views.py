"""Showing a result in linked slice views."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer

from ..geometry import acquired_plane, crop_around, swap_lps_ras, to_points
from ..reporting.overlay import display_window
from .layouts import FIRST_LAYOUT, MAX_VIEWS, set_layout
from .nodes import Node, read_volume


def show_side_by_side(
    backgrounds: Sequence[Node], grid: Node, around: sitk.Image, margin_mm: float
) -> list[Any]:
    """The logics of linked views, one a volume, in the plane of the volume `grid` and framing `around`."""
    if (manager := slicer.app.layoutManager()) is None:
        return []
    backgrounds = backgrounds[:MAX_VIEWS]
    set_layout(FIRST_LAYOUT + len(backgrounds))
    slicer.app.processEvents()  # The views take their size.
    logics = [manager.sliceWidget(f"Lesion{index + 1}").sliceLogic() for index in range(len(backgrounds))]
    box = crop_around(around, (0, 0, 0))
    centre = swap_lps_ras(to_points(np.array([box.GetSize()[::-1]]) // 2, box)[0])
    side = np.multiply(box.GetSize(), box.GetSpacing()).max() + 2 * margin_mm
    for logic, volume in zip(logics, backgrounds, strict=True):
        layers, view = logic.GetSliceCompositeNode(), logic.GetSliceNode()
        layers.SetLinkedControl(False)
        layers.SetBackgroundVolumeID(volume.GetID())
        layers.SetForegroundVolumeID(None)
        set_window(volume, box)
        layers.SetLabelVolumeID(None)
        view.SetOrientation((acquired_plane(around) or "axial").capitalize())
        view.RotateToVolumePlane(grid)
        view.SetXYZOrigin(0, 0, 0)
        view.JumpSliceByCentering(*centre)
        width, height = np.maximum(view.GetDimensions()[:2], 1)
        view.SetFieldOfView(
            side * max(width / height, 1), side * max(height / width, 1), view.GetFieldOfView()[2]
        )
        view.SetSliceSpacingModeToPrescribed()
        view.SetPrescribedSliceSpacing(1, 1, max(around.GetSpacing()))
    for logic in logics:
        logic.GetSliceCompositeNode().SetLinkedControl(True)
        logic.GetSliceCompositeNode().SetHotLinkedControl(True)
    return logics


def show_probability(volume: Node, logics: Sequence[Any], title: str) -> None:
    """A colour overlay in each view, clear where it is under 0.1, with its legend in the last."""
    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileColdToHotRainbow.txt")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, 1)
    display.SetThreshold(0.1, 1)
    display.SetApplyThreshold(True)
    for logic in logics:
        logic.GetSliceCompositeNode().SetForegroundVolumeID(volume.GetID())
    if logics:
        legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(volume)
        legend.SetTitleText(title)
        legend.SetLabelFormat("%.1f")
        legend.SetNumberOfLabels(6)
        legend.SetSize(0.1, 0.6)
        legend.GetTitleTextProperty().SetFontSize(9)
        legend.GetLabelTextProperty().SetFontSize(8)
        legend.RemoveAllViewNodeIDs()
        legend.AddViewNodeID(logics[-1].GetSliceNode().GetID())


def show_foreground(shown: bool) -> None:
    for logic in slice_logics():
        logic.GetSliceCompositeNode().SetForegroundOpacity(0.35 * shown)


def outline(segmentation: Node, *, fill: float = 0.0, width: int = 2) -> None:
    display = segmentation.GetDisplayNode()
    display.SetVisibility(True)
    display.SetOpacity2DFill(fill)
    display.SetSliceIntersectionThickness(width)


def outline_labels(label_map: Node, logics: Sequence[Any]) -> None:
    label_map.GetDisplayNode().SetSliceIntersectionThickness(1)
    for logic in logics:
        logic.GetSliceCompositeNode().SetLabelVolumeID(label_map.GetID())
        logic.GetSliceNode().SetUseLabelOutline(True)


def hide_in(segmentation: Node, view_id: str) -> None:
    """Show a segmentation in every view but one."""
    for view in slicer.util.getNodesByClass("vtkMRMLAbstractViewNode"):
        if view.GetID() != view_id:
            segmentation.GetDisplayNode().AddViewNodeID(view.GetID())


def slice_nodes() -> Iterator[Node]:
    """The slice views of the present layout, by name."""
    manager = slicer.app.layoutManager()
    for name in sorted(manager.sliceViewNames()) if manager else ():
        if (node := manager.sliceWidget(name).mrmlSliceNode()) and node.IsMappedInLayout():
            yield node


def plane(view: Node) -> tuple[np.ndarray, np.ndarray]:
    """A point and the normal of a view, in LPS."""
    columns = swap_lps_ras(slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3].T)
    return columns[3], columns[2]


def jump(ras: Sequence[float] | np.ndarray) -> None:
    """Bring a point into every view, panning only those that would not show it."""
    for view in slice_nodes():
        at = (
            np.linalg.solve(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS()), [*ras, 1])[:2]
            / view.GetDimensions()[:2]
        )
        (view.JumpSliceByOffsetting if np.abs(at - 0.5).max() < 0.45 else view.JumpSliceByCentering)(*ras)


def set_window(volume: Node, around: sitk.Image) -> None:
    """As in the report, unless the user has set a window of their own."""
    display = volume.GetDisplayNode()
    if display and display.GetAutoWindowLevel():
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(*display_window(read_volume(volume), around))


def show_scan(volume: Node | None) -> None:
    """Only this volume in the slice views, if they show another."""
    layers = [logic.GetSliceCompositeNode() for logic in slice_logics()]
    if volume and layers and volume.GetID() not in [layer.GetBackgroundVolumeID() for layer in layers]:
        slicer.util.setSliceViewerLayers(
            background=volume, foreground=None, label=None, fit=True, rotateToVolumePlane=True
        )


def show_three_planes(volume: Node, grid: Node, segmentation: Node) -> None:
    set_layout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    slicer.app.processEvents()
    for logic in slice_logics():
        logic.GetSliceCompositeNode().SetLinkedControl(False)
        logic.GetSliceCompositeNode().SetBackgroundVolumeID(volume and volume.GetID())
        logic.GetSliceCompositeNode().SetForegroundVolumeID(None)
        logic.GetSliceNode().SetOrientationToDefault()
        logic.GetSliceNode().RotateToVolumePlane(grid)
        logic.FitSliceToAll()
    segmentation.CreateClosedSurfaceRepresentation()
    slicer.util.resetThreeDViews()


def hide_overlays() -> list[Callable[[], object]]:
    """Hide every segmentation and every layer over a scan. Returns the calls that bring them back."""
    undo: list[Callable[[], object]] = []
    for display in slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode"):
        if display.GetVisibility():
            display.SetVisibility(False)
            undo.append(partial(display.SetVisibility, True))
    for layers in (logic.GetSliceCompositeNode() for logic in slice_logics()):
        undo += [
            partial(layers.SetForegroundOpacity, layers.GetForegroundOpacity()),
            partial(layers.SetLabelOpacity, layers.GetLabelOpacity()),
        ]
        layers.SetForegroundOpacity(0)
        layers.SetLabelOpacity(0)
    return undo


def slice_logics() -> list[Any]:
    return [slicer.app.applicationLogic().GetSliceLogic(view) for view in slice_nodes()]


def open_editor(segmentation: Node, volume: Node, segment_id: str | None) -> None:
    """Go to Segment Editor with the brush ready. It would put its volume in every view, which is undone."""
    layers = [logic.GetSliceCompositeNode() for logic in slice_logics()]
    shown = [(layer.GetBackgroundVolumeID(), layer.GetForegroundVolumeID()) for layer in layers]
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.modules.segmenteditor.widgetRepresentation().self().editor
    editor.setSegmentationNode(segmentation)
    editor.setSourceVolumeNode(volume)
    for layer, (background, foreground) in zip(layers, shown, strict=True):
        layer.SetBackgroundVolumeID(background)
        layer.SetForegroundVolumeID(foreground)
    if segment_id:
        editor.setCurrentSegmentID(segment_id)
        editor.setActiveEffectByName("Paint")


class NextClick:
    """While armed, passes on the RAS point of a left click in a slice view."""

    def __init__(self, clicked: Callable[[np.ndarray], None]) -> None:
        self._clicked = clicked
        self._observers: list[tuple[Any, int]] = []

    def arm(self, armed: bool) -> None:
        while self._observers:
            interactor, observer = self._observers.pop()
            interactor.RemoveObserver(observer)
        for view in slice_nodes() if armed else ():
            interactor = slicer.app.layoutManager().sliceWidget(view.GetLayoutName()).sliceView().interactor()
            self._observers.append(
                (interactor, interactor.AddObserver("LeftButtonPressEvent", partial(self._press, view), 10.0))
            )

    def _press(self, view: Node, interactor: Any, _event: str) -> None:
        self._clicked(
            (slicer.util.arrayFromVTKMatrix(view.GetXYToRAS()) @ [*interactor.GetEventPosition(), 0, 1])[:3]
        )
