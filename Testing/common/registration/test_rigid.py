import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from mr_lesion_common.registration.rigid import move, register


@pytest.mark.parametrize("seed", range(3))
def test_a_known_motion_is_recovered_across_contrasts(head, seed):
    rng, motion = np.random.default_rng(seed), np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(rng.uniform(-6, 6, 3), degrees=True).as_matrix()
    motion[:3, 3] = rng.uniform(-14, 14, 3)
    other = move(sitk.Abs(head["flair"] - 200), np.linalg.inv(motion))
    found = register(head["flair"], other, step_mm=4, reach_mm=30)
    assert np.abs((found.motion - motion) @ [40, 40, 40, 1]).max() < 1 and found.after > 2 * found.before
