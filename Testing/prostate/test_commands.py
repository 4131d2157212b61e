import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from mr_lesion_common.geometry import on_grid
from mr_lesion_common.images import read_image
from mr_lesion_common.io.cohort import read_cohort
from prostate_localization.classifier.model import SHIPPED, load_model
from prostate_localization.cli import main
from prostate_localization.evaluation import cross_validation as study
from prostate_localization.phantom import make_phantom
from prostate_localization.settings import PRESETS
from prostate_localization.training.cases import pooled, read_samples
from prostate_localization.training.fitting import train
from support import array, overlap, read_csv, write_case


def run(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    for seed in range(6):
        images = make_phantom(seed, lesions=[((-1) ** seed * 13, 14, 0)] * (seed < 4))
        rng = np.random.default_rng(seed)
        roles = {"adc": images["adc"], "kep": images["ktrans"]}
        roles = {
            name: on_grid(array(im) * rng.uniform(0.3, 1.7, array(im).shape), im)
            for name, im in roles.items()
        }
        write_case(
            folder / f"case-{seed}", roles | {role: images[role][:, :, 8:9] for role in ("pz", "lesion")}
        )
    return folder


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
        and record["model"]["sha256"] == load_model(SHIPPED / "t2-adc-hbv.json").sha256
    )
    assert float(read_csv(output / "lesions.csv")[0]["Volume (mL)"]) == pytest.approx(
        record["volume_ml"], abs=1e-3
    )
    assert before == {role: path.read_bytes() for role, path in pelvis_files.items()}


def test_the_pz_is_picked_by_name_from_a_layered_segmentation(pelvis, pelvis_files, tmp_path, refused):
    layers = sitk.Compose(pelvis["gland"], pelvis["pz"] * 2)
    for index, name in enumerate(("Gland", "Zone")):
        for key, value in {"ID": name, "Name": name, "Layer": index, "LabelValue": index + 1}.items():
            layers.SetMetaData(f"Segment{index}_{key}", str(value))
    options = ["predict", "--adc", pelvis_files["adc"], "--pz", tmp_path / "zones.seg.nrrd"]
    sitk.WriteImage(layers, str(tmp_path / "zones.seg.nrrd"))
    assert "Which segment" in refused(main, *options)
    layers.SetMetaData("Segment1_Name", "Peripheral zone")
    sitk.WriteImage(layers, str(tmp_path / "zones.seg.nrrd"))
    assert run(*options, "-o", tmp_path / "out") == 0
    assert overlap(read_image(tmp_path / "out/probability.nii.gz"), pelvis["pz"]) == 1


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: '{"format": "other"}', "not a model for this job"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer release"),
        (lambda text: text.replace('"intercept": ', '"intercept": NaN, "bias": '), "damaged"),
        (lambda text: text.replace('"adc"', '"kep"'), "was trained on kep"),
    ],
)
def test_a_bad_model_is_refused(pelvis_files, tmp_path, refused, edit, words):
    (tmp_path / "model.json").write_text(edit((SHIPPED / "adc.json").read_text()))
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


def test_the_paper_s_bias_gives_its_false_positive_rate(cohort):
    [samples] = read_samples(read_cohort(cohort)[:4], ["adc", "kep"], [PRESETS["paper"]])
    model, (x, y) = train(samples, PRESETS["paper"]), pooled(samples)
    assert np.mean(model.log_odds(x[~y]) > model.bias) == pytest.approx(0.3, abs=0.005)


def test_a_held_out_patient_s_labels_do_not_reach_their_prediction(cohort):
    groups = read_samples(read_cohort(cohort)[:4], ["adc", "kep"], [PRESETS["paper"], PRESETS["default"]])
    altered = [[replace(first, y=np.roll(first.y, 20)), *rest] for first, *rest in groups]
    one, other = study.leave_one_out(*groups), study.leave_one_out(*altered)
    for method in (study.PAPER, study.DEFAULT, "Classical CRF"):
        assert np.array_equal(one[method][0].ranking, other[method][0].ranking)
        assert np.array_equal(one[method][0].marked, other[method][0].marked)
    assert not np.array_equal(one[study.DEFAULT][1].ranking, other[study.DEFAULT][1].ranking)


def test_evaluate_reports_every_method_and_ranks_the_channels(cohort, tmp_path):
    assert run("evaluate", cohort, "-o", tmp_path / "out") == 0
    summary = {row["Method"]: row for row in read_csv(tmp_path / "out/summary.csv")}
    assert tuple(summary) == study.METHODS
    default = summary[study.DEFAULT]
    assert 0.5 < float(default["Dice low"]) <= float(default["Dice"]) <= float(default["Dice high"])
    assert {row["Channel"]: row["Cancer is"] for row in read_csv(tmp_path / "out/channels.csv")} == {
        "ADC": "dark",
        "kep": "bright",
    }
    assert (tmp_path / "out/report.html").read_text("utf-8").count("<img") == 5


def test_the_recorded_command_gives_the_shipped_model(data, tmp_path):
    assert run("train", data / "prostate/slices", "-o", tmp_path / "m.json") == 0
    fresh, shipped = load_model(tmp_path / "m.json"), load_model(SHIPPED / "adc-hbv-ktrans.json")
    assert fresh.weights == pytest.approx(shipped.weights, rel=0.02)
    assert (fresh.bias, fresh.min_level) == pytest.approx((shipped.bias, shipped.min_level), abs=0.05)
