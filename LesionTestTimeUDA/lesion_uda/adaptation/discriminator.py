"""The multi-depth domain discriminator, behind a gradient reversal."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

WIDTHS = (16, 32, 64, 128)


class _Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> torch.Tensor:
        return -gradients[0]


def reverse_gradient(x: torch.Tensor) -> torch.Tensor:
    """The identity, with its gradient negated."""
    return _Reversal.apply(x)


class Discriminator(nn.Module):
    """Decoder features of `patch` x `patch` slices to the log-odds (n,) that each is from the target."""

    def __init__(self, *, channels: int, patch: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, width in zip((channels, *WIDTHS[:-1]), WIDTHS, strict=True):
            layers += [nn.Conv2d(inputs, width, 3, stride=2), nn.BatchNorm2d(width), nn.LeakyReLU()]
            patch = (patch - 1) // 2
        self.convolutions = nn.Sequential(*layers, nn.Flatten())
        self.classifier = nn.Sequential(
            *(nn.Linear(WIDTHS[-1] * patch**2, 256), nn.LeakyReLU(), nn.Dropout(0.5)),
            *(nn.Linear(256, 128), nn.LeakyReLU(), nn.Dropout(0.5)),
            nn.Linear(128, 1),
        )

    def forward(self, features: Sequence[torch.Tensor]) -> torch.Tensor:
        size = features[-1].shape[-2:]
        stacked = torch.cat(
            [functional.interpolate(reverse_gradient(x), size, mode="bilinear") for x in features], 1
        )
        return self.classifier(self.convolutions(stacked))[:, 0].float()
