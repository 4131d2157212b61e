"""Catching a T1 or a T2 given as the FLAIR, where the image shows it."""

import re

import numpy as np
from scipy import ndimage

from mr_lesion_common.errors import InputError

from ..preprocessing.scan import Scan

T1_CORTEX, T1_RIDGE = 0.91, 1.05
"""Blur darkens the cortex of a FLAIR too, but leaves a bright ridge just beneath, which a T1 lacks."""
T2_BRIGHT_SHARE = 0.06


def is_flair(name: str) -> bool:
    """Whether a series or node is named like a T2 FLAIR."""
    return bool(re.search(r"flair|dark.?fluid|tirm|da.?fl", name, re.IGNORECASE)) and not re.search(
        r"(?<![a-z])t1|secondary|probability|uncertainty", name, re.IGNORECASE
    )


def check_flair(scan: Scan) -> None:
    cortex, ridge, bright, dark = contrasts(scan)
    if bright > T2_BRIGHT_SHARE and bright > 2 * dark:
        raise InputError("The FLAIR looks T2-weighted: its fluid is bright. Choose the FLAIR series.")
    if cortex < T1_CORTEX and ridge < T1_RIDGE:
        raise InputError(
            "The FLAIR looks T1-weighted: its cortex is darker than its white matter. Choose the FLAIR series."
        )


def contrasts(scan: Scan) -> tuple[float, float, float, float]:
    """In the fullest slices: cortex and ridge over white matter, and the outer brain's bright and dark shares."""
    areas = scan.brain.sum((1, 2))
    chosen = np.flatnonzero(areas > 0.7 * areas.max())
    chosen = chosen[:: len(chosen) // 10 + 1]
    image, brain = scan.image[chosen], scan.brain[chosen]
    apart = (1e3, 1, 1)
    from_fluid = ndimage.distance_transform_edt(image > 0.55, apart)
    depth = ndimage.distance_transform_edt(np.pad(brain, ((0, 0), (1, 1), (1, 1))), apart)[:, 1:-1, 1:-1]
    cortex, white, outer = (
        image[(from_fluid > 1.5) & (from_fluid <= 3)],
        image[from_fluid > 7],
        image[(depth > 4) & (depth < 18)],
    )
    if not (len(cortex) and len(white) and len(outer)):
        raise InputError(
            "The FLAIR shows no solid brain tissue. Check that it is a head FLAIR, and the brain mask."
        )
    ridge, level = image[(from_fluid > 3) & (from_fluid <= 5)], np.percentile(white, 40)
    return (
        float(np.median(cortex) / level),
        float(np.percentile(ridge, 75) / level),
        float(np.mean(outer > 1.4)),
        float(np.mean(outer < 0.55)),
    )
