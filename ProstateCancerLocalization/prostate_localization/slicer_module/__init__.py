"""The prostate module inside Slicer."""
