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


type Progress = Callable[[Step], None]
"""Called between units of work. It may raise `Cancelled`, or `StopEarly` on a stoppable step."""


def silent(step: Step) -> None:
    """The progress callback that does nothing."""


def duration(seconds: float) -> str:
    """A rough length of time, in words."""
    for unit, size in (("days", 86_400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"about {seconds / size:.0f} {unit}"
    return f"about {max(5, 5 * round(seconds / 5))} s"


class TimeLeft:
    """Judges from the pace of a stage's steps how long it has to go."""

    def __init__(self) -> None:
        self.first: tuple[str, int, float] = ("", 0, 0.0)

    def __call__(self, step: Step, now: float) -> str:
        if step.message != self.first[0] or step.done < self.first[1]:
            self.first = step.message, step.done, now
        _, done, start = self.first
        if step.done - done < 3:
            return ""
        return duration((now - start) / (step.done - done) * (step.total - step.done)) + " left"
