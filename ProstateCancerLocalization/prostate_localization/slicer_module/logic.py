"""The prostate job on MRML nodes. Nothing here needs Qt."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import SimpleITK as sitk
import slicer

from mr_lesion_common.errors import InputError
from mr_lesion_common.execution.job import Job
from mr_lesion_common.images import empty_like
from mr_lesion_common.io.provenance import check_same_study
from mr_lesion_common.slicer_module import nodes
from mr_lesion_common.slicer_module.nodes import Node
from mr_lesion_common.slicer_module.review import Review
from mr_lesion_common.slicer_module.segments import add_mask, new_segmentation

from ..channels import guess_role, in_order, label
from ..classifier.model import Model, choose_model, from_record
from ..maps.compute import compute_maps
from ..phantom import make_phantom
from ..pipeline import Analysis, analyse
from ..result import ProstateResult
from ..settings import Settings
from ..study import Study
from .sequences import read_sequence_node

PZ_COLOUR = (0.3, 0.6, 1.0)


class ProstateCancerLocalizationLogic:
    def __init__(self, scene: Any = None) -> None:
        self.scene = scene or slicer.mrmlScene
        self._analysed: tuple[Review, Analysis] | None = None

    def predict(
        self,
        *,
        pz: Node,
        segment: str | None = None,
        gland: Node | None = None,
        gland_segment: str | None = None,
        settings: Settings | None = None,
        **channels: Node,
    ) -> Review:
        """New result nodes for volumes passed by channel: `t2=`, `adc=`, `hbv=`, `ktrans=` and so on.

        `pz` is a label map or a segmentation, of which `segment` is the ID or name; by default the one named PZ.
        """
        settings = settings or Settings()
        channels = {name: channels[name] for name in in_order(channels) if channels[name] is not None}
        self.check(channels, pz, settings.model)
        images = {name: nodes.read_volume(node) for name, node in channels.items()}
        mask = self.read_pz(pz, segment)
        outline = None if gland is None else nodes.read_mask_node(gland, gland_segment, "gland mask")
        analysis = analyse(Study(images, mask, outline), settings)
        review = Review.create(analysis.result(settings), next(iter(channels.values())), "Prostate lesions")
        review.save("model", json.loads(analysis.model.text()))
        for name, node in channels.items():
            review.node.SetNodeReferenceID(f"input-{name}", node.GetID())
        self._analysed = review, analysis
        return review

    def adjust(self, review: Review, **changes: Any) -> None:
        """Change the `slice`, `sensitivity` or `crf` of a result. Judged and edited lesions stay as they are."""
        original = cast(ProstateResult, review.original)
        if self._analysed is None or self._analysed[0] is not review:
            model = from_record(review.load("model"))
            self._analysed = (
                review,
                Analysis(original.study, model, empty_like(original.probability), original.record),
            )
        review.update(self._analysed[1].result(replace(Settings(**original.record["settings"]), **changes)))

    def reopen(self, node: Node) -> Review | None:
        """The result that a saved scene holds under `node`, if all of it is still there."""
        return Review.reopen(node, ProstateResult)

    def check(self, channels: Mapping[str, Node], pz: Node | None, model: Path | None = None) -> Model:
        """The model for these inputs, without reading a voxel; or an InputError that says what is missing."""
        if not channels:
            raise InputError("Choose the ADC map, and any other images that you have.")
        for name, node in channels.items():
            nodes.check_intensity(node, f"{label(name)} image")
        if len(set(channels.values())) < len(channels):
            raise InputError("One volume is chosen twice. Choose a different one for each channel.")
        inputs = {f"The {label(name)} image": node for name, node in channels.items()} | (
            {"the PZ mask": pz} if pz else {}
        )
        check_same_study({name: nodes.provenance(node) for name, node in inputs.items()})
        chosen = choose_model(channels, model)
        if pz is None:
            raise InputError("Choose the peripheral zone, or press Draw to outline it.")
        return chosen

    def read_pz(self, pz: Node, segment: str | None = None) -> sitk.Image:
        return nodes.read_mask_node(pz, segment or self.pz_segment(pz), "PZ mask")

    def suggest(self) -> dict[str, Any]:
        """Inputs told from their names, in the study loaded last. Of two that fit a role, neither is taken."""
        volumes = [
            node
            for node in nodes.candidates(self.scene, nodes.SCALAR)
            if guess_role(node.GetName()) not in (None, "pz", "dwi")
        ]
        if not volumes:
            return {}
        study = nodes.provenance(volumes[-1]).study
        found: dict[str, list[Any]] = {}
        for node in volumes:
            if nodes.provenance(node).study == study:
                found.setdefault(guess_role(node.GetName()) or "", []).append(node)
        masks: list[tuple[Node, str | None]] = [
            (node, None)
            for node in nodes.candidates(self.scene, nodes.LABEL_MAP)
            if guess_role(node.GetName()) == "pz"
        ]
        masks += [
            (node, key)
            for node in nodes.candidates(self.scene, nodes.SEGMENTATION)
            if (key := self.pz_segment(node))
        ]
        found["pz"] = [mask for mask in masks if nodes.provenance(mask[0]).study in (study, "")]
        return {role: fitting[0] for role, fitting in found.items() if len(fitting) == 1}

    def new_pz(self, volume: Node, mask: sitk.Image | None = None) -> tuple[Node, str]:
        """A segmentation on the grid of `volume`, and the ID of its PZ segment, which is empty by default."""
        node = new_segmentation(self.scene, "Prostate zones", nodes.read_volume(volume))
        node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
        nodes.file_beside(node, volume)
        node.GetDisplayNode().SetOpacity2DFill(0.1)
        return node, add_mask(node, "PZ", PZ_COLOUR, mask)

    def start_maps(self, kind: str, series: Node | str | Path) -> Job[dict[str, sitk.Image]]:
        """'dce' or 'dwi' maps from a sequence, a multi-volume, a diffusion volume, a 4D file or a DICOM folder."""
        source = Path(series) if isinstance(series, str | Path) else read_sequence_node(series, kind)
        return Job(compute_maps, kind, source)

    def add_maps(self, maps: Mapping[str, sitk.Image]) -> dict[str, Node]:
        return {
            name: nodes.add_volume(self.scene, image, f"Computed {label(name)}")
            for name, image in maps.items()
        }

    def make_maps(self, kind: str, series: Node | str | Path) -> dict[str, Node]:
        """As `start_maps`, but waits, and returns the new volumes by channel."""
        return self.add_maps(self.start_maps(kind, series).wait())

    def load_phantom(self) -> dict[str, Node]:
        """A generated study with one lesion, as the arguments of `predict`."""
        phantom = make_phantom()
        loaded = {
            name: nodes.add_volume(self.scene, phantom[name], f"Phantom {label(name)}")
            for name in ("t2", "adc", "hbv", "ktrans")
        }
        return loaded | {"pz": self.new_pz(loaded["t2"], phantom["pz"])[0]}

    def pz_segment(self, node: Node) -> str | None:
        """The ID of the one segment that is named like the peripheral zone."""
        names = nodes.segment_names(node) if node.IsA(nodes.SEGMENTATION) else {}
        found = [key for key, name in names.items() if guess_role(name) == "pz"]
        return found[0] if len(found) == 1 else None
