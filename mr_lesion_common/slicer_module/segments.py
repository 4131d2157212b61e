"""Lesions as the segments of a segmentation node, and back."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from ..geometry import crop_to, resample_array, to_indices
from ..measures.lesions import label_voxels, paint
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


def add_segments(node: Node, segments: list[tuple[Node, np.ndarray]], grid: sitk.Image) -> None:
    """Add vtkSegments, each with its voxels on `grid`, in one shared layer no larger than they need."""
    if not segments:
        return
    voxels = np.concatenate([part for _, part in segments])
    low, high = voxels.min(0), voxels.max(0)
    labels = paint({value: part - low for value, (_, part) in enumerate(segments, 1)}, tuple(high - low + 1))
    layer = oriented(sitk.GetImageFromArray(labels.astype(np.uint8) if len(segments) < 256 else labels))
    layer.SetGeometryFromImageToWorldMatrix(ijk_to_ras(grid))
    layer.SetExtent(np.column_stack([low, high])[::-1].ravel().tolist())
    for value, (segment, _) in enumerate(segments, 1):
        segment.SetLabelValue(value)
        segment.AddRepresentation(LABELMAP, layer)
        node.GetSegmentation().AddSegment(segment)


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
    segmentation = node.GetSegmentation()
    layers: dict[int, dict[int, np.ndarray]] = {}
    found = {}
    for key in segmentation.GetSegmentIDs():
        segment, index = segmentation.GetSegment(key), segmentation.GetLayerIndex(key)
        if index not in layers:
            layer = segment.GetRepresentation(LABELMAP)
            layers[index] = (
                {} if layer is None or layer.IsEmpty() else _voxels(in_world(layer, node, smooth=False), grid)
            )
        if segment.GetLabelValue() in layers[index]:
            found[key] = layers[index][segment.GetLabelValue()]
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
