"""Evaluating a U-Net with numpy alone. Arrays have their channels last inside, so a convolution is a matrix product."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..execution.threads import parallel_map
from .architecture import LEAK, NORM_EPSILON, Architecture, Layer, Network, decoder_features, fold, unfold

CACHE_FLOATS = 2**17
"""Neighbourhoods are copied out in pieces of about this size, which stay in the processor's cache."""


class NumpyUNet:
    def __init__(self, network: Network) -> None:
        self.architecture: Architecture = network.architecture
        self.weights = weights = network.weights
        self._matrices: dict[Layer, tuple[np.ndarray, np.ndarray]] = {}
        for layer in self.architecture.layers:
            kernel = np.moveaxis(weights[f"{layer.convolution}.weight"], (0, 1), (-1, -2)).reshape(
                -1, layer.width
            )
            shift = weights[f"{layer.norm}.bias"]
            if self.architecture.norm == "batch":  # Fixed statistics merge into the convolution.
                scale = weights[f"{layer.norm}.weight"] / np.sqrt(
                    weights[f"{layer.norm}.running_var"] + NORM_EPSILON
                )
                kernel, shift = kernel * scale, shift - scale * weights[f"{layer.norm}.running_mean"]
            self._matrices[layer] = np.ascontiguousarray(kernel), shift

    def log_odds(self, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        return parallel_map(lambda batch: np.stack([self(image) for image in batch]), batches)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Log-odds (classes, ...) of one image (inputs, ...), whose sides are multiples of the strides."""
        cell = self.architecture.cell
        x = np.moveaxis(fold(image[None].astype(np.float32), cell)[0], 0, -1)
        features = decoder_features(self, x)[-1]
        head = self.weights["head.weight"].reshape(self.architecture.outputs, -1)
        log_odds = head @ features.reshape(-1, head.shape[1]).T + self.weights["head.bias"][:, None]
        return unfold(log_odds.reshape(1, -1, *features.shape[:-1]), cell)[0]

    def convolve(self, layer: Layer, x: np.ndarray) -> np.ndarray:
        matrix, shift = self._matrices[layer]
        axes, reach = tuple(range(x.ndim - 1)), layer.kernel // 2
        padded = np.zeros((*(size + 2 * reach for size in x.shape[:-1]), x.shape[-1]), np.float32)
        padded[tuple(slice(reach, reach + size) for size in x.shape[:-1])] = x
        windows = np.moveaxis(sliding_window_view(padded, (layer.kernel,) * len(axes), axes), len(axes), -1)
        result = np.empty((*x.shape[:-1], layer.width), np.float32)
        rows = max(CACHE_FLOATS // len(matrix), 256) // x.shape[-2] + 1
        for plane in np.ndindex(x.shape[:-3]):
            for first in range(0, x.shape[-3], rows):
                part = (*plane, slice(first, first + rows))
                np.matmul(
                    windows[part].reshape(-1, len(matrix)), matrix, out=result[part].reshape(-1, layer.width)
                )
        if self.architecture.norm == "instance":
            result -= result.mean(axes, dtype=float).astype(np.float32)
            spread = np.sqrt(np.square(result).mean(axes, dtype=float) + NORM_EPSILON)
            result *= (self.weights[f"{layer.norm}.weight"] / spread).astype(np.float32)
        lines = result.reshape(-1, x.shape[-2] * layer.width)
        lines += np.tile(shift, x.shape[-2])
        return np.maximum(result, result * LEAK, out=result)

    def pool(self, x: np.ndarray) -> np.ndarray:
        for axis in range(x.ndim - 1):
            x = np.maximum(x[_along(axis, 0, None, 2)], x[_along(axis, 1, None, 2)])
        return x

    def join(self, coarse: np.ndarray, skip: np.ndarray) -> np.ndarray:
        for axis in reversed(range(coarse.ndim - 1)):
            if self.architecture.upsampling == "nearest":
                coarse = coarse.repeat(2, axis)
                continue
            # A fine voxel lies a quarter of the way to the next coarse one; the edges repeat.
            step = np.diff(coarse, axis=axis) / 4
            coarse = coarse.repeat(2, axis)
            coarse[_along(axis, 1, -1, 2)] += step
            coarse[_along(axis, 2, None, 2)] -= step
        return np.concatenate([coarse, skip], axis=-1)


def _along(axis: int, start: int, stop: int | None, step: int) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop, step))
