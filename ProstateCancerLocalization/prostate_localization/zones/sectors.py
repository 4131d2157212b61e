"""Where in the gland a point lies: its side, level and PI-RADS v2.1 sector, from the gland's own proportions."""

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.geometry import array_spacing, as_slices, bounding_box, to_indices

LEVELS = ("apex", "mid", "base")
MIDLINE_MM = 2.0
MEDIAL, STROMA, CENTRAL_ZONE = 0.45, -0.6, 0.35
MIN_SYMMETRY, MIN_WIDTH_MM = 0.4, 32.0


class GlandFrame:
    """Coordinates from −1 to 1 across each axial slice of a gland: towards the left, and towards the back."""

    def __init__(self, mask: sitk.Image) -> None:
        self.grid = as_slices(mask, "axial")
        voxels = np.argwhere(sitk.GetArrayViewFromImage(self.grid))
        self.low, self.high = voxels[:, 0].min(), voxels[:, 0].max()
        self.middle = (voxels[:, 2].min() + voxels[:, 2].max()) / 2
        self.slices = np.unique(voxels[:, 0])
        parts = [voxels[voxels[:, 0] == index, 1:] for index in self.slices]
        self.ends = np.array([[*(part.min(0) - 0.5), *(part.max(0) + 0.5)] for part in parts])

    @property
    def has_both_sides(self) -> bool:
        """Whether a PZ is wide enough, and near enough its own mirror, for its middle to be the midline."""
        mask = sitk.GetArrayViewFromImage(self.grid) > 0
        mask = mask[bounding_box(mask)]
        wide = mask.shape[2] * array_spacing(self.grid)[2] >= MIN_WIDTH_MM
        return bool(
            wide
            and np.count_nonzero(mask & mask[..., ::-1]) >= MIN_SYMMETRY * np.count_nonzero(mask)
            and self._is_cupped(mask)
        )

    @staticmethod
    def _is_cupped(mask: np.ndarray) -> bool:
        """A whole PZ lies further back in the middle than on either side; half of one only slopes."""
        _, back, across = np.nonzero(mask)
        thirds = 3 * across // mask.shape[2]
        right, middle, left = np.bincount(thirds, back, 3) / np.maximum(np.bincount(thirds, minlength=3), 1)
        return abs(left - right) < 0.2 * mask.shape[1] and (
            middle > min(left, right) or not (thirds == 1).any()
        )

    def left_mm(self, points: np.ndarray) -> np.ndarray:
        return (to_indices(points, self.grid)[:, 2] - self.middle) * array_spacing(self.grid)[2]

    def levels(self, points: np.ndarray) -> np.ndarray:
        """Thirds of the height, as continuous numbers from 0 to 3."""
        return np.clip(
            3 * (to_indices(points, self.grid)[:, 0] - self.low + 0.5) / (self.high - self.low + 1), 0, 2.99
        )

    def across(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        k, j, i = to_indices(points, self.grid).T
        front, right, back, left = (np.interp(k, self.slices, end) for end in self.ends.T)
        return 2 * (i - self.middle) / (left - right), 2 * (j - front) / (back - front) - 1

    def side(self, points: np.ndarray) -> str:
        left = self.left_mm(points).mean()
        return "midline" if abs(left) < MIDLINE_MM else "left" if left > 0 else "right"


def sector_names(
    peripheral: np.ndarray, base: np.ndarray | bool, left: np.ndarray, back: np.ndarray
) -> np.ndarray:
    """The sector of each point, without its side and level."""
    medial = np.abs(left) < MEDIAL
    rules = {
        "PZa": peripheral & (back < 0),
        "PZpm": peripheral & medial,
        "PZpl": peripheral,
        "AFS": medial & (back < STROMA),
        "CZ": base & (back > CENTRAL_ZONE),
        "TZa": back < -0.15,
    }
    return np.select(list(rules.values()), list(rules), "TZp")
