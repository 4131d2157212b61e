from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from lesion_uda.phantom import make_phantom
from lesion_uda.pipeline import segment
from lesion_uda.segmentation.model import load_model, save_model
from lesion_uda.settings import SHIPPED_MODEL, Decision, Settings
from mr_lesion_common.errors import InputError, StopEarly
from mr_lesion_common.measures.metrics import lesions_hit
from support import array, mapped, overlap, shifted

NONE, SHORT = Settings("none"), Settings(steps=4)


def test_the_phantom_s_lesions_are_found_on_its_own_grid(clean, head):
    assert clean.lesions.IsSameImageGeometryAs(head["flair"])
    assert lesions_hit(array(head["lesion"]) > 0, array(clean.lesions) > 0) == 1
    assert overlap(clean.lesions, head["lesion"]) > 0.7
    assert overlap(clean.maps["brain"], head["brain"]) > 0.95
    assert overlap(clean.maps["unadapted"], clean.lesions) == 1


@pytest.mark.parametrize("spacing", [(1.2, 1.2, 1.2), (5, 0.7, 0.7)])
def test_thin_and_sagittal_scans_are_segmented(spacing):
    head = make_phantom(spacing=spacing)
    assert overlap(segment(head["flair"], NONE).lesions, head["lesion"]) > 0.6


@pytest.mark.parametrize(
    "stored",
    [
        lambda image: sitk.DICOMOrient(image, "PIR"),
        lambda image: mapped(image, lambda v: np.rint(v * 10).astype(np.int16)),
        lambda image: mapped(
            image, lambda v: np.where(v < 10, np.where(v < 5, np.nan, -v), v).astype(float) * 1e-4
        ),
    ],
)
def test_order_type_and_scale_change_nothing(clean, head, stored):
    assert overlap(segment(stored(head["flair"]), NONE).lesions, clean.lesions) >= 0.98


def test_the_user_s_brain_mask_wins(head):
    half = mapped(head["brain"], lambda m: m * (np.arange(m.shape[2]) >= 80))
    lesions = array(segment(head["flair"], NONE, brain=half).lesions)
    assert lesions[..., 80:].any() and not lesions[..., :80].any()


def test_a_brain_mask_from_elsewhere_is_refused(head):
    with pytest.raises(InputError, match="does not overlap"):
        segment(head["flair"], NONE, brain=shifted(head["brain"], (500, 0, 0)))


def test_adaptation_repeats_from_its_seed_and_shows_the_unadapted_result_first(clean, head):
    steps = []
    first = segment(head["flair"], SHORT, progress=steps.append)
    again, other = (segment(head["flair"], replace(SHORT, seed=seed)) for seed in (0, 1))
    assert np.array_equal(array(first.probability), array(again.probability))
    assert not np.array_equal(array(first.probability), array(other.probability))
    [preview] = [step.preview for step in steps if step.preview]
    assert overlap(preview.lesions, clean.lesions) == overlap(first.maps["unadapted"], clean.lesions) == 1


def test_stopping_early_keeps_what_was_learned_on_several_scans_and_a_source(head, head_cohort):
    seen = set()

    def stop(step):
        seen.update(step.losses)
        if step.stoppable and step.done == 2:
            raise StopEarly

    result = segment(
        head["flair"], Settings(source=head_cohort), also=[make_phantom(5)["flair"]], progress=stop
    )
    assert result.record["adaptation"] == {"kept": True, "steps": 2}
    assert seen == {"generated", "source", "consistency", "adversarial"}


def test_a_default_adaptation_runs_to_its_end_and_keeps_every_lesion(head):
    result = segment(head["flair"])
    assert result.record["adaptation"] == {"kept": True, "steps": Settings().plan.schedule.steps}
    assert lesions_hit(array(head["lesion"]) > 0, array(result.lesions) > 0) == 1
    assert overlap(result.lesions, head["lesion"]) > 0.75


def test_no_lesion_is_invented_in_a_scan_that_has_none():
    assert not segment(make_phantom(lesions=())["flair"]).voxels


def test_a_model_s_own_threshold_decides_which_lesions_are_kept(head, tmp_path):
    save_model(replace(load_model(SHIPPED_MODEL), decision=Decision(min_peak_thick=1.1)), tmp_path / "model")
    assert not segment(head["flair"], Settings("none", tmp_path / "model")).voxels
