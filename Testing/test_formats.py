"""Files saved in each format version, kept in formats/ and never rewritten, still give what they gave then."""

import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk

from lesion_uda.segmentation.model import load_model
from lesion_uda.settings import Decision
from lesion_uda.slicer_module.logic import LesionTestTimeUDALogic
from mr_lesion_common.network.numpy_unet import NumpyUNet
from mr_lesion_common.review.worklist import Worklist
from prostate_localization.classifier.model import load_model as load_prostate_model
from prostate_localization.phantom import make_phantom
from prostate_localization.pipeline import predict
from prostate_localization.settings import Settings
from prostate_localization.slicer_module.logic import ProstateCancerLocalizationLogic
from support import ROOT, open_scene, write_case

FORMATS = ROOT / "Testing/formats"


@pytest.mark.parametrize("sort_keys", [False, True])
def test_prostate_model_1(sort_keys, pelvis, tmp_path):
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads((FORMATS / "prostate-1.json").read_text()), sort_keys=sort_keys))
    result = predict({name: pelvis[name] for name in ("t2", "adc", "hbv")}, pelvis["pz"], Settings(path))
    assert (result.case_score, result.volume_ml) == pytest.approx((0.9720, 1.2593), rel=0.001)


def test_review_1(tmp_path):
    scene = open_scene(FORMATS / "review-1.mrb", tmp_path)
    logic = ProstateCancerLocalizationLogic(scene)
    review = logic.reopen(scene.GetFirstNodeByClass("vtkMRMLScriptedModuleNode"))
    logic.adjust(review, sensitivity=-1)
    [row] = review.listed
    assert (row["Review"], row["Side"], row["Volume (mL)"]) == ("accepted", "left", pytest.approx(1.00872))


@pytest.mark.parametrize(
    ("version", "decision"), [(1, Decision(0.97, 0.8, 0.6, 0.4)), (2, Decision(0.9, 0.7, 0.5, 0.3))]
)
def test_unet(version, decision):
    model = load_model(FORMATS / f"unet-{version}.safetensors")
    log_odds = NumpyUNet(model.network)(np.linspace(0, 2, 64).reshape(1, 8, 8))
    assert log_odds[0].diagonal()[::3].tolist() == pytest.approx([-3.99263, -4.00474, -4.00591], abs=1e-4)
    assert model.decision == decision


def test_prostate_model_2():
    pelvis = make_phantom(lesions=[(-9, -10, 0)])
    result = predict(
        {name: pelvis[name] for name in ("t2", "adc")},
        None,
        Settings(FORMATS / "prostate-2.json"),
        zones=pelvis["gland"] * 2 - pelvis["pz"],
    )
    model = load_prostate_model(FORMATS / "prostate-2.json")
    assert (model.zone, model.computed_high_b) == ("tz", True) and model.gland_level is not None
    assert result.record["model"]["TZ"]["name"] == "prostate-2.json"
    peak = sitk.GetArrayFromImage(result.probability).argmax()
    assert sitk.GetArrayFromImage(pelvis["lesion"]).flat[peak]


def test_review_2(tmp_path):
    scene = open_scene(FORMATS / "review-2.mrb", tmp_path)
    logic = ProstateCancerLocalizationLogic(scene)
    review = logic.reopen(scene.GetFirstNodeByClass("vtkMRMLScriptedModuleNode"))
    logic.adjust(review, sensitivity=0.5)
    assert [(row["Review"], row["PI-RADS"]) for row in review.listed] == [
        ("accepted", "4"),
        ("rejected", ""),
        ("accepted, added", ""),
    ]
    assert (review.label, set(review.inputs)) == ("Case 7", {"adc", "hbv", "zones"})


def test_reading_progress_1(tmp_path):
    write_case(tmp_path / "cohort/a", {"adc": sitk.Image([2] * 3, sitk.sitkUInt8)})
    (folder := tmp_path / "cohort-results/reviewed/.progress").mkdir(parents=True)
    shutil.copy(FORMATS / "reading-1.json", folder / "a.json")
    entries, _ = Worklist(tmp_path / "cohort").load_progress("a")
    assert [(entry.status, dict(entry.notes)) for entry in entries] == [
        ("accepted", {"PI-RADS": "4"}),
        ("rejected", {}),
        ("accepted, added", {}),
    ]


def test_change_review_2(tmp_path):
    scene = open_scene(FORMATS / "change-review-2.mrb", tmp_path)
    review = LesionTestTimeUDALogic(scene).reopen(scene.GetFirstNodeByClass("vtkMRMLScriptedModuleNode"))
    assert [
        (row["Change"], row["Earlier (mL)"], row["Later (mL)"], row["Review"]) for row in review.listed
    ] == [
        ("new", 0, pytest.approx(0.08), "accepted"),
        ("enlarged", pytest.approx(0.048), pytest.approx(0.096), ""),
        ("resolved", pytest.approx(0.064), 0, "rejected"),
    ]
    assert review.headline == "1 new, 1 enlarged since 2024-03-01."
    review.export(tmp_path / "out")
    assert json.loads((tmp_path / "out/run.json").read_text())["stable"] == 1
