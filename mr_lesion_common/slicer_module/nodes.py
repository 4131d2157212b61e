"""MRML nodes as SimpleITK images in world coordinates, and back. Nothing here needs Qt."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util import numpy_support

from ..errors import InputError
from ..geometry import LPS_TO_RAS, affine
from ..io.limits import check_size
from ..io.provenance import Provenance

Node = Any
SCALAR, LABEL_MAP, SEGMENTATION = (
    "vtkMRMLScalarVolumeNode",
    "vtkMRMLLabelMapVolumeNode",
    "vtkMRMLSegmentationNode",
)
MASK_CLASSES = (SEGMENTATION, LABEL_MAP, SCALAR)
OWNED = "MRLesionTools.Result"
"""The attribute that marks the nodes of a result."""


def check_intensity(node: Node, name: str) -> None:
    """Label maps, vector and diffusion volumes all pass for scalar volumes, so the class must be exact."""
    if getattr(node, "GetClassName", str)() != SCALAR:
        raise InputError(
            f"The {name} is not a scalar volume. Choose a grey-level image, not a label map or a vector volume."
        )
    if node.GetImageData() is None:
        raise InputError(f"The {name} holds no image. Choose a loaded volume.")


def read_intensity(node: Node, name: str) -> sitk.Image:
    check_intensity(node, name)
    return read_volume(node)


def read_volume(node: Node, *, placed_by: Node | None = None) -> sitk.Image:
    """`placed_by` is the node whose parent transforms apply, if not its own."""
    if node.GetImageData() is None or not node.GetImageData().GetPointData().GetScalars():
        raise InputError("A chosen volume holds no image. Choose a loaded volume.")
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    data = slicer.vtkOrientedImageData()
    data.ShallowCopy(node.GetImageData())
    data.SetGeometryFromImageToWorldMatrix(matrix)
    return provenance(node).attach(in_world(data, placed_by or node, smooth=not node.IsA(LABEL_MAP)))


def read_mask_node(node: Node, segment: str | None, name: str) -> sitk.Image:
    """A label map, or one segment (by ID or name; the only one by default) on its segmentation's reference grid."""
    if not node.IsA(SEGMENTATION):
        return read_volume(node)
    return _merged(node, [find_segment(node, segment, name)], name)


def read_labels(node: Node, name: str) -> sitk.Image:
    """A label map, or all the segments of a segmentation."""
    return _merged(node, list(segment_names(node)), name) if node.IsA(SEGMENTATION) else read_volume(node)


def _merged(node: Node, keys: list[str], name: str) -> sitk.Image:
    ids = vtk.vtkStringArray()
    for key in keys:
        ids.InsertNextValue(key)
    data = slicer.vtkOrientedImageData()
    extent = slicer.vtkSegmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_AND_REFERENCE_GEOMETRY
    if not node.GetSegmentation().ContainsRepresentation("Binary labelmap"):
        copy = slicer.vtkMRMLSegmentationNode()
        copy.GetSegmentation().DeepCopy(node.GetSegmentation())
        copy.CreateBinaryLabelmapRepresentation()
        copy.GenerateMergedLabelmapForAllSegments(data, extent, None, ids)
    else:
        node.GenerateMergedLabelmapForAllSegments(data, extent, None, ids)
    if data.IsEmpty() or not data.GetScalarRange()[1]:
        raise InputError(f"The {name} is empty. Draw it, or choose another mask.")
    return provenance(node).attach(in_world(data, node, smooth=False))


def segment_names(node: Node) -> dict[str, str]:
    segmentation = node.GetSegmentation()
    return {key: segmentation.GetSegment(key).GetName() for key in segmentation.GetSegmentIDs()}


def find_segment(node: Node, segment: str | None, name: str) -> str:
    names = segment_names(node)
    found = [segment] if segment in names else [key for key, own in names.items() if segment in (None, own)]
    if len(found) != 1:
        raise InputError(
            f"Which segment is the {name}? The segmentation has {', '.join(names.values()) or 'none'}. Choose one."
        )
    return found[0]


