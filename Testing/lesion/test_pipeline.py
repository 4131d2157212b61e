from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from lesion_uda.adaptation import adapter as adaptation
from lesion_uda.adaptation.self_labels import self_labels
from lesion_uda.anatomy.brain import extract_brain
from lesion_uda.anatomy.places import place_map, place_of
from lesion_uda.phantom import make_phantom
from lesion_uda.pipeline import segment
from lesion_uda.preprocessing.scan import prepare
from lesion_uda.segmentation import decision
from lesion_uda.settings import Settings
from mr_lesion_common.errors import InputError, StopEarly
from mr_lesion_common.geometry import on_grid, to_indices
from mr_lesion_common.images import as_intensity, read_image
from mr_lesion_common.measures.metrics import dice, lesions_hit
from mr_lesion_common.network import devices
from support import array, mapped, overlap, shifted

NONE, SHORT = Settings("none"), Settings(steps=4)


@pytest.fixture(scope="module")
def clean(head):
    return segment(head["flair"], NONE)


@pytest.fixture(scope="module")
def scan(head):
    return prepare(head["flair"], head["brain"])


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


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda head: head["brain"], "looks like a mask"),
        (lambda head: head["flair"] * 0, "blank"),
        (lambda head: head["flair"][:, :, 11:12], "fewer than 4 slices"),
        (lambda head: make_phantom(contrast=(1, 0.7, 0.25), lesions=())["flair"], "T1-weighted"),
        (lambda head: make_phantom(contrast=(0.8, 1.05, 2.4))["flair"], "T2-weighted"),
        (
            lambda head: mapped(head["flair"], lambda v: np.random.default_rng(0).random(v.shape) ** 8),
            "brain",
        ),
    ],
)
def test_what_is_not_a_flair_is_refused(head, make, words):
    with pytest.raises(InputError, match=words):
        segment(make(head), NONE)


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
    assert seen == {"own labels", "source", "consistency", "adversarial"}


def test_no_lesion_is_invented_in_a_scan_that_has_none():
    assert not segment(make_phantom(lesions=())["flair"], SHORT).voxels


@pytest.mark.parametrize(("push", "words"), [(-30, "collapsed"), (12, "ran away"), (np.nan, "diverged")])
def test_a_failed_adaptation_falls_back_and_says_so(clean, head, monkeypatch, push, words):
    def ruin(self, *_):
        self.network.head.bias.data += push
        return self.plan.steps

    monkeypatch.setattr(adaptation.Adaptation, "run", ruin)
    result = segment(head["flair"])
    assert words in result.record["warnings"][0] and overlap(result.lesions, clean.lesions) == 1


@pytest.mark.parametrize("adapted", [False, True])
def test_calibration_keeps_the_order_and_the_outline(adapted):
    raw = np.array([0, 1e-4, 0.01, 0.3, 0.5, 0.7, 0.99, 1], np.float32)
    values = decision.calibrated(raw, adapted=adapted)
    assert (np.diff(values) > 0).all() and values[[0, 4]].tolist() == [0, 0.5]
    assert (np.abs(values - 0.5) <= np.abs(raw - 0.5)).all()


def test_a_lesion_that_the_first_network_did_not_see_is_dropped():
    before, after = np.zeros((2, 1, 1, 7))
    before[0, 0, 1], after[0, 0, [1, 5]] = 0.4, 0.99
    assert np.flatnonzero(decision.without_inventions(before, after)).tolist() == [1]


def test_own_labels_redraw_a_swollen_outline(scan, head):
    truth = scan.take(head["lesion"]) > 0.5
    swollen = array(sitk.BinaryDilate(on_grid(truth, scan.grid), (2, 2, 0)))
    assert dice(swollen > 0, truth) < 0.7 < 0.85 < dice(self_labels(scan, swollen.astype("f4")), truth)


@pytest.mark.parametrize(
    ("point", "place"),
    [
        ((15, 0, 6), "periventricular"),
        ((30, 0, 12), "deep"),
        ((58, 0, 6), "juxtacortical"),
        ((15, 42, -36), "infratentorial"),
    ],
)
def test_places_follow_the_anatomy(scan, point, place):
    index = np.rint(to_indices(np.array([point]), scan.grid)).astype(int)
    assert place_of(place_map(scan)[tuple(index.T)]) == place


def test_a_failing_gpu_falls_back_to_the_cpu(monkeypatch):
    def job(device):
        if device.type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory.\nDetails")
        return device.type

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    said = []
    assert devices.run_on("auto", job, said.append) == "cpu"
    assert said == ["The GPU failed (CUDA out of memory.), so the CPU was used."]


def test_mixed_precision_gives_nearly_the_same_lesions(clean, head, monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda kind: True)
    result = segment(head["flair"], Settings(steps=1, batch=2))
    assert result.record["adaptation"]["kept"] and overlap(result.maps["unadapted"], clean.lesions) > 0.97


def test_a_real_scan_is_stripped_and_segmented_from_its_raw_file(data):
    case = data / "ms/tabriz/sub-05"
    flair = read_image(case / "flair.nii.gz")
    assert overlap(extract_brain(as_intensity(flair, "FLAIR")), read_image(case / "brain.nii.gz")) > 0.95
    assert overlap(segment(flair, NONE).lesions, read_image(case / "lesion.nii.gz")) > 0.7


def test_the_narrow_gyri_of_an_atrophic_brain_are_kept(data):
    flair = as_intensity(read_image(data / "ms/ljubljana/sub-19/flair.nii.gz"), "FLAIR")
    values, brain = array(flair), array(extract_brain(flair)) > 0
    assert brain[values > 0.7 * np.median(values[brain])].mean() > 0.98


def test_a_blurred_sagittal_flair_is_told_from_a_t1(data):
    def slabs(path):
        return sitk.BinShrink(as_intensity(read_image(data / path), "scan"), (5, 1, 1))

    assert segment(slabs("ms/mslesseg/sub-14_ses-2/flair.nii.gz"), NONE).volume_ml > 10
    with pytest.raises(InputError, match="T1-weighted"):
        segment(slabs("mni152/t1.nii.gz"), NONE)
