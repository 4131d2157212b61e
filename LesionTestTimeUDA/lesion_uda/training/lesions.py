"""Training a lesion network on labelled and generated scans."""

import torch
from torch.nn import functional

from mr_lesion_common.network.architecture import Network
from mr_lesion_common.network.checkpoint import Checkpoint
from mr_lesion_common.network.devices import mixed_precision
from mr_lesion_common.network.randomness import RandomSource
from mr_lesion_common.network.torch_unet import TorchUNet
from mr_lesion_common.network.training import Terms, train_network
from mr_lesion_common.progress import Progress, silent

from ..settings import Recipe
from ..synthesis.pool import Material, Pool, draw_scans
from .losses import supervised_loss
from .patches import draw_paper_batch, draw_simulated_batch

REAL_SHARE = 0.42
"""Of the patches; the others come from generated heads, and from real scans with generated lesions."""
CORTEX_WEIGHT = 0.3


def train(
    material: Material,
    recipe: Recipe,
    device: torch.device,
    *,
    start: Network | None = None,
    progress: Progress = silent,
    checkpoint: Checkpoint | None = None,
) -> tuple[Network, int]:
    """The trained network, and the steps it took. A second output, if it has one, learns the heads' cortex."""
    pool, n = Pool(material.draw_scan, recipe.schedule.seed), recipe.schedule.batch
    simulated = recipe.augmentation == "simulated"
    real = n if not simulated else round(REAL_SHARE * n) if material.real else 0

    def losses(network: TorchUNet, random: RandomSource) -> Terms:
        scans = draw_scans(material.real, random.rng, real) if real else []
        scans += pool.draw(random, n - real) if simulated else []
        batch = (draw_simulated_batch if simulated else draw_paper_batch)(
            scans, random, size=recipe.patch, slices=network.architecture.inputs
        )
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