def in_world(data: Any, node: Node, *, smooth: bool) -> sitk.Image:
    """A copy of oriented image data, with the parent transforms of `node` applied."""
    check_size(data.GetNumberOfPoints() * data.GetNumberOfScalarComponents(), "The volume")
    matrix = vtk.vtkMatrix4x4()
    data.GetImageToWorldMatrix(matrix)
    parent = node.GetParentTransformNode()
    if parent and parent.IsTransformToWorldLinear():
        to_world = vtk.vtkMatrix4x4()
        parent.GetMatrixTransformToWorld(to_world)
        vtk.vtkMatrix4x4.Multiply4x4(to_world, matrix, matrix)
    axes = slicer.util.arrayFromVTKMatrix(matrix)[:3, :3]
    axes = axes / np.linalg.norm(axes, axis=0)
    if parent and not (
        parent.IsTransformToWorldLinear() and np.allclose(axes.T @ axes, np.eye(3), atol=1e-3)
    ):
        data = _resampled(data, parent, smooth)
        data.GetImageToWorldMatrix(matrix)
    placement = LPS_TO_RAS @ slicer.util.arrayFromVTKMatrix(matrix)
    spacing = np.linalg.norm(placement[:3, :3], axis=0)
    values = numpy_support.vtk_to_numpy(data.GetPointData().GetScalars())
    image = sitk.GetImageFromArray(
        values.reshape(*data.GetDimensions()[::-1], *values.shape[1:]), values.ndim > 1
    )
    image.SetSpacing(spacing.tolist())
    image.SetDirection((placement[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin((placement @ [*data.GetExtent()[::2], 1])[:3].tolist())
    return image


def _resampled(data: Any, parent: Node, smooth: bool) -> Any:
    """Warps and shears cannot go into a grid's geometry."""
    warp, nothing = vtk.vtkGeneralTransform(), vtk.vtkThinPlateSplineTransform()
    parent.GetTransformToWorld(warp)
    warp.Concatenate(nothing)  # An empty spline makes Slicer resample even where the rest is linear.
    result = slicer.vtkOrientedImageData()
    result.DeepCopy(data)
    slicer.vtkOrientedImageDataResample.TransformOrientedImage(result, warp, False, True, smooth)
    return result


def oriented(image: sitk.Image) -> Any:
    """A copy of an image as vtkOrientedImageData."""
    data = slicer.vtkOrientedImageData()
    data.SetDimensions(image.GetSize())
    values = numpy_support.numpy_to_vtk(sitk.GetArrayViewFromImage(image).ravel(), deep=True)
    values.SetName("ImageScalars")  # Slicer's DICOM export takes a segment for empty under any other name.
    data.GetPointData().SetScalars(values)
    data.SetGeometryFromImageToWorldMatrix(ijk_to_ras(image))
    return data


def ijk_to_ras(grid: sitk.Image) -> Any:
    return slicer.util.vtkMatrixFromArray(LPS_TO_RAS @ affine(grid))


def write_volume(node: Node, image: sitk.Image) -> None:
    """New values for a volume on the same grid, in place, which is the quickest for its views."""
    slicer.util.arrayFromVolume(node)[:] = sitk.GetArrayViewFromImage(image)
    node.GetImageData().GetPointData().GetScalars().Modified()
    node.GetImageData().Modified()


def add_volume(scene: Any, image: sitk.Image, name: str) -> Node:
    """A new volume node, a label map if the image is 8-bit."""
    node = scene.AddNewNodeByClass(
        LABEL_MAP if image.GetPixelID() == sitk.sitkUInt8 else SCALAR, scene.GenerateUniqueName(name)
    )
    node.SetIJKToRASMatrix(ijk_to_ras(image))
    data = vtk.vtkImageData()
    data.SetDimensions(image.GetSize())
    data.GetPointData().SetScalars(oriented(image).GetPointData().GetScalars())
    node.SetAndObserveImageData(data)
    node.CreateDefaultDisplayNodes()
    return node


def file_beside(node: Node, other: Node) -> None:
    """Put `node` in the same study or folder as `other`."""
    tree = hierarchy(node.GetScene())
    tree.SetItemParent(item(node), tree.GetItemParent(item(other)))


def hierarchy(scene: Any) -> Any:
    return slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(scene)


def item(node: Node) -> int:
    """The node's item in the subject hierarchy. Outside the application, none is made unasked."""
    tree = hierarchy(node.GetScene())
    return tree.GetItemByDataNode(node) or tree.CreateItem(tree.GetSceneItemID(), node)


def provenance(node: Node) -> Provenance:
    """The patient and study that the node is filed under, if any."""
    if node.GetScene() is None:
        return Provenance(node.GetName() or "")
    tree = hierarchy(node.GetScene())
    own = tree.GetItemByDataNode(node)
    patient, study = (own and tree.GetItemAncestorAtLevel(own, level) for level in ("Patient", "Study"))
    return Provenance(
        node.GetName(),
        tree.GetItemAttribute(study, "DICOM.StudyDate") if study else "",
        tree.GetItemUID(patient, "DICOM") or str(patient) if patient else "",
        tree.GetItemUID(study, "DICOM") or str(study) if study else "",
    )


def candidates(scene: Any, class_name: str) -> list[Node]:
    """The user's own nodes of exactly this class."""
    nodes = (
        scene.GetNthNodeByClass(index, class_name)
        for index in range(scene.GetNumberOfNodesByClass(class_name))
    )
    return [
        node
        for node in nodes
        if node.GetClassName() == class_name
        and not node.GetAttribute(OWNED)
        and not node.GetHideFromEditors()
        and not node.GetAttribute(
            "Sequences.BaseName"
        )  # It shows one frame under the name of its whole series.
    ]


def dicom_files(node: Node) -> list[Path]:
    """The files that the DICOM module loaded a volume from, if they are still there and it has not been moved."""
    database = getattr(slicer, "dicomDatabase", None)
    if not database or node.GetParentTransformNode():
        return []
    files = [
        Path(database.fileForInstance(uid)) for uid in (node.GetAttribute("DICOM.instanceUIDs") or "").split()
    ]
    return list(dict.fromkeys(files)) if all(file.is_file() for file in files) else []


def case_label(node: Node) -> str:
    """The patient that the node is filed under, or else its own name."""
    tree = hierarchy(node.GetScene())
    patient = tree.GetItemAncestorAtLevel(item(node), "Patient")
    return (
        tree.GetItemAttribute(patient, "DICOM.PatientID") or tree.GetItemName(patient)
        if patient
        else node.GetName()
    )


def file_as_case(name: str, members: Iterable[Node]) -> None:
    """Put nodes under a new patient and study."""
    for index, node in enumerate(members):
        tree = hierarchy(node.GetScene())
        if not index:
            study = tree.CreateStudyItem(tree.CreateSubjectItem(tree.GetSceneItemID(), name), name)
        tree.SetItemParent(item(node), study)
