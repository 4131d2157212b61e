"""Telling a FLAIR and a brain mask from their names."""

import re


def is_flair(name: str) -> bool:
    """Whether a series or node is named like a T2 FLAIR."""
    return bool(re.search(r"flair|dark.?fluid|tirm|da.?fl", name, re.IGNORECASE)) and not re.search(
        r"(?<![a-z])t1|secondary|probability|uncertainty", name, re.IGNORECASE
    )


def is_brain_mask(name: str) -> bool:
    return bool(re.search(r"^brain$|brain.?mask", name, re.IGNORECASE))
