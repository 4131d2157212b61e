import itertools

import numpy as np
import pytest
import SimpleITK as sitk

from mr_lesion_common.errors import Cancelled
from mr_lesion_common.geometry import crop_around, mask_points, resample_array
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.measures.metrics import auc
from prostate_localization.phantom import make_phantom
from prostate_localization.pipeline import analyse, predict
from prostate_localization.settings import Settings
from prostate_localization.study import Study
from support import CHANNELS, array, mapped, overlap


@pytest.fixture(scope="module")
def clean(channels, pelvis):
    return predict(channels, pelvis["pz"], gland=pelvis["gland"])


def test_the_phantom_s_lesion_is_found_and_described(clean, pelvis):
    [row] = clean.table
    assert overlap(clean.lesions, pelvis["lesion"] * pelvis["pz"]) > 0.7
    assert (row["Side"], row["Level"], row["Cut by mask edge"]) == ("left", "mid", "yes")
    assert 700 < row["Mean ADC (1e-6 mm2/s)"] < 1200
    assert row["R (mm)"] == pytest.approx(-mask_points(pelvis["lesion"])[:, 0].mean(), abs=1.5)
    assert row["Score"] == pytest.approx(clean.case_score)
    assert not array(clean.probability)[array(pelvis["pz"]) == 0].any()


def test_a_lesion_inside_the_mask_is_not_flagged_as_cut(channels, pelvis):
    wide = pelvis["pz"] | sitk.BinaryDilate(pelvis["lesion"], (12, 12, 2))
    assert predict(channels, wide).table[0]["Cut by mask edge"] == "no"


def test_a_gland_without_cancer_stays_quiet(clean):
    benign = make_phantom(lesions=())
    result = predict({name: benign[name] for name in CHANNELS}, benign["pz"])
    assert not result.voxels and result.case_score < clean.case_score / 3


@pytest.mark.parametrize(
    "others", [c for n in range(4) for c in itertools.combinations(("t2", "hbv", "ktrans"), n)]
)
def test_adc_with_any_other_channels_has_a_shipped_model(pelvis, others):
    result = predict({name: pelvis[name] for name in ("adc", *others)}, pelvis["pz"])
    assert array(pelvis["lesion"])[tuple(result.voxels[1].T)].mean() > 0.4


@pytest.mark.parametrize("order", ["RAS", "PIL", "SLA"])
def test_voxel_order_changes_nothing(clean, channels, pelvis, order):
    turned = {name: sitk.DICOMOrient(image, order) for name, image in channels.items()}
    pz = sitk.DICOMOrient(pelvis["pz"], order)
    result = predict(turned, pz)
    assert result.lesions.GetSize() == pz.GetSize() and overlap(result.lesions, clean.lesions) > 0.99
    one, other = (predict(channels, mask, Settings(slice=7)) for mask in (pz, pelvis["pz"]))
    assert overlap(one.lesions, other.lesions) > 0.99


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        *(("adc", lambda v, unit=unit: v * unit) for unit in (0.1, 1e-3, 1e-6, 1e-12)),
        ("adc", lambda v: v.astype(np.int16)),
        ("t2", lambda v: v.astype(float) * 37),
        ("hbv", lambda v: (v * 900).astype(np.uint16)),
        ("ktrans", lambda v: v * 1000),
        (
            "t2",
            lambda v: np.where(np.arange(v.shape[2]) < 5, np.nan, np.where(np.arange(v.shape[2]) < 9, -v, v)),
        ),
    ],
)
def test_units_types_and_stray_values_change_nothing(clean, channels, pelvis, name, stored):
    result = predict(channels | {name: mapped(channels[name], stored)}, pelvis["pz"])
    assert overlap(result.lesions, clean.lesions) >= 0.98


def test_a_mask_cropped_to_its_extent_gives_the_same_result(clean, channels, pelvis):
    assert overlap(clean.lesions, predict(channels, crop_around(pelvis["pz"], (0, 0, 0))).lesions) > 0.99


def test_a_slice_reads_as_it_does_within_the_whole(clean, channels, pelvis):
    one = predict(channels, pelvis["pz"], Settings(slice=8))
    assert np.array_equal(array(one.probability)[8], array(clean.probability)[8])
    assert np.array_equal(array(one.lesions)[8], array(clean.lesions)[8])
    assert not np.delete(array(one.probability), 8, 0).any()


def test_sensitivity_grows_the_lesions_but_leaves_the_probability(channels, pelvis):
    analysis = analyse(Study(channels, {"pz": pelvis["pz"]}), Settings())
    results = [analysis.result(Settings(sensitivity=value, crf=False)) for value in (-2, 0, 2)]
    assert results[0].volume_ml < results[1].volume_ml < results[2].volume_ml
    assert np.array_equal(array(results[0].probability), array(results[2].probability))


def test_progress_can_cancel(channels, pelvis):
    def cancel(step):
        raise Cancelled

    with pytest.raises(Cancelled):
        predict(channels, pelvis["pz"], progress=cancel)


@pytest.mark.parametrize("index", [0, 2])
def test_the_real_cancers_are_found(data, index):
    case = read_cohort(data / "prostate/volumes")[index]
    images, pz = {name: case.read(name) for name in CHANNELS}, case.read("pz")
    result = predict(images, pz)
    inside, cancer = array(pz) > 0, resample_array(case.read("lesion"), pz, nearest=True) > 0
    assert auc(*(array(result.probability)[inside & side] for side in (cancer, ~cancer))) > 0.95
    assert cancer[tuple(result.voxels[1].T)].any()
