"""Synthetic lesions, and the looks of other scanners, on batches of relative intensity (brain ≈ 1)."""

import math

import torch

from mr_lesion_common.network.randomness import RandomSource

from .augment import blur, degrade

MAX_BLOBS = 6


def paste_lesions(
    image: torch.Tensor, label: torch.Tensor, brain: torch.Tensor, random: RandomSource, *, probability: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """The image and label with a few bright, ragged ellipses added to likely white matter."""
    smooth = blur(image)
    far_from_fluid = blur((smooth <= 0.72).float(), 2) == 0
    white = far_from_fluid & (smooth < 1.03) & (blur(brain, 9) > 0.97) & (blur(label, 3) < 0.01)
    # Among candidates, white matter is the darker tissue.
    profiles = _blobs(white * (1.06 - smooth), random, radii=(1.3, 6.0)) * random.chance(probability, image)
    profiles = profiles * (smooth > 0.6)
    contrast = random.per_image(0.32, 0.8, image) * random.uniform(0.75, 1.2, len(image), MAX_BLOBS, 1, 1)
    texture = 1 + 0.12 * random.field(3, image)
    pasted = image + (profiles * contrast).amax(1, keepdim=True) * texture
    return pasted, torch.maximum(label, ((profiles.amax(1, keepdim=True) - 0.35) / 0.2).clamp(0, 1))


def _blobs(where: torch.Tensor, random: RandomSource, *, radii: tuple[float, float]) -> torch.Tensor:
    """Soft ellipses (n, MAX_BLOBS, h, w), about half of them absent, centred in proportion to `where`."""
    n, _, height, width = where.shape
    shape = (n, MAX_BLOBS, 1, 1)
    weights = where.flatten(1)
    centres = torch.multinomial(weights + 1e-12, MAX_BLOBS, replacement=True, generator=random.generator)
    present = (weights.gather(1, centres) > 0).view(shape) & (random.uniform(0, 1, *shape) < 0.55)
    y = torch.arange(height, device=where.device)[:, None] - (centres // width).view(shape)
    x = torch.arange(width, device=where.device) - (centres % width).view(shape)
    angle, stretch = random.uniform(0, math.pi, *shape), random.uniform(1, 1.5, *shape)
    radius = radii[0] * (radii[1] / radii[0]) ** (random.uniform(0, 1, *shape) ** 1.4)
    distance = torch.hypot(
        (x * angle.cos() + y * angle.sin()) / stretch, (y * angle.cos() - x * angle.sin()) * stretch
    )
    inside = radius * (1 + 0.15 * random.field(4, where)) - distance
    return (inside / (random.uniform(0.25, 0.55, *shape) + 0.08 * radius)).clamp(min=-20).sigmoid() * present


def add_lining(image: torch.Tensor, wall: torch.Tensor, random: RandomSource) -> torch.Tensor:
    """The smooth bright rim that normal ventricles have on 2D FLAIR."""
    level = 1 + random.per_image(0.15, 0.65, image) * (1 + 0.35 * random.field(20, image))
    rise = wall ** random.per_image(0.6, 2.0, image) * (level - image).clamp(min=0)
    return image + rise * random.chance(0.65, image)


def add_mimics(image: torch.Tensor, brain: torch.Tensor, random: RandomSource) -> torch.Tensor:
    """Bright things that are not lesions: flow in the ventricles, and scalp left at the mask's edge."""
    fluid = ((0.55 - blur(image)) / 0.2).clamp(0, 1) * brain
    flow = _blobs((blur(fluid) > 0.8).float(), random, radii=(1.5, 5.0)).amax(1, keepdim=True) * blur(fluid)
    image = image + flow * random.per_image(0.5, 1.5, image) * random.chance(0.3, image)
    near = blur(brain, 5 if random.rng.random() < 0.6 else 14)
    rim = (
        (near > random.per_image(0.02, 0.25, image)) * (1 - blur(brain, 1)) * (random.field(24, image) > 0.5)
    )
    scalp = (random.per_image(0.3, 2.2, image) + 0.5 * random.field(4, image)).clamp(min=0)
    return image + rim * scalp * random.chance(0.4, image)


def change_scanner(
    image: torch.Tensor, label: torch.Tensor, brain: torch.Tensor, random: RandomSource
) -> torch.Tensor:
    """Random lesion and tissue contrast, sharpness, shading, artefacts and noise."""
    excess = (image - 1).clamp(min=0)
    image = image + excess * blur((blur(label) > 0.05).float()) * random.per_image(-0.3, 0.5, image)
    image = image.clamp(min=0) ** random.per_image(-0.4, 0.35, image).exp()
    image = image + (image - blur(image)) * random.per_image(-0.7, 1.2, image)
    image = degrade(
        add_mimics(image, brain, random) * (1 + 0.025 * random.field(24, image)), random, bias=0.06
    )
    noise = torch.lerp(random.normal(*image.shape), random.field(2, image), random.per_image(0, 1, image))
    return image + noise * brain * 0.07 * random.per_image(0, 1, image) ** 1.5
