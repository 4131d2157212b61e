"""Lesions as the segments of a segmentation node, and back."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from ..geometry import crop_to, resample_array, to_indices
from ..measures.lesions import label_voxels
from .nodes import SEGMENTATION, Node, ijk_to_ras, in_world, oriented

LABELMAP = "Binary labelmap"


def new_segmentation(scene: Node, name: str, grid: sitk.Image) -> Node:
    if not hasattr(slicer, "app"):
        _register_labelmaps()
    node = scene.AddNewNodeByClass(SEGMENTATION, scene.GenerateUniqueName(name))
    node.GetSegmentation().SetSourceRepresentationName(LABELMAP)
    extent = [end for size in grid.GetSize() for end in (0, size - 1)]
    converter = slicer.vtkSegmentationConverter
    geometry = converter.SerializeImageGeometry(ijk_to_ras(grid), extent)
    node.GetSegmentation().SetConversionParameter(
        converter.GetReferenceImageGeometryParameterName(), geometry
    )
    node.CreateDefaultDisplayNodes()
    return node


def add_segments(node: Node, segments: Sequence[tuple[Node, np.ndarray]], grid: sitk.Image) -> None:
    """Give vtkSegments their voxels on `grid`, and add those that are new. Those that do not overlap share a layer."""
    segmentation = node.GetSegmentation()
    waiting = [(segment, voxels) for segment, voxels in segments if len(voxels)]
    while waiting:
        everything = np.concatenate([voxels for _, voxels in waiting])
        low, high = everything.min(0), everything.max(0)
        labels = np.zeros(high - low + 1, np.uint8 if len(waiting) < 256 else np.uint16)
        placed, overlapping = [], []
        for segment, voxels in waiting:
            if labels[at := tuple((voxels - low).T)].any():
                overlapping.append((segment, voxels))
            else:
                placed.append(segment)
                labels[at] = len(placed)
        layer = oriented(sitk.GetImageFromArray(labels))
        layer.SetGeometryFromImageToWorldMatrix(ijk_to_ras(grid))
        layer.SetExtent(np.column_stack([low, high])[::-1].ravel().tolist())
        for value, segment in enumerate(placed, 1):
            segment.SetLabelValue(value)
            segment.AddRepresentation(LABELMAP, layer)
            if not segmentation.GetSegmentIdBySegment(segment):
                segmentation.AddSegment(segment)
        waiting = overlapping


def remove_segment(node: Node, segment: Node) -> None:
    """Its voxels stay in a shared layer, where no segment claims them, until `add_segments` replaces that."""
    segment.AddRepresentation(LABELMAP, slicer.vtkOrientedImageData())  # Or Slicer would first copy it out.
    node.GetSegmentation().RemoveSegment(segment)


def segments_of(node: Node) -> dict[str, Node]:
    segmentation = node.GetSegmentation()
    return {key: segmentation.GetSegment(key) for key in segmentation.GetSegmentIDs()}


def add_mask(node: Node, name: str, colour: tuple[float, float, float], mask: sitk.Image | None) -> str:
    """Add one segment, empty if there is no mask, and return its ID."""
    segment = new_segment(name, colour)
    if mask is None:
        segment.AddRepresentation(LABELMAP, slicer.vtkOrientedImageData())
        node.GetSegmentation().AddSegment(segment)
    else:
        add_segments(node, [(segment, np.argwhere(sitk.GetArrayViewFromImage(mask)))], mask)
    return node.GetSegmentation().GetSegmentIdBySegment(segment)


def read_segments(node: Node, grid: sitk.Image) -> dict[str, np.ndarray]:
    """The voxels on `grid` of each segment that has any, by segment ID. Segments may overlap."""
    layers: dict[Any, dict[int, np.ndarray]] = {}
    found = {}
    for key, segment in segments_of(node).items():
        if (layer := segment.GetRepresentation(LABELMAP)) is None or layer.IsEmpty():
            continue
        if (address := layer.GetAddressAsString("")) not in layers:
            layers[address] = _voxels(in_world(layer, node, smooth=False), grid)
        if segment.GetLabelValue() in layers[address]:
            found[key] = layers[address][segment.GetLabelValue()]
    return found


def new_segment(name: str, colour: tuple[float, float, float], tags: Mapping[str, str] | None = None) -> Node:
    segment = slicer.vtkSegment()
    segment.SetName(name)
    segment.SetColor(colour)
    for key, value in (tags or {}).items():
        segment.SetTag(key, value)
    return segment


def tag(segment: Node, key: str) -> str:
    value = vtk.reference("")
    segment.GetTag(key, value)
    return str(value)


@cache
def _register_labelmaps() -> None:
    """The application does this itself. Without it, saving an empty segmentation aborts the process."""
    rule = slicer.vtkBinaryLabelmapToClosedSurfaceConversionRule()
    slicer.vtkSegmentationConverterFactory.GetInstance().RegisterConverterRule(rule)


def _voxels(layer: sitk.Image, grid: sitk.Image) -> dict[int, np.ndarray]:
    part = crop_to(grid, layer)
    corner = np.rint(to_indices(np.array([part.GetOrigin()]), grid)[0]).astype(int)
    return {
        value: voxels + corner
        for value, voxels in label_voxels(resample_array(layer, part, nearest=True)).items()
    }
