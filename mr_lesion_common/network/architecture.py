"""The U-Net, described once. `numpy_unet` and `torch_unet` each supply its few operations."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..errors import InputError

INPUT_GAIN = 3.0
LEAK = 0.01
NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Layer:
    """A convolution, its normalisation and a leaky ReLU. The two names prefix their weights in a file."""

    convolution: str
    norm: str
    inputs: int
    width: int
    kernel: int = 3


@dataclass(frozen=True)
class Architecture:
    """Inputs are relative intensities, with typical tissue near 1. Outputs are log-odds."""

    widths: tuple[int, ...] = (16, 32, 48, 64, 96)
    norm: str = "batch"
    """'batch' or 'instance'."""
    first_kernel: int = 3
    inputs: int = 1
    classes: int = 1
    cell: tuple[int, ...] = (1, 1)
    """The block of voxels that is folded into the channels of one. Its length makes the network 2D or 3D."""
    upsampling: str = "linear"
    """'linear' or 'nearest'."""

    def __post_init__(self) -> None:
        if not (2 <= len(self.widths) <= 6 and all(1 <= width <= 1024 for width in self.widths)):
            raise InputError(f"The widths {self.widths} cannot be used. Give 2 to 6 numbers from 1 to 1024.")

    @property
    def dimensions(self) -> int:
        return len(self.cell)

    @property
    def strides(self) -> tuple[int, ...]:
        """Each side of an input must be a multiple of its stride."""
        return tuple(side * 2 ** (len(self.widths) - 1) for side in self.cell)

    @property
    def encoder(self) -> list[tuple[Layer, Layer]]:
        inputs = (self.inputs * math.prod(self.cell), *self.widths)
        return [
            _block(f"encoder.{depth}", inputs[depth], width, 3 if depth else self.first_kernel)
            for depth, width in enumerate(self.widths)
        ]

    @property
    def decoder(self) -> list[tuple[Layer, Layer]]:
        """Coarsest first."""
        return [
            _block(f"decoder.{index}", self.widths[depth] + self.widths[depth + 1], self.widths[depth], 3)
            for index, depth in enumerate(reversed(range(len(self.widths) - 1)))
        ]

    @property
    def layers(self) -> list[Layer]:
        return [layer for block in (*self.encoder, *self.decoder) for layer in block]

    @property
    def outputs(self) -> int:
        """The channels of the last convolution, the head."""
        return self.classes * math.prod(self.cell)

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = {
            "head.weight": (self.outputs, self.widths[0], *[1] * self.dimensions),
            "head.bias": (self.outputs,),
        }
        statistics = ("running_mean", "running_var") if self.norm == "batch" else ()
        for layer in self.layers:
            shapes[f"{layer.convolution}.weight"] = (
                layer.width,
                layer.inputs,
                *[layer.kernel] * self.dimensions,
            )
            shapes |= {f"{layer.norm}.{name}": (layer.width,) for name in ("weight", "bias", *statistics)}
        return shapes

    def products_per_voxel(self) -> float:
        """The multiplications of one forward pass."""
        levels = [*enumerate(self.encoder), *enumerate(reversed(self.decoder))]
        return sum(
            layer.inputs * layer.width * (layer.kernel / 2**depth) ** self.dimensions
            for depth, block in levels
            for layer in block
        ) / math.prod(self.cell)


@dataclass(frozen=True, eq=False)
class Network:
    """A U-Net as data: its float32 weights by name."""

    architecture: Architecture
    weights: dict[str, np.ndarray]


class Evaluator(Protocol):
    """A U-Net that can be run: with numpy, or with torch."""

    architecture: Architecture

    def log_odds(self, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """For each batch (n, inputs, ...), whose sides are multiples of the strides, an array (n, classes, ...)."""


class Operations[Array](Protocol):
    architecture: Architecture

    def convolve(self, layer: Layer, x: Array) -> Array:
        """Convolution with zero padding, normalisation and a leaky ReLU."""

    def pool(self, x: Array) -> Array:
        """The maximum over blocks of side 2."""

    def join(self, coarse: Array, skip: Array) -> Array:
        """The channels of `coarse` at twice its resolution, then those of `skip`."""


def decoder_features(operations: Operations[Any], x: Any) -> list[Any]:
    """The decoder's activations at each depth, coarsest first, without the centre. `x` is already folded."""
    x, skips, features = (x - 1) * INPUT_GAIN, [], []
    for depth, block in enumerate(operations.architecture.encoder):
        x = operations.pool(x) if depth else x
        for layer in block:
            x = operations.convolve(layer, x)
        skips.append(x)
    for block, skip in zip(operations.architecture.decoder, reversed(skips[:-1]), strict=True):
        x = operations.join(x, skip)
        for layer in block:
            x = operations.convolve(layer, x)
        features.append(x)
    return features


def fold(x: Any, cell: tuple[int, ...]) -> Any:
    """Each block of `cell` voxels of an array or tensor (n, channels, ...) as channels of one voxel."""
    for axis, side in enumerate(cell, 2):
        shape = list(x.shape)
        x = x.reshape(*shape[:axis], -1, side, *shape[axis + 1 :])
        for place in range(axis + 1, 2, -1):
            x = x.swapaxes(place, place - 1)
        x = x.reshape(shape[0], -1, *x.shape[3:])
    return x


def unfold(x: Any, cell: tuple[int, ...]) -> Any:
    """The inverse of `fold`."""
    for axis, side in reversed(list(enumerate(cell, 2))):
        x = x.reshape(len(x), -1, side, *x.shape[2:])
        for place in range(2, axis + 1):
            x = x.swapaxes(place, place + 1)
        x = x.reshape(*x.shape[:axis], -1, *x.shape[axis + 2 :])
    return x


def _block(name: str, inputs: int, width: int, kernel: int) -> tuple[Layer, Layer]:
    return Layer(f"{name}.0", f"{name}.1", inputs, width, kernel), Layer(
        f"{name}.3", f"{name}.4", width, width
    )
