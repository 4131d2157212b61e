import json

import numpy as np
import pytest
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import mask_points, on_grid, to_points
from mr_lesion_common.images import read_image
from mr_lesion_common.io.cohort import read_cohort
from prostate_localization.cli import main
from prostate_localization.phantom import make_phantom
from prostate_localization.pipeline import predict
from prostate_localization.preprocessing.shading import correct_shading
from prostate_localization.settings import Settings
from prostate_localization.study import Study
from prostate_localization.training import zones as training
from prostate_localization.training.gland_shapes import COUNT, bend
from prostate_localization.zones.segmentation import find_zones
from support import array, mapped, overlap, read_csv, shifted, write_case

THREE = ("t2", "adc", "hbv")


def zone_map(images, pz=1, tz=2):
    return on_grid(np.where(array(images["pz"]), pz, tz * array(images["gland"])).astype("u1"), images["pz"])


def of(images, names=THREE):
    return {name: images[name] for name in names}


@pytest.fixture(scope="module")
def real(data):
    return [{role: case.read(role) for role in case.files} for case in read_cohort(data / "prostate/volumes")]


def test_with_no_mask_the_whole_gland_is_assessed(pelvis, pelvis_files, tmp_path):
    options = [f"--{name}={pelvis_files[name]}" for name in THREE]
    assert main(["predict", *options, "--psa", "9", "-o", str(tmp_path / "out")]) == 0
    assert main(["zones", str(pelvis_files["t2"]), "-o", str(tmp_path / "zones")]) == 0
    zones, record = (
        read_image(tmp_path / "out/zones.nii.gz"),
        json.loads((tmp_path / "out/run.json").read_text()),
    )
    assert np.array_equal(array(zones), array(read_image(tmp_path / "zones/zones.nii.gz")))
    assert (
        overlap(zones, pelvis["gland"]) > 0.8
        and overlap(read_image(tmp_path / "out/probability.nii.gz"), zones) == 1
    )
    assert record["gland_ml"] == pytest.approx((array(zones) > 0).sum() * 0.6 * 0.6 * 3e-3, abs=0.01)
    assert record["psa_density"] == pytest.approx(9 / record["gland_ml"], abs=1e-3)
    row, *others = read_csv(tmp_path / "out/lesions.csv")
    assert float(row["Score"]) > 0.8 and len(others) <= 1 and all(float(one["Score"]) < 0.2 for one in others)
    assert (row["Side"], row["Sector"], row["PI-RADS"]) == ("left", "PZpl", "")


@pytest.mark.parametrize(
    ("centre", "zone", "side", "level", "sectors"),
    [
        ((-9, -10, 0), "TZ", "right", "mid", {"TZa"}),
        ((0, -16, 0), "TZ", "midline", "mid", {"AFS"}),
        ((-4, 16, -8), "PZ", "right", "apex", {"PZpm"}),
        ((9, 6, 0), "PZ + TZ", "left", "mid", {"TZp", "PZpm"}),
    ],
)
def test_a_lesion_in_either_zone_or_across_both_is_one_lesion(centre, zone, side, level, sectors):
    images = make_phantom(lesions=[centre])
    result = predict(of(images), zones=zone_map(images))
    [row] = result.table
    assert (row["Zone"], row["Side"], row["Level"]) == (zone, side, level) and row["Sector"] in sectors
    assert 10 < row["Longest axial diameter (mm)"] <= row["Longest diameter (mm)"]
    colours = np.sort(array(result.probability)[tuple(result.voxels[1].T)])
    assert np.median(colours) <= row["Score"] <= colours[-1] + 1e-6, "the score is a colour of the map"


@pytest.mark.parametrize("by", [(3, 0, 0), (0, 3, 0), (0, -3, 0)])
def test_an_outline_that_is_a_little_off_invents_no_finding(by):
    images = make_phantom(lesions=())
    assert not predict(of(images), zones=shifted(zone_map(images), by)).voxels


@pytest.mark.parametrize("labels", [(1, 2), (2, 1), (200, 7)])
def test_the_pz_of_a_zone_map_is_told_by_its_place(pelvis, labels):
    result = predict(of(pelvis, ["adc"]), zone_map(pelvis, *labels))
    assert overlap(result.probability, pelvis["pz"]) == 1
    assert (
        overlap(predict(of(pelvis, ["adc"]), zones=zone_map(pelvis, *labels)).maps["pz"], pelvis["pz"]) == 1
    )


def test_a_pz_labelled_left_and_right_counts_whole(pelvis):
    halves = mapped(pelvis["pz"], lambda m: (m * (1 + (np.arange(160) > 80))).astype("u1"))
    assert overlap(predict(of(pelvis, ["adc"]), halves).probability, pelvis["pz"]) == 1


