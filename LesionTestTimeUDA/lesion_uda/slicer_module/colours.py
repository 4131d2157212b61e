"""The segments that show what adaptation changed."""

CHANGES = {"Before adaptation": (1.0, 0.25, 0.2), "Added": (1.0, 0.6, 0.1), "Removed": (0.7, 0.35, 1.0)}
