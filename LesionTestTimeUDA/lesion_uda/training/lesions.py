"""Training a lesion network on labelled and generated scans."""

from functools import partial

import torch
from torch.nn import functional

from mr_lesion_common.network.architecture import Network
from mr_lesion_common.network.checkpoint import Checkpoint
from mr_lesion_common.network.devices import mixed_precision
from mr_lesion_common.network.feed import Feed
from mr_lesion_common.network.randomness import RandomSource
from mr_lesion_common.network.torch_unet import TorchUNet
from mr_lesion_common.network.training import Terms, train_network
from mr_lesion_common.progress import Progress, silent

from ..preprocessing.labelled import LabelledScan
from ..settings import Recipe
from ..synthesis.pool import Material, Pool, draw_scans
from .losses import supervised_loss
from .patches import MARGIN, Batch, cut_patches, paper_augmented, simulated

REAL_SHARE = 0.42
"""Of the patches; the others come from generated heads, and from real scans with generated lesions."""
CORTEX_WEIGHT = 0.3


def train(
    material: Material,
    recipe: Recipe,
    device: torch.device,
    *,
    start: Network | None = None,
    workers: int = 0,
    progress: Progress = silent,
    checkpoint: Checkpoint | None = None,
) -> tuple[Network, int]:
    """The trained network, and the steps it took. A second output, if it has one, learns the heads' cortex."""
    pool = Pool(material.draw_scan, recipe.schedule.seed, workers)
    slices = (start or recipe).architecture.inputs
    feed = Feed(partial(_cut, material, pool, recipe, slices), recipe.schedule, workers)

    def losses(network: TorchUNet, random: RandomSource) -> Terms:
        batch = Batch.of(*feed.take(random))
        if recipe.augmentation == "paper":
            batch = paper_augmented(batch, random)
        else:
            batch = simulated(batch, random, recipe.patch)
        with mixed_precision(device):
            lesion, *cortex = network(batch.image).split(1, 1)
        terms = {"lesion": supervised_loss(lesion, batch.label, batch.weight, balanced=recipe.balanced_loss)}
        if cortex and material.heads:
            terms["cortex"] = CORTEX_WEIGHT * functional.binary_cross_entropy_with_logits(
                cortex[0], batch.cortex, batch.generated
            )
        return terms

    return train_network(
        start or recipe.architecture,
        losses,
        recipe.schedule,
        device,
        progress=progress,
        checkpoint=checkpoint,
    )


def _cut(
    material: Material, pool: Pool[LabelledScan], recipe: Recipe, slices: int, random: RandomSource
) -> list[torch.Tensor]:
    n, rng = recipe.schedule.batch, random.rng
    if recipe.augmentation == "paper":
        return cut_patches(draw_scans(material.real, rng, n), rng, size=recipe.patch, slices=slices)
    scans = draw_scans(material.real, rng, round(REAL_SHARE * n)) if material.real else []
    scans += pool.draw(random, n - len(scans))
    return cut_patches(scans, rng, size=int(MARGIN * recipe.patch), slices=slices, slabs=True)
