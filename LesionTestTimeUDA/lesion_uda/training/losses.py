"""Losses, each pooled over the batch so that slices without lesions count."""

import torch
from torch.nn import functional


def dice_loss(p: torch.Tensor, q: torch.Tensor, *, smooth: float = 1.0) -> torch.Tensor:
    """1 − 2Σpq / (Σp + Σq); `smooth` makes it 0, not undefined, when both are empty."""
    return 1 - (2 * (p * q).sum() + smooth) / (p.sum() + q.sum() + smooth)


def supervised_loss(
    log_odds: torch.Tensor, label: torch.Tensor, weight: torch.Tensor, *, balanced: bool
) -> torch.Tensor:
    """Dice over pixels whose `weight` is 1.

    If `balanced`, cross-entropy and the mean Dice of the single slices are added, so that a slice
    with one small lesion is not drowned by one with many.
    """
    p, q = log_odds.sigmoid() * weight, label * weight
    loss = dice_loss(p, q)
    if not balanced:
        return loss
    each = torch.vmap(lambda p, q: dice_loss(p, q, smooth=20.0))(p, q).mean()
    return (loss + each) / 2 + 4 * functional.binary_cross_entropy_with_logits(log_odds, label, weight)
