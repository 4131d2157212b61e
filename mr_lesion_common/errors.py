"""The failures that users are meant to see."""


class InputError(ValueError):
    """Bad input. The message names the input, the cause and the remedy."""


class Cancelled(Exception):
    """Raised by a progress callback to abandon a job."""


class StopEarly(Exception):
    """Raised by a progress callback, on a stoppable step, to keep the result so far."""
