"""Running a network over a whole scan."""

import copy

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mr_lesion_common.network.devices import mixed_precision, to_array, to_tensor
from mr_lesion_common.network.torch_unet import UNet
from mr_lesion_common.progress import Progress, Step, silent

from ..preprocessing.scan import Scan

BATCH = 4
MESSAGE = "Segmenting"


def fold_norms(network: UNet) -> UNet:
    """A copy with each batch normalisation merged into its convolution, in channels-last layout."""
    network = copy.deepcopy(network).eval()
    for block in network.modules():
        if isinstance(block, nn.Sequential):
            for index, (convolution, norm) in enumerate(zip(list(block), list(block)[1:], strict=False)):
                if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    block[index], block[index + 1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def predict_views(network: UNet, scan: Scan, progress: Progress = silent) -> np.ndarray:
    """Lesion probabilities (views, k, j, i): three planes of a thin scan, or a thick one and its mirror."""
    network = fold_norms(network)
    views = [(0, False), (1, True), (2, False)] if scan.thin else [(0, False), (0, True)]
    result = np.empty((len(views), *scan.image.shape), np.float32)
    for index, (axis, mirror) in enumerate(views):
        progress(Step(MESSAGE, index, len(views)))
        order = np.s_[..., ::-1] if mirror else np.s_[...]
        slices = np.moveaxis(scan.image, axis, 0)[order]
        np.moveaxis(result[index], axis, 0)[order] = predict_slices(network, slices)
    return result * scan.brain


def predict(network: UNet, scan: Scan, progress: Progress = silent) -> np.ndarray:
    """The mean of `predict_views`."""
    return predict_views(network, scan, progress).mean(0)


@torch.inference_mode()
def predict_slices(network: UNet, slices: np.ndarray) -> np.ndarray:
    """Probabilities of slices (n, h, w); 0 outside the box of their non-zero pixels."""
    device = next(network.parameters()).device
    result = np.zeros(slices.shape, np.float32)
    for first in range(0, len(slices), BATCH):
        batch = slices[first : first + BATCH]
        used = np.asarray(batch.any(0))
        if not used.any():
            continue
        rows, columns = (
            slice(line[0], line[-1] + 1) for line in map(np.flatnonzero, (used.any(1), used.any(0)))
        )
        x = to_tensor(batch[:, None, rows, columns].copy(), device)
        height, width = x.shape[-2:]
        tall, wide = (_padding(network, size) for size in (height, width))
        top, left = tall // 2, wide // 2
        with mixed_precision(device):
            log_odds = network(functional.pad(x, (left, wide - left, top, tall - top)))
        probability = log_odds[:, 0, top : top + height, left : left + width].sigmoid()
        result[first : first + BATCH, rows, columns] = to_array(probability)
    return result


def _padding(network: UNet, size: int) -> int:
    """Instance normalisation counts the background, so it must see the 256 pixels it was trained on."""
    least = 256 if network.architecture.norm == "instance" else 2 * network.stride
    return max(least, -(-(size + 4) // network.stride) * network.stride) - size
