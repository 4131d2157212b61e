"""The acquired slices of a PZ mask, and which of them a viewing plane shows."""

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.geometry import affine, as_slices, mask_points, to_indices
from mr_lesion_common.images import as_mask

MIN_COSINE = 0.7


class Stack:
    """Slices count from 0, feet to head. `drawn` lists those that the mask is on."""

    def __init__(self, pz: sitk.Image) -> None:
        mask = as_slices(as_mask(pz, "The PZ mask"))
        points = mask_points(mask)
        self.drawn = np.unique(np.rint(to_indices(points, mask)[:, 0])).astype(int).tolist()
        self.step, centre = affine(mask)[:3, 2], points.mean(0)
        self.start = centre - to_indices(centre[None], mask)[0, 0] * self.step

    def centre(self, index: int) -> np.ndarray:
        """The LPS point where the gland's axis crosses a slice."""
        return self.start + index * self.step

    def shown(self, point: np.ndarray, normal: np.ndarray) -> int | None:
        """The slice that a plane cuts at the gland, however oblique the two; None if it cuts across them all."""
        if abs(normal @ self.step) < MIN_COSINE * np.linalg.norm(self.step):
            return None
        return int(np.rint(normal @ (point - self.start) / (normal @ self.step)))
