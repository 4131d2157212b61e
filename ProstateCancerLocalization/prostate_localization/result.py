"""A prostate result, and what is measured of each lesion."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy.special import logit

from mr_lesion_common.geometry import affine, mask_points, to_indices, to_points, values_at
from mr_lesion_common.io.dicom import terminology
from mr_lesion_common.io.output import Row
from mr_lesion_common.measures.lesions import CENTRE_COLUMNS, SIZE_COLUMNS
from mr_lesion_common.result import Result

from .channels import label
from .classifier.decision import core_level, score
from .preprocessing.crop import channels_of

ADC_COLUMN = "Mean ADC (1e-6 mm2/s)"
MIDLINE_MM = 2.0
EDGE_SHARE = 0.15


@dataclass(frozen=True)
class ProstateResult(Result):
    TITLE = "Prostate cancer localization"
    ALGORITHM = "ProstateCancerLocalization"
    REGION = terminology.PROSTATE
    COLUMNS = (
        "Lesion",
        "Score",
        "Side",
        "Level",
        *SIZE_COLUMNS,
        ADC_COLUMN,
        "Cut by mask edge",
        *CENTRE_COLUMNS,
    )
    ASSESSED = "assessed"

    @property
    def case_score(self) -> float:
        return self.record["case_score"]

    def score(self, voxels: np.ndarray) -> float:
        """The calibrated chance that these voxels hold cancer."""
        pz = self.maps["pz"]
        probability = sitk.GetArrayViewFromImage(self.probability)[tuple(voxels.T)].astype(float)
        slices = np.rint(to_indices(to_points(voxels, self.probability), pz)[:, 0])
        level = core_level(
            logit(probability.clip(1e-9, 1 - 1e-9)), slices, pz.GetSpacing()[0] * pz.GetSpacing()[1]
        )
        return score(self.record["calibration"], level)

    def describe(self, voxels: np.ndarray) -> Row:
        points = to_points(voxels, self.probability)
        middle, low, high = self._outline
        left = points[:, 0].mean() - middle
        third = int(3 * (to_indices(points, self.maps["pz"])[:, 0].mean() - low) / (high - low))
        axial = abs(self.maps["pz"].GetDirection()[8]) > 0.7
        return {
            "Score": self.score(voxels),
            "Side": "midline" if abs(left) < MIDLINE_MM else "left" if left > 0 else "right",
            "Level": ("apex", "mid", "base")[min(max(third, 0), 2)]
            if high - low > 2.9 and axial
            else "unknown",
            ADC_COLUMN: float(values_at(self.maps["adc"], points).mean()) if "adc" in self.maps else np.nan,
            "Cut by mask edge": "yes" if self._edge_share(points) >= EDGE_SHARE else "no",
        }

    def headline(self) -> str:
        return f"{self.count()}. Case score {self.case_score:.2f}."

    def not_assessed(self) -> str:
        index = self.record["settings"]["slice"]
        scope = "" if index is None else f" Only slice {index} was assessed."
        return f"Tissue outside the peripheral-zone mask was not assessed.{scope}"

    def backgrounds(self) -> dict[str, sitk.Image]:
        return {label(name): image for name, image in channels_of(self.maps).items()}

    @cached_property
    def _outline(self) -> tuple[float, float, float]:
        """The gland's midline, and where it begins and ends in slices of the PZ."""
        points = mask_points(self.maps.get("gland", self.maps["pz"]))
        slices = to_indices(points, self.maps["pz"])[:, 0]
        return (points[:, 0].min() + points[:, 0].max()) / 2, slices.min() - 0.5, slices.max() + 0.5

    def _edge_share(self, points: np.ndarray) -> float:
        """The share of a lesion's in-plane outline at which the mask ends."""
        pz = self.maps["pz"]
        steps = affine(pz)[:3, :2].T
        around = np.concatenate([points + step for step in (*steps, *-steps)])
        own, beside = (np.rint(to_indices(part, pz)) @ (2.0**32, 2.0**16, 1) for part in (points, around))
        outline = around[~np.isin(beside, own)]
        return float(np.mean(values_at(pz, outline, nearest=True) == 0))
