import numpy as np
import pytest
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.io.cohort import read_cohort
from prostate_localization.pipeline import predict
from support import CHANNELS, array, mapped, shifted


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda p: {"pz": p["pz"] * 0}, "PZ mask is empty"),
        (lambda p: {"adc": p["adc"] * 0 + 5}, "ADC image is blank"),
        (lambda p: {"adc": p["pz"]}, "looks like a mask"),
        (lambda p: {"hbv": mapped(p["hbv"], lambda v: np.where(np.arange(53) < 4, v, 7))}, "constant inside"),
        (lambda p: {"adc": shifted(p["adc"], (0, 0, 30))}, "covers only"),
        (lambda p: {"adc": p["hbv"], "hbv": p["adc"]}, "swapped"),
        (lambda p: {"adc": p["t2"], "t2": p["adc"]}, "swapped"),
        (lambda p: {"hbv": p["adc"]}, "are the same"),
        (lambda p: {"kep": p["ktrans"], "ktrans": None}, "No shipped model"),
    ],
)
def test_bad_input_is_refused_by_name(channels, pelvis, change, words):
    images = {
        name: image
        for name, image in (channels | {"pz": pelvis["pz"]} | change(pelvis)).items()
        if image is not None
    }
    pz = images.pop("pz")
    with pytest.raises(InputError, match=words):
        predict(images, pz)


@pytest.mark.parametrize("other", CHANNELS[1:])
def test_a_real_t2_swapped_with_any_channel_is_refused(data, other):
    case = read_cohort(data / "prostate/volumes")[-1]
    swap = {"t2": other, other: "t2"}
    with pytest.raises(InputError, match="swapped"):
        predict({name: case.read(swap.get(name, name)) for name in CHANNELS}, case.read("pz"))


@pytest.mark.parametrize("names", [("t2", "adc", "hbv"), ("adc", "hbv")])
@pytest.mark.parametrize("wrong", ["low b-value", "exponential", "perfusion"])
def test_a_real_look_alike_is_refused_by_its_content(data, names, wrong):
    case = read_cohort(data / "prostate/volumes")[2]
    images = {name: sitk.Cast(case.read(name), sitk.sitkFloat32) for name in names}
    adc = array(images["adc"])
    images |= {
        "low b-value": {"hbv": mapped(images["hbv"], lambda v: v * np.exp(1.3e-3 * adc))},
        "exponential": {"adc": mapped(images["adc"], lambda v: 4095 * np.exp(-8e-4 * v) * (v > 0))},
        "perfusion": {"hbv": case.read("ktrans")},
    }[wrong]
    with pytest.raises(InputError, match=f"{wrong}|swapped"):
        predict(images, case.read("pz"))
