from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from mr_lesion_common.io.cohort import read_cohort
from prostate_localization.classifier.model import SHIPPED, load_model
from prostate_localization.cli import main
from prostate_localization.phantom import make_phantom
from prostate_localization.settings import PRESETS
from prostate_localization.training.cases import pooled, pooled_log_odds, read_labelled_cases, shared_channels
from prostate_localization.training.fitting import train
from prostate_localization.training.t2_prior import T2_PRIOR, add_t2
from support import write_case


def run(*arguments):
    return main(list(map(str, arguments)))


def test_the_paper_s_bias_gives_its_false_positive_rate(cohort):
    [samples] = read_labelled_cases(read_cohort(cohort)[:4], ["adc", "kep"], [PRESETS["paper"]])
    model, y = train(samples, PRESETS["paper"]), pooled(samples)[1]
    assert np.mean(pooled_log_odds(model, samples)[~y] > model.bias) == pytest.approx(0.3, abs=0.005)


def test_the_recorded_command_gives_the_shipped_model(data, tmp_path):
    assert run("train", data / "prostate/slices", "-o", tmp_path / "m.json") == 0
    fresh, shipped = load_model(tmp_path / "m.json"), load_model(SHIPPED / "pz/adc-hbv-ktrans.json")
    assert fresh.weights == pytest.approx(shipped.weights, rel=0.02)
    assert (fresh.bias, fresh.min_level) == pytest.approx((shipped.bias, shipped.min_level), abs=0.05)


def test_masks_of_any_name_are_not_channels(pelvis, tmp_path):
    images = {"adc": pelvis["adc"], "dixon": pelvis["t2"], "tz": pelvis["gland"], "rectum": pelvis["lesion"]}
    write_case(tmp_path / "one", images | {"pz": pelvis["pz"]})
    assert shared_channels(read_cohort(tmp_path)) == ("adc", "dixon")


def test_training_takes_only_the_pz_of_a_segmentation_as_prediction_does(pelvis, tmp_path):
    zones = pelvis["gland"] * 2 - pelvis["pz"]
    for index, name in enumerate(("PZ", "TZ")):
        for key, value in {"ID": name, "Name": name, "Layer": 0, "LabelValue": index + 1}.items():
            zones.SetMetaData(f"Segment{index}_{key}", str(value))
    write_case(tmp_path / "plain", {role: pelvis[role] for role in ("adc", "pz", "lesion")})
    write_case(tmp_path / "zones", {role: pelvis[role] for role in ("adc", "lesion")})
    sitk.WriteImage(zones, str(tmp_path / "zones/pz.seg.nrrd"))
    [[plain, layered]] = read_labelled_cases(read_cohort(tmp_path), ["adc"], [PRESETS["default"]])
    assert np.allclose(plain.pixels.x, layered.pixels.x, atol=1e-3)


def test_t2_joins_a_model_at_its_prior_and_moves_with_the_evidence(tmp_path):
    for name, lesions in (("benign", ()), ("cancer", [(13, 14, 0)])):
        write_case(tmp_path / name, make_phantom(lesions=lesions))
    [[benign, cancer]] = read_labelled_cases(read_cohort(tmp_path), ["t2", "adc"], [PRESETS["default"]])
    model = load_model(SHIPPED / "pz/adc.json")
    inverted = replace(cancer, pixels=replace(cancer.pixels, x=cancer.pixels.x * (-1, 1, 1)))
    dark, prior, bright = (add_t2(model, [case]) for case in (cancer, benign, inverted))
    assert (
        dark.weights["t2 relative"]
        < prior.weights["t2 relative"]
        == T2_PRIOR[0]
        < bright.weights["t2 relative"]
    )
    assert dark.channels == ["t2", "adc"] and dark.weights.items() > model.weights.items()
    before, after = (one.log_odds(cancer.pixels.features) for one in (model, dark))
    assert after[before >= model.bias].mean() == pytest.approx(before[before >= model.bias].mean())
