"""The MS jobs on MRML nodes. Nothing here needs Qt."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer

from mr_lesion_common.errors import InputError
from mr_lesion_common.execution.job import Job
from mr_lesion_common.images import as_intensity
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.provenance import check_same_study
from mr_lesion_common.progress import Progress, silent
from mr_lesion_common.slicer_module import dependencies, nodes
from mr_lesion_common.slicer_module.nodes import Node
from mr_lesion_common.slicer_module.review import Review
from mr_lesion_common.slicer_module.segments import add_segments, new_segment, new_segmentation

from .. import pipeline
from ..change.result import ChangeResult
from ..change.visits import check_visits
from ..files import read_flair, read_result
from ..naming import is_brain_mask, is_flair
from ..phantom import make_phantom, make_visits
from ..result import LesionResult
from ..settings import Settings
from .colours import CHANGES


class LesionTestTimeUDALogic:
    def __init__(self, scene: Any = None) -> None:
        self.scene = scene or slicer.mrmlScene

    def segment(
        self, flair: Node, settings: Settings | None = None, *, progress: Progress = silent, **inputs: Any
    ) -> Review:
        """New result nodes for a FLAIR volume. It takes the inputs of `start`, and waits."""
        return self.show(self.start(flair, settings, **inputs).wait(progress), flair)

    def start(
        self,
        flair: Node,
        settings: Settings | None = None,
        *,
        brain: Node | None = None,
        segment: str | None = None,
        also: Sequence[Node] = (),
    ) -> Job[LesionResult]:
        """`brain` is a label map or a segmentation, of which `segment` is the ID or name; `also` are further FLAIRs."""
        self.check(flair, brain)
        if (settings or Settings()).plan:
            dependencies.ensure_torch()
        mask = None if brain is None else nodes.read_mask_node(brain, segment, "brain mask")
        others = [nodes.read_intensity(node, "further FLAIR") for node in also]
        return Job(pipeline.segment, nodes.read_volume(flair), settings, brain=mask, also=others)

    def compare(
        self, earlier: Node, later: Node, settings: Settings | None = None, *, progress: Progress = silent
    ) -> Review:
        """New result nodes for what changed between two FLAIR volumes of one person."""
        return self.show_change(
            self.start_comparison(earlier, later, settings).wait(progress), earlier, later
        )

    def start_comparison(
        self, earlier: Node, later: Node, settings: Settings | None = None
    ) -> Job[ChangeResult]:
        self.check_visits(earlier, later)
        if (settings or Settings()).plan:
            dependencies.ensure_torch()
        return Job(pipeline.compare, nodes.read_volume(earlier), nodes.read_volume(later), settings)

    def show_change(
        self,
        result: ChangeResult,
        first: Node,
        later: Node,
        review: Review | None = None,
        *,
        earlier: Review | None = None,
    ) -> Review:
        """As `show`, for the comparison of the volumes `first` and `later`."""
        if review is None:
            review = Review.create(result, later, "MS change", earlier)
            review.set_inputs({"flair": later, "earlier": first})
        else:
            review.update(result)
        return review

    def show(
        self,
        result: LesionResult,
        flair: Node,
        review: Review | None = None,
        *,
        earlier: Review | None = None,
    ) -> Review:
        """Put a result in place of the untouched lesions of `review`; or in new nodes, with the work on `earlier`."""
        if review is None:
            review = Review.create(result, flair, "MS lesions", earlier)
            review.set_inputs({"flair": flair})
        else:
            review.update(result)
        if result.record["adaptation"]["kept"]:
            self._add_changes(review, result)
        return review

    def load_case(self, case: Case, folder: Path) -> Review:
        """A case of a cohort and its result in `folder`, as new nodes."""
        flair = as_intensity(read_flair(case), "The FLAIR")
        return self.show(
            read_result(folder, flair), nodes.add_volume(self.scene, flair, f"{case.name} FLAIR")
        )

    def reopen(self, node: Node) -> Review | None:
        """The result that a saved scene holds under `node`, if all of it is still there."""
        return Review.reopen(
            node, ChangeResult if node.GetAttribute(nodes.OWNED) == ChangeResult.ALGORITHM else LesionResult
        )

    def check_visits(self, earlier: Node, later: Node | None) -> None:
        """As `check`, for a comparison."""
        self.check(later)
        nodes.check_intensity(earlier, "earlier FLAIR")
        if earlier is later:
            raise InputError("The earlier FLAIR is the FLAIR itself. Choose another scan, or none.")
        check_visits(nodes.provenance(earlier), nodes.provenance(later))

    def check(self, flair: Node | None, brain: Node | None = None) -> None:
        """Raise an InputError that says what is missing, without reading a voxel."""
        if flair is None:
            raise InputError("Choose the FLAIR.")
        nodes.check_intensity(flair, "FLAIR")
        if brain is not None:
            check_same_study(
                {"The FLAIR": nodes.provenance(flair), "the brain mask": nodes.provenance(brain)}
            )

    def suggest(self) -> Node | None:
        """The one volume named like a FLAIR, or else the only volume."""
        volumes = [
            node for node in nodes.candidates(self.scene, nodes.SCALAR) if not is_brain_mask(node.GetName())
        ]
        fitting = [node for node in volumes if is_flair(node.GetName())] or volumes
        return fitting[0] if len(fitting) == 1 else None

    def suggest_brain(self) -> Node | None:
        """The one node named like a brain mask, as long as the scene holds only one scan that it could be of."""
        masks = [
            node
            for kind in nodes.MASK_CLASSES
            for node in nodes.candidates(self.scene, kind)
            if is_brain_mask(node.GetName())
        ]
        return masks[0] if len(masks) == 1 and self.suggest() else None

    def load_phantom(self) -> Node:
        """A generated FLAIR with five lesions."""
        return nodes.add_volume(self.scene, make_phantom()["flair"], "Phantom FLAIR")

    def load_phantom_visits(self) -> tuple[Node, Node]:
        """Two generated FLAIRs of one head, the earlier first: one lesion is new, one enlarged and one resolved."""
        earlier, later = make_visits()
        return nodes.add_volume(self.scene, earlier["flair"], "Phantom FLAIR, earlier"), nodes.add_volume(
            self.scene, later["flair"], "Phantom FLAIR, later"
        )

    def _add_changes(self, review: Review, result: LesionResult) -> None:
        before, after = (
            sitk.GetArrayViewFromImage(image) > 0 for image in (result.maps["unadapted"], result.lesions)
        )
        node = new_segmentation(self.scene, f"{review.node.GetName()} changes", result.probability)
        for (name, colour), mask in zip(
            CHANGES.items(), (before, after & ~before, before & ~after), strict=True
        ):
            if mask.any():
                add_segments(node, [(new_segment(name, colour), np.argwhere(mask))], result.probability)
        review.adopt("changes", node)
