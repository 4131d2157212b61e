"""DICOM files as frames and series."""

from collections.abc import Callable

Fits = Callable[[str], bool]
"""Whether a DICOM series with this description suits a role."""
