"""Labels that a scan gives itself.

The network knows where lesions are better than where they end on a scanner it has not seen. So each
lesion it is sure of is drawn again from the scan's own intensities, at a fixed share of its height
above the surrounding white matter. Everything else, its doubts included, is called normal.
"""

import numpy as np
from scipy import ndimage

from ..preprocessing.scan import Scan

EDGE_SHARE = 0.4
FAINTEST_SHARE = 0.3
"""Of the height of the scan's brightest lesions."""
IN_SLICE = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))


def self_labels(scan: Scan, probability: np.ndarray, min_peak: float) -> np.ndarray:
    labels, sure = np.zeros(probability.shape, bool), probability >= min_peak
    around = ndimage.maximum_filter(probability > 0.3, (1, 7, 7)) & (probability < 0.1) & (scan.image > 0.7)
    if not (sure.any() and around.any()):
        return labels
    height = ndimage.gaussian_filter(scan.image, 0.6, axes=(1, 2)) - np.median(scan.image[around])
    top = np.percentile(height[sure], 90)
    for part in ndimage.value_indices(ndimage.label(probability > 0.5, IN_SLICE)[0], ignore_value=0).values():
        peak = height[part].max()
        if sure[part].any() and peak > FAINTEST_SHARE * top:
            labels[part] = height[part] > EDGE_SHARE * min(peak, top)
    return labels
