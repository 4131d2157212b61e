"""Training examples that are drawn on the CPU, ahead of a GPU that would otherwise wait for them."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch.utils.data import DataLoader, Dataset

from .randomness import RandomSource
from .schedule import Schedule

OWN_SEED = 2**32
"""Keeps these random numbers apart from those of the step that uses them."""
BATCHES_AHEAD = 4


class Feed(Dataset[Sequence[torch.Tensor]]):
    """What `draw` makes for each step: when it is needed, or ahead by `workers` processes that take turns."""

    def __init__(
        self, draw: Callable[[RandomSource], Sequence[torch.Tensor]], schedule: Schedule, workers: int = 0
    ) -> None:
        self.draw, self.schedule, self.workers = draw, schedule, workers
        self._ahead: Iterator[Sequence[torch.Tensor]] | None = None

    def __getitem__(self, step: int) -> Sequence[torch.Tensor]:
        return self.draw(RandomSource(seed=OWN_SEED + self.schedule.seed, step=step))

    def take(self, random: RandomSource) -> list[torch.Tensor]:
        """The tensors of this step, on its device. Steps are taken in order, from any first one."""
        if self.workers and self._ahead is None:
            loader = DataLoader(
                self,
                batch_size=None,
                sampler=range(random.step, self.schedule.steps),
                num_workers=self.workers,
                prefetch_factor=BATCHES_AHEAD,
                pin_memory=torch.device(random.device).type == "cuda",
            )
            self._ahead = iter(loader)
        parts = self[random.step] if self._ahead is None else next(self._ahead)
        return [part.to(random.device, non_blocking=True) for part in parts]
