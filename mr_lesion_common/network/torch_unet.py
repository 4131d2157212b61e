"""The U-Net as a torch module, for training and adaptation."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ..execution.threads import parallel_map
from .architecture import LEAK, NORM_EPSILON, Architecture, Layer, Network, decoder_features, fold, unfold
from .devices import mixed_precision, one_thread, to_array, to_tensor

PRIOR_LOG_ODDS = -4.0


class TorchUNet(nn.Module):
    """Images (n, inputs, ...) to log-odds (n, classes, ...). Sides are multiples of the strides."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        flat = architecture.dimensions == 2
        convolution, batch_norm = (nn.Conv2d, nn.BatchNorm2d) if flat else (nn.Conv3d, nn.BatchNorm3d)
        self.encoder, self.decoder = (
            nn.ModuleList(nn.Module() for _ in blocks)
            for blocks in (architecture.encoder, architecture.decoder)
        )
        for layer in architecture.layers:
            self._put(
                layer.convolution,
                convolution(layer.inputs, layer.width, layer.kernel, padding=layer.kernel // 2, bias=False),
            )
            # One group a channel is instance normalisation, in a faster kernel.
            self._put(
                layer.norm,
                batch_norm(layer.width, NORM_EPSILON)
                if architecture.norm == "batch"
                else nn.GroupNorm(layer.width, layer.width, NORM_EPSILON),
            )
        self.head = convolution(architecture.widths[0], architecture.outputs, 1)
        nn.init.constant_(self.get_parameter("head.bias"), PRIOR_LOG_ODDS)
        self.layout = torch.channels_last if flat else torch.channels_last_3d
        self.to(memory_format=self.layout)  # type: ignore[call-overload]

    @classmethod
    def of(cls, network: Network) -> "TorchUNet":
        """A module with these weights, in evaluation mode."""
        with torch.random.fork_rng([]):
            module = cls(network.architecture)
        module.load_state_dict(
            {name: to_tensor(value.copy(), "cpu") for name, value in network.weights.items()}
        )
        return module.eval()

    def to_network(self) -> Network:
        state = self.state_dict()
        return Network(
            self.architecture,
            {name: to_array(state[name].contiguous()).copy() for name in self.architecture.weight_shapes()},
        )

    def with_folded_norms(self) -> "TorchUNet":
        """A faster copy, with each batch normalisation fixed and merged into its convolution."""
        module = copy.deepcopy(self).eval()
        for layer in self.architecture.layers:
            pair: Any = module.get_submodule(layer.convolution), module.get_submodule(layer.norm)
            if hasattr(pair[1], "running_mean"):
                module._put(layer.convolution, fuse_conv_bn_eval(*pair))
                module._put(layer.norm, nn.Identity())
        return module.to(memory_format=self.layout)  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def features(self, images: torch.Tensor) -> list[torch.Tensor]:
        """The decoder's activations at each depth, coarsest first."""
        return decoder_features(
            self, fold(images, self.architecture.cell).contiguous(memory_format=self.layout)
        )

    def classify(self, features: torch.Tensor) -> torch.Tensor:
        """Log-odds from the last of `features`."""
        return unfold(self.head(features), self.architecture.cell).float()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.classify(self.features(images)[-1])

    def log_odds(self, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """On this module's device, in its fastest precision."""
        module = self.with_folded_norms()

        def evaluate(batch: np.ndarray) -> np.ndarray:
            torch.set_num_threads(1)  # The setting is each thread's own.
            with torch.inference_mode(), mixed_precision(self.device):
                return to_array(module(to_tensor(np.array(batch, np.float32), self.device)).contiguous())

        with one_thread():
            yield from (parallel_map if self.device.type == "cpu" else map)(evaluate, batches)

    def convolve(self, layer: Layer, x: torch.Tensor) -> torch.Tensor:
        return functional.leaky_relu_(
            self.get_submodule(layer.norm)(self.get_submodule(layer.convolution)(x)), LEAK
        )

    def pool(self, x: torch.Tensor) -> torch.Tensor:
        return (functional.max_pool2d if x.ndim == 4 else functional.max_pool3d)(x, 2)

    def join(self, coarse: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        linear = "bilinear" if skip.ndim == 4 else "trilinear"
        mode = linear if self.architecture.upsampling == "linear" else "nearest"
        return torch.cat([functional.interpolate(coarse, scale_factor=2, mode=mode), skip], dim=1)

    def _put(self, name: str, module: nn.Module) -> None:
        parent, _, child = name.rpartition(".")
        self.get_submodule(parent).add_module(child, module)
