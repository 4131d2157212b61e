"""What both command lines share: exit statuses, one-line errors and the progress bar."""

import argparse
import io
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import DISCLAIMER, __version__
from ..errors import InputError, explain
from ..progress import Progress, Step

if TYPE_CHECKING:
    from .batch import BatchJob

type Action = Callable[[argparse.Namespace, Progress], int | None]


class CommandLine:
    def __init__(self, name: str, description: str) -> None:
        self.parser = argparse.ArgumentParser(name, description=description, epilog=DISCLAIMER)
        self.parser.add_argument("--version", action="version", version=__version__)
        self.commands = self.parser.add_subparsers(required=True, metavar="COMMAND")

    def add(self, name: str, action: Action, summary: str, output: str = "DIR") -> argparse.ArgumentParser:
        parser = self.commands.add_parser(name, help=summary, description=summary)
        parser.add_argument(
            "-o", "--output", required=True, type=Path, metavar=output, help="where the result goes"
        )
        parser.set_defaults(action=action)
        return parser

    def add_batch(self, describe: Callable[[argparse.Namespace], "BatchJob"]) -> argparse.ArgumentParser:
        def action(arguments: argparse.Namespace, progress: Progress) -> int:
            from .batch import announce_batch, run_batch

            rows = run_batch(
                arguments.cohort,
                arguments.output,
                describe(arguments),
                workers=arguments.workers,
                scheduler=arguments.scheduler,
                progress=progress,
            )
            return announce_batch(rows, arguments.output)

        parser = self.add("batch", action, "Process every case of a cohort; run it again to resume.")
        parser.add_argument("cohort", type=Path, metavar="COHORT")
        parser.add_argument(
            "--workers", type=int, metavar="N", help="cases at a time (default: by cores and memory)"
        )
        parser.add_argument(
            "--scheduler", metavar="ADDRESS", help="use this Dask cluster, which must see the same folders"
        )
        return parser

    def run(self, argv: Sequence[str] | None) -> int:
        """0 for success, 2 for bad input, 130 when interrupted, and 1 for another failure."""
        arguments = self.parser.parse_args(argv)
        bar = _Bar()
        if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name may hold what the terminal cannot show.
            sys.stdout.reconfigure(errors="backslashreplace")
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return arguments.action(arguments, bar) or 0
        except KeyboardInterrupt:
            status, message = 130, "Interrupted."
        except Exception as error:
            status, message = 2 if isinstance(error, InputError) else 1, explain(error)
        finally:
            bar.close()
            signal.signal(signal.SIGTERM, previous)
        print(f"{self.parser.prog}: {message}", file=sys.stderr)
        return status


def announce(result: Any, output: Path) -> None:
    """Name the images that were used, then the finding."""
    lines = [f"{row['input']}: {row['name']}" for row in result.record["inputs"]]
    lines += [f"Warning: {warning}" for warning in result.record["warnings"]]
    lines += [f"{title}: {text}" for title, text in result.facts(result.table).items()]
    print(*lines, result.headline(), f"Report: {output / 'report.html'}", sep="\n")


class _Bar:
    """One bar a stage, on a terminal only."""

    def __init__(self) -> None:
        self.bar: Any = None
        self.message = ""

    def __call__(self, step: Step) -> None:
        if not sys.stderr.isatty():
            return
        if step.message != self.message:
            from tqdm import tqdm

            self.close()
            self.bar, self.message = (
                tqdm(desc=step.message, total=step.total, initial=step.done, leave=False),
                step.message,
            )
        self.bar.set_postfix(step.losses, refresh=False)
        self.bar.update(step.done - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
