"""The one optimisation loop, behind all training and adaptation."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import nn

from ..errors import Cancelled, StopEarly
from ..progress import Progress, Step, silent
from .architecture import Architecture, Network
from .checkpoint import Checkpoint
from .randomness import RandomSource
from .schedule import Schedule
from .torch_unet import TorchUNet

CHECKPOINT_SECONDS = 60

type Terms = dict[str, torch.Tensor]
"""One step's weighted loss terms, by name."""


def train_network(
    start: Architecture | Network,
    losses: Callable[[TorchUNet, RandomSource], Terms],
    schedule: Schedule,
    device: torch.device,
    *,
    progress: Progress = silent,
    checkpoint: Checkpoint | None = None,
) -> tuple[Network, int]:
    """A network trained by AdamW, anew or from given weights, and the steps it took."""
    with torch.random.fork_rng([]):
        torch.manual_seed(schedule.seed)
        module = TorchUNet.of(start) if isinstance(start, Network) else TorchUNet(start)
    module.to(device)
    optimizer = torch.optim.AdamW(
        module.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, foreach=True
    )

    def step_losses(random: RandomSource) -> Terms:
        module.train(random.step < schedule.fix_norms_from * schedule.steps)
        return losses(module, random)

    steps = optimise(module, optimizer, step_losses, schedule, "Training", progress, checkpoint)
    return module.to_network(), steps


def optimise(
    module: nn.Module,
    optimizer: torch.optim.Optimizer,
    losses: Callable[[RandomSource], Terms],
    schedule: Schedule,
    message: str,
    progress: Progress = silent,
    checkpoint: Checkpoint | None = None,
) -> int:
    """Minimise the sum of `losses`; returns the steps taken, fewer than scheduled if stopped early.

    A run that is cancelled or interrupted saves its checkpoint at the last whole step.
    """
    device, steps = next(module.parameters()).device, schedule.steps
    rates = [group["lr"] for group in optimizer.param_groups]
    done = checkpoint.resume(module, optimizer) if checkpoint else 0
    saved, statistics = time.monotonic(), [buffer.clone() for buffer in module.buffers()]
    try:
        progress(Step(message, done, steps))
        while done < steps:
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * schedule.rate_factor(done)
            random = RandomSource(seed=schedule.seed, step=done, device=device)
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                torch.manual_seed(random.generator.initial_seed())  # Dropout takes no generator.
                terms = losses(random)
            optimizer.zero_grad()
            torch.stack(list(terms.values())).sum().backward()
            if schedule.max_gradient_norm:
                nn.utils.clip_grad_norm_(module.parameters(), schedule.max_gradient_norm)
            with _interrupts_deferred():
                optimizer.step()
                done, statistics = done + 1, [buffer.clone() for buffer in module.buffers()]
            if checkpoint and time.monotonic() - saved > CHECKPOINT_SECONDS:
                checkpoint.save(module, optimizer, done)
                saved = time.monotonic()
            progress(
                Step(
                    message, done, steps, {name: term.item() for name, term in terms.items()}, stoppable=True
                )
            )
    except StopEarly:
        pass
    except (Cancelled, KeyboardInterrupt):
        if checkpoint and done:
            # An unfinished forward pass has already moved the normalisations' running statistics.
            for buffer, whole in zip(module.buffers(), statistics, strict=True):
                buffer.copy_(whole)
            checkpoint.save(module, optimizer, done)
        raise
    return done


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Ctrl-C and termination wait for the end of the block. Only the main thread receives them."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
