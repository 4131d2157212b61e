"""Random numbers for one training step, made on the device that uses them."""

import numpy as np
import torch
from torch.nn import functional


class RandomSource:
    """The same `seed` and `step` give the same numbers, so a resumed run repeats an unbroken one."""

    def __init__(self, *, seed: int, step: int = 0, device: torch.device | str = "cpu") -> None:
        self.rng = np.random.default_rng([seed, step])
        self.step, self.device = step, device
        self.generator = torch.Generator(device).manual_seed(int(self.rng.integers(2**62)))

    def uniform(self, low: float, high: float, *shape: int) -> torch.Tensor:
        return low + (high - low) * torch.rand(shape, generator=self.generator, device=self.device)

    def normal(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def per_image(self, low: float, high: float, like: torch.Tensor) -> torch.Tensor:
        """One uniform number for each image of a batch, shaped to broadcast."""
        return self.uniform(low, high, len(like), *[1] * (like.ndim - 1))

    def chance(self, probability: float, like: torch.Tensor) -> torch.Tensor:
        """1 or 0 for each image of a batch."""
        return (self.per_image(0, 1, like) < probability).float()

    def field(self, scale: int, like: torch.Tensor) -> torch.Tensor:
        """Noise of about unit size that varies smoothly over `scale` pixels."""
        sides = like.shape[2:]
        coarse = self.normal(len(like), 1, *(side // scale + 2 for side in sides))
        return functional.interpolate(
            coarse, sides, mode="bicubic" if len(sides) == 2 else "trilinear", align_corners=True
        )
