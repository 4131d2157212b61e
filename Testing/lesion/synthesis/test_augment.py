import numpy as np
import pytest
import torch
from scipy import ndimage

from lesion_uda.synthesis import augment
from mr_lesion_common.network.randomness import RandomSource


@pytest.mark.parametrize("seed", range(3))
def test_the_warp_agrees_with_scipy(seed):
    random = RandomSource(seed=seed)
    image, affine = (
        random.field(8, torch.zeros(1, 1, 48, 48)),
        random.uniform(0, 1, 1).new_tensor(augment.draw_affine(random, 1).tolist()),
    )
    matrix, shift = affine[0, :, :2].flip(0, 1).numpy(), affine[0, :, 2].flip(0).numpy()
    expected = ndimage.affine_transform(
        image[0, 0].numpy(), matrix, 23.5 - matrix @ (23.5, 23.5) + 24 * shift, order=1
    )
    assert np.allclose(augment.warp(image, affine)[0, 0, 8:-8, 8:-8], expected[8:-8, 8:-8], atol=1e-4)


def test_the_bias_field_is_the_exponential_of_a_cubic():
    coefficients = augment.draw_bias_field(RandomSource(seed=0), 1)
    line = np.linspace(-1, 1, 16)
    expected = np.exp(np.polynomial.polynomial.polygrid2d(line, line, coefficients[0].numpy()))
    assert np.allclose(
        augment.add_bias_field(torch.ones(1, 1, 16, 16), coefficients)[0, 0], expected, atol=1e-5
    )
    assert coefficients.count_nonzero() == 10


def test_k_space_artefacts_differ_by_slice_and_keep_the_mean():
    image = (2 + RandomSource(seed=0).field(4, torch.zeros(1, 1, 32, 32)).clamp(-1, 1)).expand(16, 1, 32, 32)
    result = augment.filter_k_space(image, augment.draw_k_space(RandomSource(seed=1), image))
    assert torch.allclose(result.mean((1, 2, 3)), image.mean(), rtol=0.01)
    assert len(result.std((1, 2, 3)).unique()) > 5
