"""Laying the two kinds of MS result out in the views."""

from mr_lesion_common.slicer_module import nodes, views
from mr_lesion_common.slicer_module.review import Review

from ..change.result import ChangeResult
from .colours import CHANGES


def show_lesions(review: Review) -> None:
    """One view; or once adapted, before on the left and after on the right."""
    changes, volume = review.part("changes"), review.part("reference") or review.part("map-flair")
    logics = views.show_side_by_side(
        [volume] * (2 if changes else 1), review.probability, review.original.maps["brain"], 8
    )
    views.outline(review.segmentation, width=1)
    views.outline(review.rejected, width=1)
    if changes and logics:
        before, after = (logic.GetSliceNode().GetID() for logic in logics)
        left = changes.GetDisplayNode()
        if changes.GetNumberOfDisplayNodes() < 2:
            changes.AddAndObserveDisplayNodeID(review.scene.AddNewNodeByClass(left.GetClassName()).GetID())
        right = changes.GetNthDisplayNode(1)
        views.outline(changes, width=1)
        right.SetOpacity2DFill(1)
        right.SetVisibility2DOutline(False)
        for key, name in nodes.segment_names(changes).items():
            left.SetSegmentVisibility(key, name == next(iter(CHANGES)))
            right.SetSegmentVisibility(key, name != next(iter(CHANGES)))
        left.AddViewNodeID(before)
        right.AddViewNodeID(after)
        views.hide_in(review.segmentation, before)


def show_change(review: Review) -> None:
    """The earlier scan, aligned; the later one; and their difference."""
    difference = review.part("map-difference")
    difference.GetDisplayNode().SetAutoWindowLevel(False)
    difference.GetDisplayNode().SetWindowLevelMinMax(*ChangeResult.WINDOWS["Difference"])
    volumes = [review.part("map-earlier"), review.part("reference") or review.part("map-flair"), difference]
    views.show_side_by_side(volumes, review.probability, review.original.maps["brain"], 8)
    views.outline(review.segmentation, width=1)
    views.outline(review.rejected, width=1)
