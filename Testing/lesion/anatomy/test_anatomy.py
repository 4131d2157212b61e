import numpy as np
import pytest
import SimpleITK as sitk

from lesion_uda.anatomy.classes import Region
from lesion_uda.anatomy.places import offsets_within, place_of
from lesion_uda.anatomy.regions import find_anatomy
from lesion_uda.phantom import make_phantom
from lesion_uda.pipeline import segment
from lesion_uda.settings import Settings
from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import as_slices
from mr_lesion_common.images import as_intensity, read_image
from support import array, mapped, overlap, shifted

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
            "No brain",
        ),
        (
            lambda head: mapped(head["flair"], lambda v: np.random.default_rng(2).random(v.shape) ** 3),
            "could not be made out",
        ),
    ],
)
def test_what_is_not_a_flair_is_refused(head, make, words):
    with pytest.raises(InputError, match=words):
        segment(make(head), NONE)


@pytest.mark.parametrize("factors", [(5, 1, 1), (1, 1, 8)])
def test_a_thick_flair_of_a_thin_cortex_is_told_from_a_t1(data, factors):
    def slabs(path):
        return sitk.BinShrink(as_intensity(read_image(data / path), "scan"), factors)

    assert segment(slabs("ms/ljubljana/sub-19/flair.nii.gz"), NONE).volume_ml > 10
    with pytest.raises(InputError, match="T1-weighted"):
        segment(slabs("mni152/t1.nii.gz"), NONE)


@pytest.mark.parametrize(
    ("column", "place"),
    [
        (2, "periventricular"),
        (4, "periventricular"),
        (5, "deep"),
        (9, "deep"),
        (10, "juxtacortical"),
        (14, "infratentorial"),
    ],
)
def test_a_place_is_told_by_contact(column, place):
    regions = sitk.GetImageFromArray(np.tile(np.repeat(np.uint8([3, 2, 1, 4]), (3, 8, 2, 3)), (3, 3, 1)))
    assert place_of(np.array([[1, 1, column]]), regions) == place


def test_reach_is_a_distance_and_not_a_count_of_steps():
    offsets = offsets_within(3, np.array([4.0, 1, 1])).tolist()
    assert (
        [0, 2, 2] in offsets
        and [0, 3, 0] in offsets
        and [0, 3, 1] not in offsets
        and [1, 0, 0] not in offsets
    )


def test_sides_follow_the_head_however_it_lies(head):
    result = segment(shifted(head["flair"], (70, 0, 0)), NONE)
    assert [row["Side"] for row in result.table] == [
        "left" if row["R (mm)"] < -70 else "right" for row in result.table
    ]
    assert sum(int(text.split()[0]) for text in result.facts(result.table).values()) == len(result.table) >= 5


@pytest.mark.parametrize(
    ("part", "words"),
    [(np.s_[:, :, :13], "the top"), (np.s_[:, :, 9:], "the bottom"), (np.s_[:100], "the left side")],
)
def test_the_part_of_the_brain_that_is_not_covered_is_named(clean, head, part, words):
    assert not clean.record["warnings"]
    [warning] = segment(head["flair"][part], NONE).record["warnings"]
    assert f"does not cover {words} of the brain" in warning


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 1, 2.5), (1.5, 1.5, 6), (1e-3, 1e-3, 6e-3), (10, 10, 60)])
def test_an_impossible_voxel_size_is_refused(head, spacing):
    flair = sitk.Image(head["flair"])
    flair.SetSpacing(spacing)
    with pytest.raises(InputError, match="voxel size"):
        segment(flair, NONE)


@pytest.mark.parametrize("masked", [False, True])
def test_a_z_scored_scan_gives_the_same_lesions(clean, head, masked):
    brain = array(head["brain"]) > 0
    scored = mapped(
        head["flair"], lambda v: (v - v[brain].mean()) / v[brain].std() * (brain if masked else 1)
    )
    assert overlap(segment(scored, NONE).lesions, clean.lesions) > 0.85


def test_a_clipped_scan_is_refused(head):
    with pytest.raises(InputError, match="cut off"):
        segment(sitk.Clamp(head["flair"], upperBound=340), NONE)


@pytest.mark.parametrize("name", ["healthy/sub-01", "unlabelled/sub-03_ses-1"])
def test_the_brain_of_a_raw_scan_is_found(data, name):
    flair = as_intensity(read_image(data / "ms" / name / "flair.nii.gz"), "FLAIR")
    regions = find_anatomy(flair).regions
    assert overlap(regions, read_image(data / "ms" / name / "brain.nii.gz")) > 0.96
    counts = np.bincount(array(regions).ravel())
    assert 0.8 < counts[Region.CORTEX] / counts[Region.WHITE_AND_DEEP_GREY] < 1.35


def test_bright_marrow_at_the_top_of_the_head_is_not_brain(data):
    flair = as_slices(as_intensity(read_image(data / "ms/tabriz/sub-09/flair.nii.gz"), "FLAIR"), "axial")
    values, brain = array(flair), array(find_anatomy(flair).regions) > 0
    assert np.mean(values[-2:][brain[-2:]] > 1.5 * np.median(values[brain])) < 0.06
