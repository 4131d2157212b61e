"""The looks of other scanners, on batches (n, slices, h, w) of relative intensity, where the brain is near 1."""

import torch

from mr_lesion_common.network.randomness import RandomSource

from .augment import blur, degrade


def change_scanner(
    image: torch.Tensor, label: torch.Tensor, least_noise: torch.Tensor, random: RandomSource
) -> torch.Tensor:
    """Random lesion and tissue contrast, sharpness, shading, artefacts and noise."""
    brain = (image > 0).float()
    near_lesion = blur((blur(label) > 0.05).float())
    image = image + (image - 1).clamp(min=0) * near_lesion * random.per_image(-0.25, 0.4, image)
    image = (image.clamp(min=1e-3).log() * random.per_image(-0.35, 0.35, image).exp()).exp()
    gain = 1 + 0.025 * random.field(24, image) + 0.012 * random.normal(*image.shape[:2], 1, 1)
    image = degrade(add_scalp(image, brain, random) * gain, random, bias=0.06)
    noise = least_noise + 0.05 * random.per_image(0, 1, image) ** 2
    image = image + random.normal(*image.shape) * noise * brain
    image = _smeared(image + (image - blur(image)) * random.per_image(-0.9, 0.8, image), random)
    return image * random.per_image(0.95, 1.05, image) * ((brain > 0) | (image > 0.3))


def add_scalp(image: torch.Tensor, brain: torch.Tensor, random: RandomSource) -> torch.Tensor:
    """Bright tissue left at the edge of the brain mask."""
    brain = brain.amax(1, keepdim=True)
    near = blur(brain, 4 if random.rng.random() < 0.7 else 10)
    rim = (near > random.per_image(0.02, 0.3, image)) * (1 - brain) * (random.field(24, image) > 0.5)
    scalp = (random.per_image(0.3, 2.2, image) + 0.5 * random.field(4, image)).clamp(min=0)
    return image + rim * scalp * random.chance(0.3, image)


def _smeared(image: torch.Tensor, random: RandomSource) -> torch.Tensor:
    """Some scans were acquired in thick slices and resampled, so that they are blurred along one axis."""
    line = torch.arange(image.shape[-1], device=image.device)
    weights = (
        (-(((line[:, None] - line) / random.per_image(0.7, 1.7, image)) ** 2) / 2).clamp(min=-30).softmax(-1)
    )
    smeared = torch.lerp(weights @ image, image @ weights.mT, random.chance(0.5, image))
    return torch.lerp(image, smeared, random.chance(0.15, image))
