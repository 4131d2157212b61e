import numpy as np
import pytest

from mr_lesion_common.errors import InputError
from mr_lesion_common.io.cohort import read_cohort
from prostate_localization.pipeline import predict
from support import CHANNELS, mapped, shifted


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
