import itertools

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch.nn import functional

from mr_lesion_common.network import devices
from mr_lesion_common.network.architecture import Architecture, fold, unfold
from mr_lesion_common.network.model_file import load_network, save_network
from mr_lesion_common.network.numpy_unet import NumpyUNet
from mr_lesion_common.network.tensor_file import decode_tensors, encode_tensors
from mr_lesion_common.network.torch_unet import TorchUNet

ARCHITECTURES = [
    Architecture((4, 6, 5), norm, kernel, inputs, classes, cell, upsampling)
    for (norm, kernel, inputs, classes), cell, upsampling in itertools.product(
        (("batch", 3, 1, 1), ("instance", 5, 2, 3)), ((1, 1), (1, 2, 2)), ("linear", "nearest")
    )
]


def random_module(architecture):
    torch.manual_seed(0)
    module = TorchUNet(architecture).eval()
    for name, value in module.state_dict().items():
        if value.ndim == 1:
            value.uniform_(0.5, 1.5) if name.endswith(("var", "weight")) else value.normal_(0, 0.3)
    return module


def random_batch(architecture):
    sides = np.multiply(architecture.strides, (2, 3, 4)[: architecture.dimensions])
    return np.random.default_rng(0).uniform(0, 2, (2, architecture.inputs, *sides)).astype("f4")


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_numpy_gives_torch_s_answer_through_the_file(architecture, tmp_path):
    module, batch = random_module(architecture), random_batch(architecture)
    save_network(module.to_network(), {}, tmp_path / "model")
    [answer] = NumpyUNet(load_network(tmp_path / "model").network).log_odds([batch])
    expected = module(torch.tensor(batch)).detach().numpy()
    assert answer.shape == (2, architecture.classes, *batch.shape[2:]) and expected.std((2, 3)).min() > 1e-3
    assert np.allclose(answer, expected, atol=1e-4)


def test_mixed_precision_differs_from_float32_but_only_slightly(monkeypatch):
    module, batch = random_module(ARCHITECTURES[0]), random_batch(ARCHITECTURES[0])
    exact, errors = module(torch.tensor(batch)).detach().numpy(), []
    for available in (False, True):
        monkeypatch.setattr(devices, "has_bfloat16", lambda kind, available=available: available)
        errors.append(np.abs(next(module.log_odds([batch])) - exact).max())
    assert errors[0] < 1e-5 < 1e-4 < errors[1] < 0.05


def test_folding_is_torch_s_pixel_unshuffle():
    x = torch.arange(2 * 3 * 4 * 6.0).view(2, 3, 4, 6)
    assert torch.equal(fold(x, (2, 2)), functional.pixel_unshuffle(x, 2))
    assert np.array_equal(unfold(fold(x.numpy(), (2, 3)), (2, 3)), x)


def test_tensor_files_agree_with_the_safetensors_library():
    arrays = {"a": np.arange(6, dtype="f4").reshape(2, 3), "b": np.array(7), "c": np.ones(3, "f2")}
    for read in (
        safetensors.numpy.load(encode_tensors(arrays, {})),
        decode_tensors(safetensors.numpy.save(arrays))[0],
    ):
        assert all(
            np.array_equal(read[name], array) and read[name].dtype == array.dtype
            for name, array in arrays.items()
        )
    with pytest.raises(ValueError):
        decode_tensors(encode_tensors(arrays, {})[:-2])
