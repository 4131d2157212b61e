"""How a job says where it is."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Step:
    """`done` of `total` units of the stage named by `message` are finished."""

    message: str
    done: int = 0
    total: int = 1
    losses: dict[str, float] = field(default_factory=dict)
    stoppable: bool = False
    preview: object = None
    """A first result, to show while the job goes on."""


Progress = Callable[[Step], None]
"""Called between units of work. It may raise `Cancelled`, or `StopEarly` on a stoppable step."""


def silent(step: Step) -> None:
    """The progress callback that does nothing."""
