import pytest
import torch

from lesion_uda.adaptation.adapter import paired_consistency
from lesion_uda.adaptation.discriminator import Discriminator, reverse_gradient
from lesion_uda.settings import RECIPES
from lesion_uda.training.losses import dice_loss
from mr_lesion_common.network.torch_unet import TorchUNet


def test_the_paper_s_network_and_discriminator_have_its_sizes():
    architecture = RECIPES["paper"].architecture
    assert sum(p.numel() for p in TorchUNet(architecture).parameters()) == pytest.approx(8.2e6, rel=0.01)
    assert (
        Discriminator(channels=sum(architecture.widths[:-1]), patch=256).classifier[0].in_features == 28_800
    )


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
