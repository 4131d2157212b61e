import json

import pytest
import SimpleITK as sitk

from mr_lesion_common.images import read_image
from prostate_localization.classifier.model import SHIPPED, load_model
from prostate_localization.cli import main
from prostate_localization.phantom import make_phantom
from prostate_localization.settings import PRESETS
from support import array, overlap, read_csv, write_case


def run(*arguments):
    return main(list(map(str, arguments)))


def test_predict_writes_every_output_on_the_mask_s_grid(pelvis, pelvis_files, tmp_path):
    before = {role: path.read_bytes() for role, path in pelvis_files.items()}
    options = [f"--{role}={pelvis_files[role]}" for role in ("t2", "adc", "pz", "gland")]
    assert (
        run("predict", *options, "--channel", f"HBV={pelvis_files['hbv']}", "-o", tmp_path / "Übung 结果")
        == 0
    )
    output = tmp_path / "Übung 结果"
    assert {path.name for path in output.iterdir()} == {
        "probability.nii.gz",
        "lesions.nii.gz",
        "lesions.csv",
        "run.json",
        "report.html",
    }
    lesions = read_image(output / "lesions.nii.gz")
    assert (
        lesions.IsSameImageGeometryAs(pelvis["pz"], 1e-4, 1e-4) and overlap(lesions, pelvis["lesion"]) > 0.65
    )
    record = json.loads((output / "run.json").read_text())
    assert (
        0.5 < record["case_score"] <= 1
        and record["model"]["sha256"] == load_model(SHIPPED / "pz/t2-adc-hbv.json").sha256
    )
    assert float(read_csv(output / "lesions.csv")[0]["Volume (mL)"]) == pytest.approx(
        record["volume_ml"], abs=1e-3
    )
    assert before == {role: path.read_bytes() for role, path in pelvis_files.items()}


def test_the_pz_is_picked_by_place_or_by_name_from_a_layered_segmentation(pelvis, pelvis_files, tmp_path):
    layers = sitk.Compose(pelvis["gland"], pelvis["pz"] * 2)
    for index, name in enumerate(("Gland", "Zone")):
        for key, value in {"ID": name, "Name": name, "Layer": index, "LabelValue": index + 1}.items():
            layers.SetMetaData(f"Segment{index}_{key}", str(value))
    options = ["predict", "--adc", pelvis_files["adc"], "--pz", tmp_path / "zones.seg.nrrd"]
    sitk.WriteImage(layers, str(tmp_path / "zones.seg.nrrd"))
    assert run(*options, "-o", tmp_path / "by-place") == 0
    assert overlap(read_image(tmp_path / "by-place/probability.nii.gz"), pelvis["pz"]) == 1
    layers.SetMetaData("Segment1_Name", "Peripheral zone")
    sitk.WriteImage(layers, str(tmp_path / "zones.seg.nrrd"))
    assert run(*options, "-o", tmp_path / "out") == 0
    assert overlap(read_image(tmp_path / "out/probability.nii.gz"), pelvis["pz"]) == 1


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: '{"format": "other"}', "not a model for this job"),
        (lambda text: text.replace('"version": 2', '"version": 9'), "newer release"),
        (lambda text: text.replace('"intercept": ', '"intercept": NaN, "bias": '), "damaged"),
        (lambda text: text.replace('"adc"', '"kep"'), "was trained on kep"),
    ],
)
def test_a_bad_model_is_refused(pelvis_files, tmp_path, refused, edit, words):
    (tmp_path / "model.json").write_text(edit((SHIPPED / "pz/adc.json").read_text()))
    options = ["--adc", pelvis_files["adc"], "--pz", pelvis_files["pz"], "--model", tmp_path / "model.json"]
    assert words in refused(main, "predict", *options)


def test_a_slice_without_pz_and_a_missing_file_are_refused(pelvis_files, refused):
    options = ["predict", "--pz", pelvis_files["pz"], "--adc"]
    assert "nothing on slice 0" in refused(main, *options, pelvis_files["adc"], "--slice", 0)
    assert "does not exist" in refused(main, *options, "nowhere.nii.gz")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_trained_model_takes_its_own_channels_in_a_batch(cohort, tmp_path, preset):
    assert run("train", cohort, "--preset", preset, "-o", tmp_path / "m.json") == 0
    assert load_model(tmp_path / "m.json").training["patients"] == (6 if preset == "default" else 4)
    assert run("batch", cohort, "--model", tmp_path / "m.json", "--workers", 1, "-o", tmp_path / "out") == 0
    assert [row["Status"] for row in read_csv(tmp_path / "out/summary.csv")] == ["done"] * 6
    found, truth = (
        array(read_image(path)) > 0
        for path in (tmp_path / "out/case-0/lesions.nii.gz", cohort / "case-0/lesion.nii.gz")
    )
    assert found[truth].mean() > 0.5


def test_a_batch_knows_bids_and_pi_cai_names_lists_the_rest_and_follows_changed_inputs(pelvis, tmp_path):
    cohort, output = tmp_path / "cohort", tmp_path / "out"
    bids = {
        "anat/sub-1_T2w": "t2",
        "dwi/sub-1_ADC": "adc",
        "dwi/sub-1_highb": "hbv",
        "anat/sub-1_label-pz_mask": "pz",
    }
    for name, role in bids.items():
        write_case((cohort / "sub-1/ses-a" / name).parent, {name.partition("/")[2]: pelvis[role]})
    pi_cai = {"1_10_t2w": "t2", "1_10_cor": "t2", "1_10_adc": "adc", "1_10_hbv": "hbv", "pz": "pz"}
    write_case(cohort / "1", {name: pelvis[role] for name, role in pi_cai.items()}, ".mha")
    assert run("batch", cohort, "--workers", 1, "-o", output) == 0
    rows = read_csv(output / "summary.csv")
    assert [(row["Case"], row["Lesions"], row["Message"]) for row in rows] == [
        ("1", "1", "Not used: 1_10_cor.mha."),
        ("sub-1_ses-a", "1", ""),
    ]
    assert all(
        json.loads((output / row["Case"] / "run.json").read_text())["channels"] == ["t2", "adc", "hbv"]
        for row in rows
    )
    benign = make_phantom(lesions=())
    write_case(cohort / "1", {name: benign[role] for name, role in pi_cai.items()}, ".mha")
    assert run("batch", cohort, "--workers", 1, "-o", output) == 0
    assert [row["Lesions"] for row in read_csv(output / "summary.csv")] == ["0", "1"]
    assert [path.name for path in (output / "superseded").iterdir()] == ["1"]
