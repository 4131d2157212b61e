"""Slicer's three kinds of 4D node as frames."""

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.slicer_module import nodes
from mr_lesion_common.slicer_module.nodes import Node

from ..maps.frames import Frames, from_volumes, split

SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3, "min": 60.0}


def read_sequence_node(node: Node, kind: str) -> Frames:
    """`kind` is 'dce', whose frames must be indexed by time, or 'dwi', by b-value."""
    if node.IsA("vtkMRMLSequenceNode"):
        volumes, values = (
            _sequence(node),
            [node.GetNthIndexValue(index) for index in range(node.GetNumberOfDataNodes())],
        )
        name, unit = node.GetIndexName(), node.GetIndexUnit()
    elif node.IsA("vtkMRMLDiffusionWeightedVolumeNode"):
        volumes, name, unit = split(nodes.read_volume(node)), "b-value", ""
        values = [node.GetBValue(index) for index in range(len(volumes))]
    else:
        volumes = split(nodes.read_volume(node))
        name, unit, values = "", "", []
    if labels := node.GetAttribute(
        "MultiVolume.FrameLabels"
    ):  # The DICOM module indexes its sequences by frame.
        name, unit = (
            node.GetAttribute(f"MultiVolume.FrameIdentifyingDICOMTag{key}") or "" for key in ("Name", "Units")
        )
        values = labels.split(",")
    by_b_value = name.lower() == "b" or "b-val" in name.lower().replace("_", "-").replace("bval", "b-val")
    if not (by_b_value if kind == "dwi" else unit.lower() in SECONDS and not by_b_value):
        wanted = "b-value" if kind == "dwi" else "time in s, ms or min"
        raise InputError(
            f"The series is indexed by '{name}' in '{unit}', not by {wanted}. Choose its DICOM folder instead."
        )
    axis = np.array(values, float)
    return from_volumes(
        volumes,
        axis % 1e6 if kind == "dwi" else (axis - axis[0]) * SECONDS[unit.lower()],
        nodes.provenance(node),
    )


def _sequence(node: Node) -> list[sitk.Image]:
    frames = [node.GetNthDataNode(index) for index in range(node.GetNumberOfDataNodes())]
    if not frames or not all(frame.IsA(nodes.SCALAR) for frame in frames):
        raise InputError("The sequence holds no volumes. Choose the dynamic or diffusion series.")
    # A transform is applied to the sequence's proxy, not to its frames.
    scene, browser = node.GetScene(), "vtkMRMLSequenceBrowserNode"
    browsers = [
        scene.GetNthNodeByClass(index, browser) for index in range(scene.GetNumberOfNodesByClass(browser))
    ]
    proxy = next((found for other in browsers if (found := other.GetProxyNode(node))), None)
    return [nodes.read_volume(frame, placed_by=proxy) for frame in frames]
