"""The prostate job on MRML nodes. Nothing here needs Qt."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import SimpleITK as sitk
import slicer

from mr_lesion_common.errors import InputError
from mr_lesion_common.execution.job import Job
from mr_lesion_common.geometry import resample
from mr_lesion_common.images import as_intensity, empty_like
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.provenance import check_same_study
from mr_lesion_common.slicer_module import nodes
from mr_lesion_common.slicer_module.nodes import Node
from mr_lesion_common.slicer_module.review import Review
from mr_lesion_common.slicer_module.segments import add_mask, new_segmentation

from ..channels import guess_role, in_order, label
from ..classifier.model import Model, choose_models, from_record
from ..files import read_result
from ..maps.compute import compute_maps
from ..phantom import make_phantom
from ..pipeline import Analysis, analyse
from ..result import ProstateResult
from ..settings import ZONES, Settings
from ..study import Study
from ..zones.masks import given_zones
from .sequences import read_sequence_node

PZ_COLOUR, TZ_COLOUR = (0.3, 0.6, 1.0), (0.75, 0.75, 0.6)


class ProstateCancerLocalizationLogic:
    def __init__(self, scene: Any = None) -> None:
        self.scene = scene or slicer.mrmlScene
        self._analysed: tuple[Review, Analysis] | None = None

    def predict(
        self,
        *,
        pz: Node | None = None,
        segment: str | None = None,
        zones: Node | None = None,
        gland: Node | None = None,
        gland_segment: str | None = None,
        settings: Settings | None = None,
        earlier: Review | None = None,
        **channels: Node,
    ) -> Review:
        """New result nodes for volumes passed by channel: `t2=`, `adc=`, `hbv=`, `ktrans=` and so on.

        `pz` is a volume or a segmentation, of which `segment` is the ID or name; by default the one named PZ. `zones`
        holds both zones. With neither, they are found on the T2 and become `inputs["zones"]` of the review.
        The reader's work on an `earlier` review carries over.
        """
        settings = settings or Settings()
        channels = {name: channels[name] for name in in_order(channels) if channels[name] is not None}
        self.check(channels, pz or zones, settings.models, whole_gland=pz is None)
        images = {name: nodes.read_volume(node) for name, node in channels.items()}
        masks = given_zones(pz and self.read_pz(pz, segment), zones and nodes.read_labels(zones, "zone map"))
        outline = None if gland is None else nodes.read_mask_node(gland, gland_segment, "gland mask")
        analysis = analyse(Study(images, masks, outline), settings)
        review = self._review(analysis.result(settings), channels, analysis.models, pz, zones, earlier)
        self._analysed = review, analysis
        return review

    def load_case(self, case: Case, folder: Path, settings: Settings) -> Review:
        """A case of a cohort and its result in `folder`, as new nodes."""
        result, study = read_result(folder, case)
        channels = {
            name: nodes.add_volume(self.scene, as_intensity(image, name), f"{case.name} {label(name)}")
            for name, image in study.channels.items()
        }
        models: dict[str, Model] = {}
        with suppress(InputError):  # Made by a model that is not at hand, its sensitivity cannot be changed.
            models = choose_models(study.channels, result.study.zones, settings.models)
        models = (
            {}
            if any(model.sha256 not in str(result.record["model"]) for model in models.values())
            else models
        )
        pz = (
            None
            if result.whole_gland
            else self.new_pz(
                next(iter(channels.values())),
                resample(result.study.zones["pz"], result.probability, nearest=True),
            )[0]
        )
        return self._review(result, channels, models, pz, None, None)

    def _review(
        self,
        result: ProstateResult,
        channels: Mapping[str, Node],
        models: Mapping[str, Model],
        pz: Node,
        zones: Node,
        earlier: Review | None,
    ) -> Review:
        first = next(iter(channels.values()))
        review = Review.create(result, first, "Prostate lesions", earlier)
        review.save("models", {zone: json.loads(model.text()) for zone, model in models.items()})
        if result.whole_gland and zones is None:
            masks = {
                zone: resample(mask, result.probability, nearest=True)
                for zone, mask in result.study.zones.items()
            }
            zones = self.new_pz(first, masks["pz"])[0]
            add_mask(zones, "TZ", TZ_COLOUR, masks["tz"])
        review.set_inputs({**channels, "pz": pz, "zones": zones})
        review.save("mask", self.mask_digest(pz or zones))
        return review

    def mask_digest(self, mask: Node) -> str:
        """Changes when the mask is edited."""
        return hashlib.sha256(sitk.GetArrayFromImage(nodes.read_labels(mask, "mask")).tobytes()).hexdigest()

    def adjust(self, review: Review, **changes: Any) -> None:
        """Change the `slice`, `sensitivity`, `crf` or `psa` of a result. Judged and edited lesions stay as they are."""
        original = cast(ProstateResult, review.original)
        if self._analysed is None or self._analysed[0] is not review:
            # A scene of format 1 holds one model, for the PZ.
            records = {"pz": review.load("model")} if review.load("model") else review.load("models")
            if not records:
                raise InputError(
                    "The model that made this result is not at hand. Press Apply to use the present one."
                )
            models = {zone: from_record(record) for zone, record in records.items()}
            self._analysed = (
                review,
                Analysis(original.study, models, empty_like(original.probability), original.record),
            )
        review.update(self._analysed[1].result(replace(Settings(**original.record["settings"]), **changes)))

    def reopen(self, node: Node) -> Review | None:
        """The result that a saved scene holds under `node`, if all of it is still there."""
        return Review.reopen(node, ProstateResult)

    def check(
        self,
        channels: Mapping[str, Node],
        mask: Node | None,
        models: Sequence[Path] = (),
        *,
        whole_gland: bool = False,
    ) -> dict[str, Model]:
        """The model of each zone, without reading a voxel; or an InputError that says what is missing."""
        if not channels:
            raise InputError("Choose the ADC map, and any other images that you have.")
        for name, node in channels.items():
            nodes.check_intensity(node, f"{label(name)} image")
        if len(set(channels.values())) < len(channels):
            raise InputError("One volume is chosen twice. Choose a different one for each channel.")
        inputs = {f"The {label(name)} image": node for name, node in channels.items()} | (
            {"the mask": mask} if mask else {}
        )
        check_same_study({name: nodes.provenance(node) for name, node in inputs.items()})
        if mask is None and "t2" not in channels:
            raise InputError("Choose the T2, on which the zones are found; or a mask of your own.")
        return choose_models(channels, ZONES if whole_gland else ["pz"], models)

    def read_pz(self, pz: Node, segment: str | None = None) -> sitk.Image:
        return nodes.read_mask_node(pz, segment or self.pz_segment(pz), "PZ mask")

    def suggest(self, beside: Node | None = None) -> dict[str, Any]:
        """Inputs told from their names, in the study of `beside` or the last. Of two that fit, neither is taken."""
        volumes = [
            node
            for node in nodes.candidates(self.scene, nodes.SCALAR)
            if guess_role(node.GetName()) not in (None, "pz", "dwi")
        ]
        if not volumes:
            return {}
        study = nodes.provenance(beside or volumes[-1]).study
        found: dict[str, list[Any]] = {}
        for node in volumes:
            if nodes.provenance(node).study == study:
                found.setdefault(guess_role(node.GetName()) or "", []).append(node)
        masks: list[tuple[Node, str | None]] = [
            (node, None)
            for kind in (nodes.LABEL_MAP, nodes.SCALAR)
            for node in nodes.candidates(self.scene, kind)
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
        node.GetDisplayNode().SetOpacity2DFill(0.05)
        node.GetDisplayNode().SetOpacity2DOutline(0.7)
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
        if (
            len(names) == 1 and guess_role(node.GetName()) == "pz"
        ):  # A mask file that was loaded as a segmentation.
            found = list(names)
        return found[0] if len(found) == 1 else None
