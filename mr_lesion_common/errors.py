"""The failures that users are meant to see."""

import traceback
from pathlib import Path

CRASHED = "The computation ended abruptly, most often for lack of memory. Close other programs and try again."


class InputError(ValueError):
    """Bad input. The message names the input, the cause and the remedy."""


class JobFailed(RuntimeError):
    """A child process failed for a reason other than its input."""


class Cancelled(Exception):
    """Raised by a progress callback to abandon a job."""


class StopEarly(Exception):
    """Raised by a progress callback, on a stoppable step, to keep the result so far."""


def explain(error: BaseException) -> str:
    """Any failure as one message for the user."""
    if isinstance(error, InputError | JobFailed):
        return str(error)
    if is_out_of_memory(error):
        return "The computer ran out of memory. Close other programs, or crop the images, and try again."
    if isinstance(error, OSError):
        return f"A file could not be read or written ({error}). Check the free space and the permissions."
    calls = " > ".join(
        f"{Path(call.filename).name}:{call.lineno}" for call in traceback.extract_tb(error.__traceback__)
    )
    return f"Unexpected {type(error).__name__}: {error}. Please report this as a bug, with its traceback: {calls}"


def is_out_of_memory(error: BaseException) -> bool:
    """ITK and torch raise it as a RuntimeError, and so does a thread that gets no stack."""
    signs = ("allocate memory", "bad_alloc", "start new thread", "Resource temporarily unavailable")
    return isinstance(error, MemoryError) or any(words in str(error) for words in signs)
