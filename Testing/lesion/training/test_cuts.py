import numpy as np
import pytest

from lesion_uda.training.cuts import Cut


@pytest.mark.parametrize("axis", range(3))
def test_a_slab_is_the_mean_of_its_slices_padded_beyond_the_volume(axis):
    volume = np.random.default_rng(axis).random((12, 12, 12))
    slab = Cut(np.full(3, 6), 16, axis, 3, 3).slab(volume, 3, outside=-1)
    assert np.allclose(slab[2:-2, 2:-2], volume.take([8, 9, 10], axis).mean(axis))
    assert np.count_nonzero(slab == -1) == 16**2 - 12**2
