"""Showing a result in linked slice views."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer

from ..geometry import acquired_plane, crop_around, swap_lps_ras, to_points
from .layouts import FIRST_LAYOUT, MAX_VIEWS, register_layouts
from .nodes import Node


def show_side_by_side(
    backgrounds: Sequence[Node], grid: Node, around: sitk.Image, margin_mm: float
) -> list[Any]:
    """The logics of linked views, one a volume, in the plane of the volume `grid` and framing `around`."""
    if (manager := slicer.app.layoutManager()) is None:
        return []
    backgrounds = backgrounds[:MAX_VIEWS]
    register_layouts()
    manager.setLayout(FIRST_LAYOUT + len(backgrounds))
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
    """A colour overlay in each view, clear where it is near 0, with its legend in the last."""
    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileColdToHotRainbow.txt")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, 1)
    display.SetThreshold(0.03, 1)
    display.SetApplyThreshold(True)
    for logic in logics:
        logic.GetSliceCompositeNode().SetForegroundVolumeID(volume.GetID())
        logic.GetSliceCompositeNode().SetForegroundOpacity(0.4)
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
    for view in slice_nodes():
        view.JumpSliceByOffsetting(*ras)
