"""The two MS jobs, from images to a result."""

from .one_scan import segment
from .two_visits import compare

__all__ = ["compare", "segment"]
