"""A review never loses a verdict, an edit or an unread lesion."""

import numpy as np
import pytest

from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.slicer_module import nodes, segments
from prostate_localization.phantom import make_phantom
from prostate_localization.settings import Settings
from prostate_localization.slicer_module.logic import ProstateCancerLocalizationLogic
from support import open_scene


def as_set(voxels):
    return set(map(tuple, voxels.tolist()))


def work(review):
    return {
        entry.number: (entry.verdict, as_set(entry.voxels), dict(entry.notes))
        for entry in review.entries()
        if entry.touched
    }


def erase_half(review, entry):
    owner = review.rejected if entry.verdict == "rejected" else review.segmentation
    segment = owner.GetSegmentation().GetSegment(review.segment_id(entry.number, owner))
    segments.add_segments(
        owner, [(segment, entry.voxels[: len(entry.voxels) // 2 + 1])], review.original.probability
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_random_sequence_loses_nothing(scene, tmp_path, seed):
    rng, logic = np.random.default_rng(seed), ProstateCancerLocalizationLogic(scene)
    images = make_phantom(seed, lesions=[(17, 10, 0), (3, 17, 0), (-15, 13, 3)])
    review = logic.predict(
        **{role: nodes.add_volume(scene, images[role], role) for role in ("adc", "hbv", "pz")}
    )
    scenes = []
    for step, action in enumerate(
        rng.permutation(["slide"] * 9 + ["judge", "judge", "note", "edit", "apply", "apply", "reopen"])
    ):
        entries, before = review.entries(), work(review)
        if action in ("judge", "note", "edit"):
            entry = entries[rng.integers(len(entries))]
            if action == "edit":
                erase_half(review, entry)
            elif action == "note":
                review.annotate(entry.number, "PI-RADS", "3")
            else:
                review.judge(entry.number, str(rng.choice(["accepted", "rejected"])))
            assert entry.number in work(review)
            assert all(
                work(review)[number] == kept for number, kept in before.items() if number != entry.number
            )
            continue
        if action == "slide":
            logic.adjust(review, sensitivity=rng.uniform(-2, 3))
        elif action == "apply":
            review = logic.predict(
                **review.inputs, settings=Settings(sensitivity=rng.uniform(-2, 3)), earlier=review
            )
        else:
            assert review.scene.WriteToMRB(str(tmp_path / f"{step}.mrb"))
            scenes.append(open_scene(tmp_path / f"{step}.mrb", tmp_path))
            logic = ProstateCancerLocalizationLogic(scenes[-1])
            review = logic.reopen(scenes[-1].GetNodeByID(review.node.GetID()))
        assert work(review) == before
        listed = set().union(*(as_set(entry.voxels) for entry in review.entries()))
        marked = set().union(*map(as_set, review.original.voxels.values())) if action != "reopen" else None
        for entry in (entry for entry in entries if not entry.touched):
            assert as_set(entry.voxels) & (marked or as_set(entry.voxels)) <= listed


def test_a_real_cancer_stays_listed_when_it_grows_into_rejected_findings(data, scene):
    case, logic = read_cohort(data / "prostate/volumes")[2], ProstateCancerLocalizationLogic(scene)
    inputs = {role: nodes.add_volume(scene, case.read(role), role) for role in ("t2", "adc", "hbv")}
    review = logic.predict(
        **inputs, pz=nodes.add_volume(scene, case.read("pz") > 0, "pz"), settings=Settings(sensitivity=1.5)
    )
    cancer, *weak = review.entries()
    review.judge_all({entry.number: "rejected" for entry in weak})
    for sensitivity in (2.5, -3, 3):
        logic.adjust(review, sensitivity=sensitivity)
    assert weak and any(
        not entry.touched and as_set(cancer.voxels) <= as_set(entry.voxels) for entry in review.entries()
    )


def test_a_deleted_lesion_does_not_come_back(scene):
    logic = ProstateCancerLocalizationLogic(scene)
    review = logic.predict(**logic.load_phantom())
    review.segmentation.RemoveSegment(review.segment_id(1))
    logic.adjust(review, sensitivity=0.3)
    assert not review.listed and review.result().record["review"] == {"Lesion 1": "deleted"}
