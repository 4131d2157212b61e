"""The one optimisation loop, with checkpoints, behind training and adaptation."""

import hashlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn

from ..errors import Cancelled, InputError, StopEarly
from ..io.output import atomic_file
from ..progress import Progress, Step
from .randomness import Draw

CHECKPOINT_SECONDS = 60

Losses = Callable[[Draw], dict[str, torch.Tensor]]
"""One step's weighted loss terms, by name."""


@dataclass(frozen=True)
class Checkpoint:
    """Where a run is saved as it goes, and a digest of its inputs that a resumed run must share."""

    path: Path
    digest: str


def optimise(
    module: nn.Module,
    optimizer: torch.optim.Optimizer,
    losses: Losses,
    *,
    steps: int,
    seed: int,
    decay: bool,
    message: str,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
) -> int:
    """Minimise the sum of `losses`; returns the steps taken, fewer than `steps` if stopped early."""
    device = next(module.parameters()).device
    rates = [group["lr"] for group in optimizer.param_groups]
    done = _resume(checkpoint, module, optimizer) if checkpoint and checkpoint.path.exists() else 0
    saved = time.monotonic()
    try:
        progress(Step(message, done, steps))
        while done < steps:
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * (_warm_cosine(done, steps) if decay else 1)
            draw = Draw(seed=seed, step=done, device=device)
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                torch.manual_seed(draw.generator.initial_seed())  # Dropout takes no generator.
                terms = losses(draw)
            optimizer.zero_grad()
            torch.stack(list(terms.values())).sum().backward()
            if decay:
                nn.utils.clip_grad_norm_(module.parameters(), 2.0)
            optimizer.step()
            done += 1
            if checkpoint and time.monotonic() - saved > CHECKPOINT_SECONDS:
                _save(checkpoint, module, optimizer, done)
                saved = time.monotonic()
            progress(
                Step(
                    message, done, steps, {name: term.item() for name, term in terms.items()}, stoppable=True
                )
            )
    except StopEarly:
        pass
    except Cancelled:
        if checkpoint:
            _save(checkpoint, module, optimizer, done)
        raise
    return done


def _warm_cosine(step: int, steps: int) -> float:
    return min(1.0, (step + 1) / (0.03 * steps + 1)) * (
        0.01 + 0.99 * (1 + math.cos(math.pi * step / steps)) / 2
    )


def _save(checkpoint: Checkpoint, module: nn.Module, optimizer: torch.optim.Optimizer, done: int) -> None:
    tensors = {f"weights/{name}": value for name, value in module.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
    with atomic_file(checkpoint.path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"digest": checkpoint.digest, "done": str(done)}))


def _resume(checkpoint: Checkpoint, module: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    remedy = "Delete it to start again, or choose another output."
    try:
        with safetensors.safe_open(checkpoint.path, "pt") as file:
            record = file.metadata() or {}
    except safetensors.SafetensorError as error:
        raise InputError(f"The checkpoint {checkpoint.path} is damaged. {remedy}") from error
    if record.get("digest") != checkpoint.digest:
        raise InputError(f"The checkpoint {checkpoint.path} is from other scans or settings. {remedy}")
    groups: dict[str, dict[str, torch.Tensor]] = {}
    for key, value in safetensors.torch.load_file(checkpoint.path).items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = value
    module.load_state_dict(groups.pop("weights"))
    optimizer.load_state_dict(
        optimizer.state_dict() | {"state": {int(key): state for key, state in groups.items()}}
    )
    return int(record["done"])


def digest(settings: object, arrays: Sequence[np.ndarray]) -> str:
    """A fingerprint of the settings and data of a run."""
    fingerprint = hashlib.sha256(repr(settings).encode())
    for array in arrays:
        fingerprint.update(np.ascontiguousarray(array).data)
    return fingerprint.hexdigest()
