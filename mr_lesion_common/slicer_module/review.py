"""A result living in the scene, where the user accepts, rejects and edits its lesions.

Everything is kept in nodes, so a review is whole again after the scene is saved and reopened.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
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
from ..review.entries import ACCEPTED, NO_VOXELS, REJECTED, UNREAD, Entry, merge, pack, reviewed, unpack
from ..review.outline import outline_at
from . import nodes
from .nodes import Node
from .segments import (
    add_segments,
    new_segment,
    new_segmentation,
    read_segments,
    remove_segment,
    segments_of,
    tag,
)

VERSION = 2
NUMBER, DIGEST, VERDICT, NOTES = (
    f"MRLesionTools.{name}" for name in ("Number", "Digest", "Verdict", "Notes")
)
COLOURS = {UNREAD: (1.0, 0.25, 0.2), ACCEPTED: (0.15, 0.9, 0.35), REJECTED: (0.45, 0.6, 0.85)}


class Review:
    """The `probability`, `segmentation` and `table` nodes of one result. Rejected lesions are in `rejected`."""

    def __init__(self, node: Node, kind: type[Result]) -> None:
        if not self.can_open(node):
            raise InputError("This result was saved by a newer release. Update MRLesionTools to review it.")
        self.node, self.kind, self.scene = node, kind, node.GetScene()
        self._original: Result | None = None
        self._rows: dict[tuple[int, str], Row] = {}

    @classmethod
    def create(cls, result: Result, reference: Node, name: str, earlier: "Review | None" = None) -> "Review":
        """New nodes, filed beside the volume `reference`. The reader's work on an `earlier` result carries over."""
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
        review.label = earlier.label if earlier else nodes.case_label(reference)
        review.update(
            result,
            [entry.moved(earlier.original.probability, grid) for entry in earlier.entries(deleted=True)]
            if earlier
            else [],
        )
        return review

    @classmethod
    def reopen(cls, node: Node, kind: type[Result]) -> "Review | None":
        review = cls(node, kind)
        if not review.whole:
            return None
        review.refresh()
        return review

    @staticmethod
    def can_open(node: Node) -> bool:
        return int(node.GetParameter("version") or 0) <= VERSION

    @staticmethod
    def nodes_in(scene: Any, *kinds: type[Result]) -> list[Node]:
        """The nodes that hold a scene's results of these kinds, oldest first."""
        name = "vtkMRMLScriptedModuleNode"
        found = (scene.GetNthNodeByClass(index, name) for index in range(scene.GetNumberOfNodesByClass(name)))
        return [
            node for node in found if node.GetAttribute(nodes.OWNED) in [kind.ALGORITHM for kind in kinds]
        ]

    @property
    def label(self) -> str:
        """The case's name in the report."""
        return self.load("label") or ""

    @label.setter
    def label(self, text: str) -> None:
        self.save("label", text)

    def part(self, role: str) -> Node:
        return self.node.GetNodeReference(role)

    probability = property(lambda self: self.part("probability"))
    segmentation = property(lambda self: self.part("segmentation"))
    rejected = property(lambda self: self.part("rejected"))
    table = property(lambda self: self.part("table"))

    @property
    def parts(self) -> dict[str, Node]:
        """Its own nodes, by role."""
        return {
            role: part for role, part in self._references().items() if part.GetAttribute(nodes.OWNED) == role
        }

    @property
    def inputs(self) -> dict[str, Node]:
        """The user's nodes that it was made from, by role."""
        return {
            role.removeprefix("input-"): node
            for role, node in self._references().items()
            if role.startswith("input-")
        }

    def set_inputs(self, inputs: Mapping[str, Node]) -> None:
        for role, node in inputs.items():
            self.node.SetNodeReferenceID(f"input-{role}", node and node.GetID())

    def _references(self) -> dict[str, Node]:
        roles = (
            self.node.GetNthNodeReferenceRole(index)
            for index in range(self.node.GetNumberOfNodeReferenceRoles())
        )
        return {role: part for role in roles if (part := self.part(role))}

    def adopt(self, role: str, part: Node) -> None:
        part.SetAttribute(nodes.OWNED, role)
        self.node.SetNodeReferenceID(role, part.GetID())
        nodes.file_beside(part, self.probability)

    @property
    def whole(self) -> bool:
        """False once the user has deleted one of its nodes."""
        maps = [f"map-{key}" for key in self.load("maps") or ()]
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

    def update(self, result: Result, entries: Sequence[Entry] | None = None) -> None:
        """Show another result on the same grid. Lesions that were judged or edited stay as they are."""
        earlier, merged = (
            self.original,
            merge(self.entries(deleted=True) if entries is None else entries, result),
        )
        self._original, self._rows = result, {}
        self.save("record", result.record)
        self.save("maps", list(result.maps))
        if earlier.probability is not result.probability:
            nodes.write_volume(self.probability, result.probability)
        for key, image in result.maps.items():
            if earlier.maps[key] is not image:
                nodes.write_volume(self.part(f"map-{key}"), image)
        self.write(merged)

    def entries(self, *, deleted: bool = False) -> list[Entry]:
        """Every lesion that has voxels, by number; with `deleted`, also those that the reader erased or removed.

        A segment that the reader added gets the next number.
        """
        stored, grid = self.load("computed"), self.original.probability
        computed = {int(number): unpack(text) for number, text in (stored or {}).items()}
        found = [
            (owner, owner.GetSegmentation().GetSegment(key), voxels)
            for owner in (self.segmentation, self.rejected)
            for key, voxels in read_segments(owner, grid).items()
        ]
        last = max([0, *computed, *(int(tag(segment, NUMBER) or 0) for _, segment, _ in found)])
        entries: dict[int, Entry] = {}
        for owner, segment, voxels in found:
            number = int(tag(segment, NUMBER) or 0)
            if not number or number in entries:
                number = last = last + 1
                segment.SetTag(NUMBER, str(number))
            drawn = computed.get(number, NO_VOXELS)
            if stored is None and tag(segment, DIGEST):
                # Format 1 kept only a digest of the model's outline: enough to tell that it differs, but not how.
                drawn = (
                    voxels
                    if tag(segment, DIGEST) == _digest(voxels)
                    else np.concatenate([voxels, voxels[:1]])
                )
            verdict = REJECTED if owner is self.rejected else ACCEPTED * (tag(segment, VERDICT) == ACCEPTED)
            entries[number] = Entry(
                number, voxels, drawn, verdict, json.loads(bytes.fromhex(tag(segment, NOTES)) or "{}")
            )
            if entries[number].edited and tag(segment, "DICOM.SegmentAlgorithmType") == "AUTOMATIC":
                segment.SetTag("DICOM.SegmentAlgorithmType", "SEMIAUTOMATIC")
        if deleted:
            entries = {
                number: Entry(number, NO_VOXELS, voxels) for number, voxels in computed.items() if len(voxels)
            } | entries
        return [entries[number] for number in sorted(entries)]

    def write(self, entries: Sequence[Entry]) -> None:
        """Make the segments those of `entries`. A lesion keeps its segment, so a brush that is on it stays there."""
        self.node.SetParameter("version", str(VERSION))
        self.save("computed", {entry.number: pack(entry.computed) for entry in entries})
        for owner, rejected in ((self.segmentation, False), (self.rejected, True)):
            wanted = {
                entry.number: entry
                for entry in entries
                if (entry.verdict == REJECTED) == rejected and len(entry.voxels)
            }
            present = {
                int(text): segment
                for segment in segments_of(owner).values()
                if (text := tag(segment, NUMBER))
            }
            if not (wanted or present):
                continue
            with slicer.util.NodeModify(owner):
                for number in set(present) - set(wanted):
                    remove_segment(owner, present[number])
                segments = [
                    (self._describe(present.get(number), entry), entry.voxels)
                    for number, entry in wanted.items()
                ]
                add_segments(owner, segments, self.original.probability)
            for number in set(wanted) - set(
                present
            ):  # A slice view's own list of segments can untick a new one.
                owner.GetDisplayNode().SetSegmentVisibility(self.segment_id(number, owner), True)
            owner.InvokeCustomModifiedEvent(slicer.vtkSegmentation.RepresentationModified)
        self._measure([entry for entry in entries if len(entry.voxels)])

    def segment_id(self, number: int, owner: Node = None) -> str | None:
        segments = segments_of(owner or self.segmentation).items()
        return next((key for key, segment in segments if tag(segment, NUMBER) == str(number)), None)

    def judge(self, number: int, verdict: str) -> None:
        """'accepted', 'rejected', or '' for unread. A rejected lesion moves to a segmentation of its own."""
        self.judge_all({number: verdict})

    def judge_all(self, verdicts: Mapping[int, str]) -> None:
        entries = self._entries_with(*verdicts)
        if unknown := set(verdicts.values()) - set(COLOURS):
            raise InputError(f"A lesion cannot be '{unknown.pop()}'. Give 'accepted' or 'rejected'.")
        self.write([replace(entry, verdict=verdicts.get(entry.number, entry.verdict)) for entry in entries])

    def annotate(self, number: int, column: str, value: str) -> None:
        """Fill in one of the reader's own columns, such as 'PI-RADS'; '' empties it."""
        if value and value not in self.kind.READER_COLUMNS.get(column, ()):
            raise InputError(f"'{value}' is no value of '{column}'. Give one of {self.kind.READER_COLUMNS}.")
        entries = self._entries_with(number)
        entry = next(entry for entry in entries if entry.number == number)
        notes = {key: text for key, text in {**entry.notes, column: value}.items() if text}
        self.write([replace(entry, notes=notes) if other is entry else other for other in entries])

    def add_lesion(self, ras: Sequence[float] | np.ndarray) -> int:
        """Outline a missed lesion from the image around a point. It counts as accepted; returns its number."""
        entries, grid = self.entries(deleted=True), self.original.probability
        taken = paint({entry.number: entry.voxels for entry in entries}, grid.GetSize()[::-1]) > 0
        image, bright = self.original.lesion_contrast()
        voxels = outline_at(swap_lps_ras(ras), image, grid, taken, bright=bright)
        number = max((entry.number for entry in entries), default=0) + 1
        self.write([*entries, Entry(number, voxels, NO_VOXELS, ACCEPTED)])
        return number

    def centre(self, number: int) -> np.ndarray:
        """The RAS point of the lesion's voxel that lies nearest its middle."""
        points = to_points(self.measured[number].voxels, self.original.probability)
        return swap_lps_ras(points[np.linalg.norm(points - points.mean(0), axis=1).argmin()])

    def result(self) -> Result:
        """The result as reviewed: without rejected lesions, and measured on the edited segments."""
        result = reviewed(self.original, self.entries(deleted=True))
        return replace(result, record=result.record | {"case": self.label})

    def refresh(self) -> None:
        """Measure the segments again, into `measured`, `listed`, `headline` and the table node."""
        self._measure(self.entries())

    def _measure(self, entries: Sequence[Entry]) -> None:
        result, known, self._rows = reviewed(self.original, entries), self._rows, {}
        self.measured = {entry.number: entry for entry in entries}
        self.listed: list[Row] = []
        for entry in entries:
            key = entry.number, _digest(entry.voxels)
            self._rows[key] = known.get(key) or self.original.row(entry.number, entry.voxels)
            self.listed.append(
                {
                    **self._rows[key],
                    **dict.fromkeys(result.READER_COLUMNS, ""),
                    **entry.notes,
                    "Review": entry.status,
                }
            )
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
        write_result(self.result(), folder, dicom_files=self.dicom_files())

    def dicom_files(self) -> list[Path]:
        return nodes.dicom_files(reference) if (reference := self.part("reference")) else []

    def discard(self, *, saved: bool = False) -> None:
        """Remove its nodes, unless the reader has worked on a lesion and that is not `saved` elsewhere."""
        if not self.whole or (not saved and any(entry.touched for entry in self.entries(deleted=True))):
            return
        tree = nodes.hierarchy(self.scene)
        folder = tree.GetItemParent(nodes.item(self.probability))
        for part in self.parts.values():
            self.scene.RemoveNode(part)
        if tree.GetItemLevel(folder) == "Folder" and not tree.GetNumberOfItemChildren(folder):
            tree.RemoveItem(folder)
        self.scene.RemoveNode(self.node)

    def _entries_with(self, *numbers: int) -> list[Entry]:
        entries = self.entries(deleted=True)
        if missing := set(numbers) - {entry.number for entry in entries if len(entry.voxels)}:
            raise InputError(f"There is no lesion {missing.pop()}. Give a listed number.")
        return entries

    def _describe(self, segment: Node | None, entry: Entry) -> Node:
        segment = segment or new_segment(
            f"Lesion {entry.number}",
            COLOURS[UNREAD],
            {"TerminologyEntry": terminology.slicer_entry(self.kind.REGION)},
        )
        tags = {
            NUMBER: str(entry.number),
            VERDICT: entry.verdict,
            NOTES: json.dumps(entry.notes).encode().hex(),
            "DICOM.SegmentAlgorithmType": "SEMIAUTOMATIC" if entry.edited else "AUTOMATIC",
            "DICOM.SegmentAlgorithmName": self.kind.ALGORITHM,
        }
        for key, value in tags.items():
            segment.SetTag(key, value)
        segment.SetColor(COLOURS[entry.verdict])
        return segment


def _digest(voxels: np.ndarray) -> str:
    return hashlib.sha256(np.sort(voxels.astype(np.int64) @ [2**40, 2**20, 1]).tobytes()).hexdigest()[:16]
