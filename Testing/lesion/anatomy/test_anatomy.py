import numpy as np
import pytest
import SimpleITK as sitk

from lesion_uda.anatomy.brain import extract_brain
from lesion_uda.anatomy.places import place_map, place_of
from lesion_uda.phantom import make_phantom
from lesion_uda.pipeline import segment
from lesion_uda.settings import Settings
from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import to_indices
from mr_lesion_common.images import as_intensity, read_image
from support import array, mapped, overlap

NONE = Settings("none")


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
