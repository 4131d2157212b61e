import numpy as np
import pytest
import torch
from scipy import ndimage

from lesion_uda.adaptation.adapter import paired_consistency
from lesion_uda.adaptation.discriminator import Discriminator, reverse_gradient
from lesion_uda.segmentation.inference import fold_norms
from lesion_uda.segmentation.model import load_model
from lesion_uda.settings import RECIPES, SHIPPED_MODEL, Architecture
from lesion_uda.synthesis import augment
from lesion_uda.synthesis.slices import paste_lesions
from lesion_uda.training.losses import dice_loss
from mr_lesion_common.network.randomness import Draw
from mr_lesion_common.network.torch_unet import UNet


def test_the_paper_s_network_and_discriminator_have_its_sizes():
    architecture = RECIPES["paper"].architecture
    assert sum(p.numel() for p in UNet(architecture).parameters()) == pytest.approx(8.2e6, rel=0.01)
    assert (
        Discriminator(channels=sum(architecture.widths[:-1]), patch=256).classifier[0].in_features == 28_800
    )


def test_widths_are_a_setting():
    features = UNet(Architecture((4, 6, 10))).features(torch.ones(2, 1, 16, 16))
    assert [tuple(x.shape[1:]) for x in features] == [(6, 8, 8), (4, 16, 16)]


def test_folding_the_norms_changes_no_output():
    network, x = load_model(SHIPPED_MODEL).network, Draw(seed=0).uniform(0.5, 1.5, 2, 1, 32, 32)
    assert torch.allclose(fold_norms(network)(x), network(x), atol=1e-2)


def test_reversal_negates_the_gradient_only():
    x = torch.tensor([1.0, -2.0], requires_grad=True)
    y = reverse_gradient(x)
    (y**2).sum().backward()
    assert torch.equal(y, x) and torch.equal(x.grad, -2 * x)


def test_the_dice_loss_is_one_minus_dice():
    p, q = torch.tensor([1.0, 1, 0, 0]), torch.tensor([1.0, 0, 1, 1])
    assert dice_loss(p, q, smooth=0) == pytest.approx(1 - 2 / 5)


def test_consistency_compares_in_the_warped_frame_with_gradients_through_both():
    clean = torch.zeros(1, 1, 64, 64)
    clean[..., 20:40, 10:30] = 1
    affine = torch.tensor([[[1.0, 0, -0.5], [0, 1, 0]]])
    moved = clean.roll(16, -1).requires_grad_()
    assert paired_consistency(clean, clean, affine) > 0.7
    loss = paired_consistency(clean.requires_grad_(), moved, affine)
    loss.backward()
    assert loss < 1e-5 and clean.grad.any() and moved.grad.any()


@pytest.mark.parametrize("seed", range(3))
def test_the_warp_agrees_with_scipy(seed):
    draw = Draw(seed=seed)
    image, affine = (
        draw.field(8, torch.zeros(1, 1, 48, 48)),
        draw.uniform(0, 1, 1).new_tensor(augment.draw_affine(draw, 1).tolist()),
    )
    matrix, shift = affine[0, :, :2].flip(0, 1).numpy(), affine[0, :, 2].flip(0).numpy()
    expected = ndimage.affine_transform(
        image[0, 0].numpy(), matrix, 23.5 - matrix @ (23.5, 23.5) + 24 * shift, order=1
    )
    assert np.allclose(augment.warp(image, affine)[0, 0, 8:-8, 8:-8], expected[8:-8, 8:-8], atol=1e-4)


def test_the_bias_field_is_the_exponential_of_a_cubic():
    coefficients = augment.draw_bias_field(Draw(seed=0), 1)
    line = np.linspace(-1, 1, 16)
    expected = np.exp(np.polynomial.polynomial.polygrid2d(line, line, coefficients[0].numpy()))
    assert np.allclose(
        augment.add_bias_field(torch.ones(1, 1, 16, 16), coefficients)[0, 0], expected, atol=1e-5
    )
    assert coefficients.count_nonzero() == 10


def test_k_space_artefacts_differ_by_slice_and_keep_the_mean():
    image = (2 + Draw(seed=0).field(4, torch.zeros(1, 1, 32, 32)).clamp(-1, 1)).expand(16, 1, 32, 32)
    result = augment.filter_k_space(image, augment.draw_k_space(Draw(seed=1), image))
    assert torch.allclose(result.mean((1, 2, 3)), image.mean(), rtol=0.01)
    assert len(result.std((1, 2, 3)).unique()) > 5


@pytest.mark.parametrize("seed", range(3))
def test_pasted_lesions_are_bright_labelled_and_in_the_brain(seed):
    brain = torch.zeros(4, 1, 64, 64)
    brain[..., 8:56, 8:56] = 1
    image, label = paste_lesions(brain, torch.zeros_like(brain), brain, Draw(seed=seed), probability=1)
    assert image[label > 0.5].min() > 1.05 and not label[brain == 0].any()
