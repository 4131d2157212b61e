"""Telling a FLAIR and a brain mask from their names."""

import re


def is_flair(name: str) -> bool:
    """Whether a series or node is named like a T2 FLAIR."""
    return bool(re.search(r"flair|dark.?fluid|tirm|da.?fl", name, re.IGNORECASE)) and not re.search(
        r"t1(?!\d)|secondary|probability|uncertainty|mask|\[phase|\[b\d", name, re.IGNORECASE
    )


def is_brain_mask(name: str) -> bool:
    return bool(re.search(r"^brain$|brain.?mask", name, re.IGNORECASE))


def role_of_file(stem: str) -> str | None:
    """For a cohort's files that are named as in BIDS, or by their series."""
    return (
        "brain"
        if is_brain_mask(stem)
        else "flair"
        if is_flair(stem) and not re.search("lesion|seg", stem)
        else None
    )
