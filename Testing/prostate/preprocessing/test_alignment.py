import numpy as np
import pytest

from mr_lesion_common.errors import InputError
from mr_lesion_common.io.cohort import read_cohort
from prostate_localization.preprocessing.prepare import prepare
from prostate_localization.study import Study
from support import mapped, shifted


def moved_mm(images, adc):
    return prepare(Study({"t2": images["t2"], "adc": adc}, {"pz": images["pz"]})).moved_mm.get("adc", 0)


@pytest.mark.parametrize("shift", [(4, -3, 0), (-2, 5, 3), (13, 0, 0)])
def test_a_known_shift_is_undone(pelvis, shift):
    assert moved_mm(pelvis, shifted(pelvis["adc"], shift)) == pytest.approx(np.linalg.norm(shift), abs=1)


@pytest.mark.parametrize("index", [0, 2])
def test_a_shift_of_a_real_adc_map_is_undone(data, index):
    case = read_cohort(data / "prostate/volumes")[index]
    images = {role: case.read(role) for role in ("t2", "pz")}
    assert moved_mm(images, shifted(case.read("adc"), (0, 12, 5))) == pytest.approx(13, abs=1.5)


def test_aligned_images_are_left_alone_and_unrelated_ones_refused(pelvis):
    assert moved_mm(pelvis, pelvis["adc"]) == 0
    with pytest.raises(InputError, match="cannot be aligned"):
        moved_mm(
            pelvis, mapped(pelvis["adc"], lambda v: np.random.default_rng(0).uniform(500, 2000, v.shape))
        )
