"""Training a lesion network on labelled scans."""

from collections.abc import Sequence

import torch

from mr_lesion_common.network.architecture import Network
from mr_lesion_common.network.checkpoint import Checkpoint
from mr_lesion_common.network.devices import mixed_precision
from mr_lesion_common.network.randomness import RandomSource
from mr_lesion_common.network.torch_unet import TorchUNet
from mr_lesion_common.network.training import Terms, train_network
from mr_lesion_common.progress import Progress, silent

from ..settings import Recipe
from .cases import LabelledScan
from .losses import supervised_loss
from .patches import draw_paper_batch, draw_simulated_batch

AUGMENTATIONS = {"simulated": draw_simulated_batch, "paper": draw_paper_batch}


def train(
    examples: Sequence[LabelledScan],
    recipe: Recipe,
    device: torch.device,
    *,
    start: Network | None = None,
    progress: Progress = silent,
    checkpoint: Checkpoint | None = None,
) -> tuple[Network, int]:
    """The trained network, and the steps it took."""

    def losses(network: TorchUNet, random: RandomSource) -> Terms:
        batch = AUGMENTATIONS[recipe.augmentation](
            examples, random, n=recipe.schedule.batch, size=recipe.patch
        )
        with mixed_precision(device):
            log_odds = network(batch.image)
        return {
            "segmentation": supervised_loss(
                log_odds, batch.label, batch.weight, balanced=recipe.balanced_loss
            )
        }

    return train_network(
        start or recipe.architecture,
        losses,
        recipe.schedule,
        device,
        progress=progress,
        checkpoint=checkpoint,
    )
