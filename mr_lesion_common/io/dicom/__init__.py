"""DICOM files as frames and series."""

from collections.abc import Callable

type Fits = Callable[[str], bool]
"""Whether a DICOM series with this description suits a role."""
