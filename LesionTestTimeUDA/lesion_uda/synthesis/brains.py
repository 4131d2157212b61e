"""A labelled head as a healthy brain on a 1 mm FLAIR, prepared as the lesion network reads it."""

import numpy as np
import torch

from mr_lesion_common.network import volumes
from mr_lesion_common.network.devices import to_array, to_tensor
from mr_lesion_common.network.randomness import RandomSource

from ..anatomy.classes import Region
from ..preprocessing.labelled import LabelledScan
from .heads import draw_tissue_tables, tissues_at
from .tissues import INDEX, Head

SHAPE = (144, 184, 152)
GREY = [
    INDEX[name] for name in ("cortex", "inner cortex", "limbic", "cerebellar cortex", "striatum", "thalamus")
]


def draw_brain(head: Head, random: RandomSource) -> tuple[LabelledScan, float]:
    """The scan, which has no noise yet, and how much brighter its cortex is than its white matter."""
    rng = random.rng
    pose = volumes.draw_pose(random, degrees=(10, 10, 25), scale=(0.92, 1.18), stretch=0.06)
    points = volumes.draw_points(random, SHAPE, (1, 1, 1), pose, warp_mm=rng.uniform(0, 2.5), knots=9)
    tissues = tissues_at(head, points, head.centre - (6, 0, 0))
    levels, textures, regions = draw_tissue_tables(rng, 0)
    levels[[INDEX["lesion"], INDEX["lining"]]] = 1
    textures[[INDEX["lesion"], INDEX["lining"]]] = textures[INDEX["white"]]
    levels[GREY] = 1 + (levels[GREY] - 1) * rng.uniform(0.5, 1) + 0.05
    edge = INDEX["fluid on cortex"]
    if regions[edge] == Region.CORTEX:
        levels[edge] = min(levels[edge], levels[INDEX["cortex"]])
    inside = regions > 0
    levels[~inside] = levels[INDEX["fluid"]]
    level, texture, region = (
        to_tensor(table, random.device).take(tissues)
        for table in (levels, textures, regions.astype(np.uint8))
    )
    pattern = sum(volumes.smooth_noise(random, SHAPE, rng.uniform(*scales)) for scales in ((2, 4), (6, 16)))
    if rng.random() < 0.5:  # Cortex is brighter in places: the limbic lobe, and beside air and bone.
        patches = (volumes.smooth_noise(random, SHAPE, rng.uniform(10, 22)) - 0.9).clamp(0, 1)
        level = level * (1 + rng.uniform(0.15, 0.55) * patches * (region == Region.CORTEX))
    image = volumes.blur(level * (1 + 0.8 * texture * pattern), rng.uniform(0.5, 0.95, 3).tolist())[0, 0]
    image = image * _surface_shading(random) * (region > 0)
    sample = image[::4, ::4, ::4]
    image /= sample[sample > 0.7].median()
    found = to_array(region)
    scan = LabelledScan(
        to_array(image.clamp(min=0)), found, np.ones(3), np.zeros(SHAPE, "f2"), cortex=found == Region.CORTEX
    )
    return scan, float(levels[INDEX["cortex"]] - 1)


def _surface_shading(random: RandomSource) -> torch.Tensor:
    """What is left of a coil's shading after correction: most of it near the surface."""
    k, j, i = torch.meshgrid(*[torch.linspace(-1, 1, 12, device=random.device)] * 3, indexing="ij")
    outer = (k**2 + j**2 + i**2).clamp(max=1) ** 2 * (1 + volumes.smooth_noise(random, k.shape, 4))
    return volumes.resize((0.35 * random.rng.random() ** 2 * outer).exp(), SHAPE)[0, 0]
