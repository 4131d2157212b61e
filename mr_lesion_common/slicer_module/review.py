"""A result living in the scene, where the user accepts, rejects and edits its lesions.

Everything is kept in nodes, so a review is whole again after the scene is saved and reopened.
"""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk

from ..errors import InputError
from ..geometry import swap_lps_ras, to_points
from ..io.dicom import terminology
from ..io.output import Row
from ..measures.lesions import paint
from ..report import write_result
from ..result import Result
from . import nodes
from .nodes import Node
from .segments import LABELMAP, add_segments, new_segment, new_segmentation, read_segments, tag

VERSION = 1
NUMBER, DIGEST, VERDICT = (f"MRLesionTools.{name}" for name in ("Number", "Digest", "Verdict"))
ACCEPTED, REJECTED = "accepted", "rejected"
COLOUR, REJECTED_COLOUR = (1.0, 0.25, 0.2), (0.6, 0.6, 0.6)


@dataclass(frozen=True)
class Entry:
    """One lesion as it now stands."""

    number: int
    owner: Node
    segment_id: str
    voxels: np.ndarray
    verdict: str
    edited: bool

    @property
    def status(self) -> str:
        return ", ".join(word for word in (self.verdict, "edited" * self.edited) if word)


class Review:
    """The `probability`, `segmentation` and `table` nodes of one result. Rejected lesions are in `rejected`."""

    def __init__(self, node: Node, kind: type[Result]) -> None:
        if int(node.GetParameter("version")) > VERSION:
            raise InputError("This result was saved by a newer release. Update MRLesionTools to review it.")
        self.node, self.kind, self.scene = node, kind, node.GetScene()
        self._original: Result | None = None

    @classmethod
    def create(cls, result: Result, reference: Node, name: str) -> "Review":
        """New nodes, filed beside the volume `reference`."""
        scene, tree = reference.GetScene(), nodes.hierarchy(reference.GetScene())
        name = scene.GenerateUniqueName(name)
        node = scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", name)
        node.SetAttribute(nodes.OWNED, result.ALGORITHM)
        node.SetParameter("version", str(VERSION))
        node.SetNodeReferenceID("reference", reference.GetID())
        review = cls(node, type(result))
        folder = tree.CreateFolderItem(tree.GetItemParent(nodes.item(reference)), name)
        grid = result.probability
        parts = {
            "probability": nodes.add_volume(scene, grid, f"{name} probability"),
            "segmentation": new_segmentation(scene, f"{name} segments", grid),
            "rejected": new_segmentation(scene, f"{name} rejected", grid),
            "table": scene.AddNewNodeByClass("vtkMRMLTableNode", f"{name} table"),
            **{
                f"map-{key}": nodes.add_volume(scene, image, f"{name} {key}")
                for key, image in result.maps.items()
            },
        }
        tree.SetItemParent(nodes.item(parts["probability"]), folder)
        for role, part in parts.items():
            review.adopt(role, part)
        review.segmentation.SetNodeReferenceID(
            review.segmentation.GetReferenceImageGeometryReferenceRole(), reference.GetID()
        )
        tree.SetItemExpanded(folder, False)
        review._original = result
        review.update(result)
        return review

    @classmethod
    def reopen(cls, node: Node, kind: type[Result]) -> "Review | None":
        review = cls(node, kind)
        if not review.whole:
            return None
        review.refresh()
        return review

    def part(self, role: str) -> Node:
        return self.node.GetNodeReference(role)

    probability = property(lambda self: self.part("probability"))
    segmentation = property(lambda self: self.part("segmentation"))
    rejected = property(lambda self: self.part("rejected"))
    table = property(lambda self: self.part("table"))

    def adopt(self, role: str, part: Node) -> None:
        part.SetAttribute(nodes.OWNED, role)
        self.node.SetNodeReferenceID(role, part.GetID())
        nodes.file_beside(part, self.probability)

    @property
    def whole(self) -> bool:
        """False once the user has deleted one of its nodes."""
        maps = [f"map-{key}" for key in self.load("maps")]
        return all(self.part(role) for role in ("probability", "segmentation", "rejected", "table", *maps))

    def save(self, key: str, value: object) -> None:
        # As hex, since parameters are stored as XML attributes with separators of their own.
        self.node.SetParameter(key, json.dumps(value).encode().hex())

    def load(self, key: str) -> Any:
        return json.loads(bytes.fromhex(self.node.GetParameter(key)) or "null")

    @property
    def original(self) -> Result:
        """The images and record, before any review."""
        if self._original is None:
            maps = {key: nodes.read_volume(self.part(f"map-{key}")) for key in self.load("maps")}
            self._original = self.kind(nodes.read_volume(self.probability), {}, maps, self.load("record"))
        return self._original

    def update(self, result: Result) -> None:
        """Show another result of the same inputs. Lesions that were judged or edited stay as they are."""
        earlier, grid = self.original, result.probability
        entries = self.entries()
        kept = [entry for entry in entries if entry.status]
        self._original = result
        self.save("record", result.record)
        self.save("maps", list(result.maps))
        if earlier.probability is not grid:
            nodes.write_volume(self.probability, grid)
        for key, image in result.maps.items():
            if earlier.maps[key] is not image:
                nodes.write_volume(self.part(f"map-{key}"), image)
        lesions = list(result.voxels.values())
        if kept:
            taken = paint({entry.number: entry.voxels for entry in kept}, grid.GetSize()[::-1])
            lesions = [voxels for voxels in lesions if not taken[tuple(voxels.T)].any()]
        used = {entry.number for entry in kept}
        numbers = (number for number in range(1, len(used) + len(lesions) + 1) if number not in used)
        with slicer.util.NodeModify(self.segmentation):
            for entry in entries:
                if not kept:  # Or Slicer would first copy each segment out of the shared layer.
                    segment = self.segmentation.GetSegmentation().GetSegment(entry.segment_id)
                    segment.AddRepresentation(LABELMAP, slicer.vtkOrientedImageData())
                if not entry.status:
                    self.segmentation.RemoveSegment(entry.segment_id)
            segments = [
                (self._segment(number, voxels), voxels)
                for voxels, number in zip(lesions, numbers, strict=False)
            ]
            add_segments(self.segmentation, segments, grid)
        # A slice view's own list of segments can untick a new one while it is rebuilt.
        for segment, _ in segments:
            key = self.segmentation.GetSegmentation().GetSegmentIdBySegment(segment)
            self.segmentation.GetDisplayNode().SetSegmentVisibility(key, True)
        self.refresh()

    def entries(self) -> list[Entry]:
        """Every lesion that has voxels, by number. A segment that the user added gets the next number."""
        found = [
            (owner, key, owner.GetSegmentation().GetSegment(key), voxels)
            for owner in (self.segmentation, self.rejected)
            for key, voxels in read_segments(owner, self.original.probability).items()
        ]
        last = max((int(tag(segment, NUMBER) or 0) for _, _, segment, _ in found), default=0)
        entries: dict[int, Entry] = {}
        for owner, key, segment, voxels in found:
            number = int(tag(segment, NUMBER) or 0)
            if not number or number in entries:
                number = last = last + 1
                segment.SetTag(NUMBER, str(number))
            edited = tag(segment, DIGEST) != _digest(voxels)
            if edited and tag(segment, "DICOM.SegmentAlgorithmType") == "AUTOMATIC":
                segment.SetTag("DICOM.SegmentAlgorithmType", "SEMIAUTOMATIC")
            verdict = REJECTED if owner is self.rejected else ACCEPTED * (tag(segment, VERDICT) == ACCEPTED)
            entries[number] = Entry(number, owner, key, voxels, verdict, edited)
        return [entries[number] for number in sorted(entries)]

    def judge(self, number: int, verdict: str) -> None:
        """'accepted' or 'rejected'. A rejected lesion moves to a segmentation of its own, out of every export."""
        entry = next((entry for entry in self.entries() if entry.number == number), None)
        if entry is None or verdict not in (ACCEPTED, REJECTED):
            raise InputError(
                f"Lesion {number} cannot be '{verdict}'. Give a listed number, and 'accepted' or 'rejected'."
            )
        segment = entry.owner.GetSegmentation().GetSegment(entry.segment_id)
        segment.SetTag(VERDICT, verdict)
        home = self.rejected if verdict == REJECTED else self.segmentation
        if home is not entry.owner:
            moved = slicer.vtkSegment()
            moved.DeepCopyMetadata(segment)
            moved.SetColor(REJECTED_COLOUR if verdict == REJECTED else COLOUR)
            entry.owner.RemoveSegment(entry.segment_id)
            add_segments(home, [(moved, entry.voxels)], self.original.probability)
        self.refresh()

    def centre(self, number: int) -> np.ndarray:
        """The RAS point of the lesion's voxel that lies nearest its middle."""
        voxels = next(entry.voxels for entry in self.entries() if entry.number == number)
        points = to_points(voxels, self.original.probability)
        return swap_lps_ras(points[np.linalg.norm(points - points.mean(0), axis=1).argmin()])

    def result(self, entries: list[Entry] | None = None) -> Result:
        """The result as reviewed: without rejected lesions, and measured on the edited segments."""
        entries = self.entries() if entries is None else entries
        notes = {f"Lesion {entry.number}": entry.status for entry in entries if entry.status}
        voxels = {entry.number: entry.voxels for entry in entries if entry.verdict != REJECTED}
        return replace(
            self.original, voxels=voxels, record=self.original.record | ({"review": notes} if notes else {})
        )

    def refresh(self) -> None:
        """Measure the segments again, into `listed`, `headline` and the table node."""
        entries = self.entries()
        result = self.result(entries)
        self.listed: list[Row] = [
            result.row(entry.number, entry.voxels) | {"Review": entry.status} for entry in entries
        ]
        self.headline = result.headline()
        table = vtk.vtkTable()
        rows = [row for row, entry in zip(self.listed, entries, strict=True) if entry.verdict != REJECTED]
        for name in result.COLUMNS:
            column = {str: vtk.vtkStringArray, int: vtk.vtkIntArray}.get(
                type(rows[0][name]) if rows else str, vtk.vtkDoubleArray
            )()
            column.SetName(name)
            for row in rows:
                column.InsertNextValue(row[name])
            table.AddColumn(column)
        self.table.SetAndObserveTable(table)
        self.table.SetUseColumnTitleAsColumnHeader(True)

    def export(self, folder: str | Path) -> None:
        """Write the reviewed result as the command line would."""
        write_result(self.result(), folder)

    def discard(self) -> None:
        """Remove its nodes, unless the user has judged or edited a lesion."""
        if not self.whole or any(entry.status for entry in self.entries()):
            return
        tree = nodes.hierarchy(self.scene)
        folder = tree.GetItemParent(nodes.item(self.probability))
        for role in [
            self.node.GetNthNodeReferenceRole(index)
            for index in range(self.node.GetNumberOfNodeReferenceRoles())
        ]:
            if (part := self.part(role)) and part.GetAttribute(nodes.OWNED) == role:
                self.scene.RemoveNode(part)
        if tree.GetItemLevel(folder) == "Folder" and not tree.GetNumberOfItemChildren(folder):
            tree.RemoveItem(folder)
        self.scene.RemoveNode(self.node)

    def _segment(self, number: int, voxels: np.ndarray) -> Node:
        tags = {
            NUMBER: str(number),
            DIGEST: _digest(voxels),
            "TerminologyEntry": terminology.slicer_entry(self.kind.REGION),
            "DICOM.SegmentAlgorithmType": "AUTOMATIC",
            "DICOM.SegmentAlgorithmName": self.kind.ALGORITHM,
        }
        return new_segment(f"Lesion {number}", COLOUR, tags)


def _digest(voxels: np.ndarray) -> str:
    return hashlib.sha256(np.sort(voxels.astype(np.int64) @ [2**40, 2**20, 1]).tobytes()).hexdigest()[:16]
