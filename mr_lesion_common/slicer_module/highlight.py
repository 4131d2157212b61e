"""The ring around the selected lesion."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from ..geometry import LPS_TO_RAS, affine
from .nodes import Node

COLOUR = (1.0, 0.9, 0.1)
GAP_MM = 4.0


class Highlight:
    """Where an ellipsoid cuts the slice views. Its node is neither listed nor saved."""

    def __init__(self) -> None:
        self.node: Node = None

    def show(self, voxels: np.ndarray, grid: sitk.Image) -> None:
        low, high = voxels.min(0)[::-1], voxels.max(0)[::-1]
        to_indices = np.diag([*((high - low + 1) * 0.62 + np.divide(GAP_MM, grid.GetSpacing())), 1])
        to_indices[:3, 3] = (low + high) / 2
        sphere, place, placed = vtk.vtkSphereSource(), vtk.vtkTransform(), vtk.vtkTransformPolyDataFilter()
        sphere.SetRadius(1)
        sphere.SetThetaResolution(32)
        sphere.SetPhiResolution(16)
        place.SetMatrix((LPS_TO_RAS @ affine(grid) @ to_indices).ravel())
        placed.SetTransform(place)
        placed.SetInputConnection(sphere.GetOutputPort())
        placed.Update()
        if self.node is None or self.node.GetScene() is None:
            self.node = self._create()
        self.node.SetAndObservePolyData(placed.GetOutput())
        self.node.SetDisplayVisibility(True)

    def hide(self) -> None:
        if self.node is not None and self.node.GetScene():
            self.node.SetDisplayVisibility(False)

    @staticmethod
    def _create() -> Node:
        node, display = slicer.vtkMRMLModelNode(), slicer.vtkMRMLModelDisplayNode()
        for part in (node, display):
            part.SetHideFromEditors(True)
            part.SetSaveWithScene(False)
            slicer.mrmlScene.AddNode(part)
        node.SetAndObserveDisplayNodeID(display.GetID())
        display.SetColor(COLOUR)
        display.SetOpacity(0.15)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(2)
        return node
