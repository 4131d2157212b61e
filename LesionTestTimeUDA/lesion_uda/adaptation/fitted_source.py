"""Labelled source scans, generated from the scan in hand.

Its own tissue supplies the anatomy, contrast, blur, noise and slices, and the lesions that the network is sure of
give the brightness of the generated ones. What may be a missed lesion, and the dim rim of a found one, are left
unlabelled: the network decides them by what it learns from the generated lesions and mimics.
"""

import numpy as np
from scipy import ndimage

from mr_lesion_common.measures.lesions import find_lesions, paint
from mr_lesion_common.network.randomness import RandomSource

from ..anatomy.classes import Region
from ..preprocessing.labelled import LabelledScan
from ..preprocessing.scan import Scan
from ..synthesis.lesions import Appearance, draw_lesions, with_lesions
from ..synthesis.mimics import with_mimics

SURE, DOUBTFUL, POSSIBLE = 0.9, 0.05, 0.002
CONTRAST_RANGE = (0.25, 1.0)
NORMAL_SHARE, BRIGHT_SHARE = 0.25, 0.5
"""Of the scan's lesion contrast: below the first a voxel is normal; above the second it may be lesion."""
COPIES, LESIONS_A_COPY, CONFLUENT_A_COPY = 4, 70, 4


def self_labelled(scan: Scan, probability: np.ndarray, person: str = "") -> tuple[LabelledScan, float]:
    """The scan, labelled where the network and the intensities agree; and the contrast of its lesions."""
    lesions = [
        voxels for voxels in find_lesions(probability > 0.5) if probability[tuple(voxels.T)].max() >= SURE
    ]
    heights = [np.percentile(scan.image[tuple(voxels.T)], 75) - 1 for voxels in lesions]
    typical = np.average(heights, weights=np.cbrt([len(voxels) for voxels in lesions])) if lesions else 0.5
    contrast = float(np.clip(typical, *CONTRAST_RANGE))
    share = (ndimage.uniform_filter(scan.image, 3, axes=(1, 2)) - 1) / contrast
    normal, bright = share < NORMAL_SHARE, share > BRIGHT_SHARE
    white = np.isin(scan.regions, (Region.WHITE_AND_DEEP_GREY, Region.BRAINSTEM_AND_CEREBELLUM))
    suspect = probability > np.where(white & bright, np.float32(POSSIBLE), np.float32(DOUBTFUL))
    lesion = (paint(dict(enumerate(lesions, 1)), probability.shape) > 0) & (probability > SURE) & bright
    return LabelledScan.of(scan, probability * ~normal, person, normal | lesion | ~suspect), contrast


def fitted_scans(example: LabelledScan, contrast: float, random: RandomSource) -> list[LabelledScan]:
    """Copies of the scan, each with other mimics and lesions."""
    look = Appearance(contrast, LESIONS_A_COPY, confluent=CONFLUENT_A_COPY)
    return [
        with_lesions(with_mimics(example, random), draw_lesions(example, look, random.rng))
        for _ in range(COPIES)
    ]