def test_a_mask_of_the_wrong_thing_is_refused(pelvis):
    with pytest.raises(InputError, match="like the whole gland"):
        predict(of(pelvis), pelvis["gland"])
    with pytest.raises(InputError, match="does not hold a peripheral zone and"):
        predict(of(pelvis), zones=pelvis["pz"])
    with pytest.raises(InputError, match="found on the T2"):
        predict(of(pelvis, ["adc"]))


def test_half_a_pz_never_gives_the_wrong_side(pelvis):
    half = mapped(pelvis["pz"], lambda m: (m * (np.arange(160) > 92)).astype("u1"))
    assert predict(of(pelvis), half).table[0]["Side"] == "left"
    assert predict(of(pelvis, ["adc", "hbv"]), half).table[0]["Side"] == "unknown"


def test_what_holds_no_prostate_is_refused(pelvis, head):
    coronal = sitk.Image(pelvis["t2"])
    coronal.SetDirection((1, 0, 0, 0, 0, 1, 0, -1, 0))
    for scan in (
        coronal,
        head["flair"],
        mapped(pelvis["t2"], lambda v: np.random.default_rng(0).random(v.shape)),
    ):
        with pytest.raises(InputError, match=r"No prostate was found.*your own mask"):
            find_zones(scan)


def test_bending_takes_one_gland_s_outline_to_the_other_s():
    source, target = np.tile([15.0, 25], (COUNT, 1)), np.tile([20.0, 24], (COUNT, 1))
    assert np.allclose(bend(np.diag([20.0, 24, 10]), source, target), np.diag([15, 25, 7.5]), atol=1e-3)


def test_the_zone_network_trains(pelvis, tmp_path):
    write_case(tmp_path / "cohort/a", pelvis)
    write_case(tmp_path / "shapes", {"one": zone_map(pelvis)})
    options = [
        "train",
        tmp_path / "cohort",
        "--shapes",
        tmp_path / "shapes",
        "--steps",
        2,
        "-o",
        tmp_path / "model",
    ]
    assert training.main(list(map(str, options))) == 0
    assert training.load_network(tmp_path / "model").record["training"][0]["patients"] == 1


def test_a_real_gland_is_found_off_centre_in_a_cropped_or_padded_scan_of_any_order(real):
    t2 = real[2]["t2"]
    whole = find_zones(t2)
    for scan in (sitk.DICOMOrient(t2[130:, 110:], "RAI"), sitk.MirrorPad(t2, (100, 0, 0), (0, 100, 0))[:484]):
        assert overlap(whole, find_zones(scan)) > 0.92


def test_another_man_s_mask_is_refused(real):
    with pytest.raises(InputError, match="lies on the prostate"):
        predict(of(real[2]), real[0]["pz"])


def with_coil(images, behind_mm):
    pz = mask_points(images["pz"])
    coil = (pz[:, 0].mean(), pz[:, 1].max() + behind_mm)

    def shaded(image):
        points = to_points(np.argwhere(np.ones(array(image).shape)), image)
        mm = np.linalg.norm(points[:, :2] - coil, axis=1).clip(8).reshape(array(image).shape)
        return mapped(image, lambda v: v * (0.3 + (25 / mm) ** 2))

    return of(images) | {name: shaded(images[name]) for name in ("t2", "hbv")}


@pytest.mark.parametrize("behind_mm", [12, 6])
def test_a_cancer_is_found_under_steep_shading(real, behind_mm):
    [voxels] = predict(with_coil(real[2], behind_mm), real[2]["pz"]).voxels.values()
    assert array(real[2]["lesion"])[tuple(voxels.T)].mean() > 0.5


def test_shading_and_z_scores_invent_no_cancer(real):
    images = real[5]
    scored = of(images) | {name: sitk.Normalize(images[name]) for name in ("t2", "hbv")}
    for channels in (with_coil(images, 12), scored):
        assert not predict(channels, images["pz"]).voxels
    with pytest.raises(InputError, match="z-scored"):
        predict(of(images) | {"adc": sitk.Normalize(images["adc"])}, images["pz"])


def test_benign_glands_have_few_findings_without_high_b(real):
    assert (
        np.mean(
            [
                len(predict(of(real[index], ["t2", "adc"]), settings=Settings()).voxels)
                for index in (1, 3, 4, 5)
            ]
        )
        <= 1
    )


def test_a_tumour_in_one_slice_is_not_taken_for_shading(data):
    for case in read_cohort(data / "prostate/slices")[::4]:
        study = Study(
            {name: case.read(name) for name in ("adc", "hbv")}, {"pz": case.read("pz")}, case.read("gland")
        )
        levelled, steep = correct_shading(study)
        assert not steep and np.array_equal(array(levelled.channels["hbv"]), array(study.channels["hbv"]))


def test_a_real_head_holds_no_prostate(data):
    for case in read_cohort(data / "ms/tabriz")[::3]:
        with pytest.raises(InputError, match="No prostate was found"):
            find_zones(case.read("flair"))
