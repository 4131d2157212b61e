"""The 2D U-Net."""

import torch
from torch import nn
from torch.nn import functional

from lesion_uda.settings import Architecture

INPUT_GAIN = 3.0
PRIOR_LOG_ODDS = -4.0


class UNet(nn.Module):
    """Slices (n, 1, h, w) of relative intensity to log-odds; h and w are multiples of `stride`."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        widths, norm = architecture.widths, architecture.norm
        self.stride = 2 ** (len(widths) - 1)
        self.encoder = nn.ModuleList(
            _block(inputs, width, norm, architecture.first_kernel if depth == 0 else 3)
            for depth, (inputs, width) in enumerate(zip((1, *widths[:-1]), widths, strict=True))
        )
        self.decoder = nn.ModuleList(
            _block(widths[depth] + widths[depth + 1], widths[depth], norm)
            for depth in reversed(range(len(widths) - 1))
        )
        self.head = nn.Conv2d(widths[0], 1, 1)
        nn.init.constant_(self.get_parameter("head.bias"), PRIOR_LOG_ODDS)

    def features(self, slices: torch.Tensor) -> list[torch.Tensor]:
        """The decoder's activations at each depth, coarsest first, without the centre."""
        x = (slices - 1) * INPUT_GAIN
        skips = []
        for depth, block in enumerate(self.encoder):
            x = block(functional.max_pool2d(x, 2) if depth else x)
            skips.append(x)
        features = []
        for block, skip in zip(self.decoder, reversed(skips[:-1]), strict=True):
            x = block(torch.cat([functional.interpolate(x, scale_factor=2, mode="bilinear"), skip], dim=1))
            features.append(x)
        return features

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(slices)[-1]).float()


def _block(inputs: int, width: int, norm: str, kernel: int = 3) -> nn.Sequential:
    def layer(inputs: int, kernel: int) -> list[nn.Module]:
        return [
            nn.Conv2d(inputs, width, kernel, padding=kernel // 2, bias=False),
            # One group a channel is instance normalisation, in a faster kernel.
            nn.BatchNorm2d(width) if norm == "batch" else nn.GroupNorm(width, width),
            nn.LeakyReLU(inplace=True),
        ]

    return nn.Sequential(*layer(inputs, kernel), *layer(width, 3))
