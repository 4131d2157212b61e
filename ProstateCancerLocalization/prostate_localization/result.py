"""A prostate result, and what is measured of each lesion."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import SimpleITK as sitk
from scipy.special import logit

from mr_lesion_common.geometry import affine, mask_points, to_indices, to_points, values_at
from mr_lesion_common.io.dicom import terminology
from mr_lesion_common.io.output import Row
from mr_lesion_common.measures.lesions import CENTRE_COLUMNS, SIZE_COLUMNS
from mr_lesion_common.result import Result

from .classifier.decision import core_level, score
from .study import Study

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
    SHORT_TITLES: ClassVar = {ADC_COLUMN: "ADC", "Cut by mask edge": "At edge"}
    ASSESSED = "assessed"

    @cached_property
    def study(self) -> Study:
        """As it was prepared."""
        # A scene of format 1 lists no channels, and has only these three masks.
        names = self.record.get("channels") or set(self.maps) - {"pz", "gland", "assessed"}
        return Study.from_images(self.maps, names)

    @property
    def case_score(self) -> float:
        return self.record["case_score"]

    def score(self, voxels: np.ndarray) -> float:
        """The calibrated chance that these voxels hold cancer."""
        pz = self.study.pz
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
        third = int(3 * (to_indices(points, self.study.pz)[:, 0].mean() - low) / (high - low))
        axial = abs(self.study.pz.GetDirection()[8]) > 0.7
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

    def notes(self, rows: Sequence[Row]) -> list[str]:
        cut = ", ".join(str(row["Lesion"]) for row in rows if row["Cut by mask edge"] == "yes")
        return super().notes(rows) + [f"The mask's edge cuts lesion {cut}, which may reach further."] * bool(
            cut
        )

    def backgrounds(self) -> dict[str, sitk.Image]:
        return self.study.labelled_channels

    @cached_property
    def _outline(self) -> tuple[float, float, float]:
        """The gland's midline, and where it begins and ends in slices of the PZ."""
        points = mask_points(self.study.pz if self.study.gland is None else self.study.gland)
        slices = to_indices(points, self.study.pz)[:, 0]
        return (points[:, 0].min() + points[:, 0].max()) / 2, slices.min() - 0.5, slices.max() + 0.5

    def _edge_share(self, points: np.ndarray) -> float:
        """The share of a lesion's in-plane outline at which the mask ends."""
        pz = self.study.pz
        steps = affine(pz)[:3, :2].T
        around = np.concatenate([points + step for step in (*steps, *-steps)])
        own, beside = (np.rint(to_indices(part, pz)) @ (2.0**32, 2.0**16, 1) for part in (points, around))
        outline = around[~np.isin(beside, own)]
        return float(np.mean(values_at(pz, outline, nearest=True) == 0))
