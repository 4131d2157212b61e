import numpy as np
import pytest

from mr_lesion_common.geometry import on_grid
from prostate_localization.phantom import make_phantom
from support import array, write_case


@pytest.fixture(scope="session")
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
