"""A prostate result, and what is measured of each lesion."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import SimpleITK as sitk
from PIL import Image
from scipy.special import expit, logit

from mr_lesion_common.geometry import affine, resample, to_indices, to_points, values_at
from mr_lesion_common.io.dicom import terminology
from mr_lesion_common.io.output import Row
from mr_lesion_common.measures.lesions import CENTRE_COLUMNS, SIZE_COLUMNS, longest_diameter, voxel_ml
from mr_lesion_common.result import Result

from .classifier.decision import core_level
from .study import Study
from .zones.diagram import Sector, draw_sectors
from .zones.input import PZ, TZ
from .zones.sectors import LEVELS, GlandFrame, sector_names

ADC_COLUMN, AXIAL_COLUMN, EDGE_COLUMN = (
    "Mean ADC (1e-6 mm2/s)",
    "Longest axial diameter (mm)",
    "Cut by mask edge",
)
EDGE_SHARE = 0.15
ZONE_SHARE = 0.25
"""A lesion with this much of itself in each zone is in both."""


@dataclass(frozen=True)
class ProstateResult(Result):
    """`maps` holds the images of the prepared study, and the mask 'assessed'."""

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
        EDGE_COLUMN,
        *CENTRE_COLUMNS,
        "Zone",
        "Sector",
        AXIAL_COLUMN,
        "PI-RADS",
    )
    SHORT_TITLES: ClassVar = {ADC_COLUMN: "ADC", AXIAL_COLUMN: "mm"}
    PANEL_COLUMNS = (
        "Score",
        "Side",
        "Level",
        "Sector",
        "Volume (mL)",
        AXIAL_COLUMN,
        ADC_COLUMN,
        "PI-RADS",
    )
    READER_COLUMNS: ClassVar = {"PI-RADS": ("1", "2", "3", "4", "5")}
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

    @property
    def whole_gland(self) -> bool:
        return len(self.study.zones) == 2

    def score(self, voxels: np.ndarray) -> float:
        """The value of the probability map that the most suspicious 10 mm² of these voxels all reach."""
        grid = self.maps["assessed"]
        probability = sitk.GetArrayViewFromImage(self.probability)[tuple(voxels.T)]
        slices = np.rint(to_indices(to_points(voxels, self.probability), grid)[:, 0])
        level = core_level(probability, slices, grid.GetSpacing()[0] * grid.GetSpacing()[1])
        slope, intercept = self.record.get(
            "calibration", (1, 0)
        )  # The map in a scene of format 1 is not calibrated.
        return float(expit(slope * logit(level) + intercept))

    def gland_figures(self) -> dict[str, float | None]:
        """Volumes in mL and PSA density in ng/mL², where the gland's outline is known."""
        study, psa = self.study, self.record["settings"].get("psa")
        gland = None if study.gland is None or self.record.get("rough_gland") else _millilitres(study.gland)
        return {
            "gland_ml": gland,
            "tz_ml": _millilitres(study.zones["tz"]) if self.whole_gland else None,
            "psa_density": round(psa / gland, 4) if psa and gland else None,
        }

    def describe(self, voxels: np.ndarray) -> Row:
        points, frame = to_points(voxels, self.probability), self._frame
        peripheral = self._peripheral(points)
        zones = [
            zone
            for zone, share in (("PZ", peripheral.mean()), ("TZ", 1 - peripheral.mean()))
            if share >= ZONE_SHARE
        ]
        level = LEVELS[int(frame.levels(points).mean())] if frame.high - frame.low >= 2 else "unknown"
        sector = "unknown"
        if self.study.gland is not None:
            sector = Counter(
                sector_names(peripheral, level == "base", *frame.across(points)).tolist()
            ).most_common(1)[0][0]
        slices = np.rint(to_indices(points, frame.grid)[:, 0])
        return {
            "Score": self.score(voxels),
            "Zone": " + ".join(zones),
            "Side": frame.side(points) if self._knows_midline else "unknown",
            "Level": level,
            "Sector": sector,
            AXIAL_COLUMN: max(
                longest_diameter(points[slices == index], self.probability) for index in np.unique(slices)
            ),
            ADC_COLUMN: float(values_at(self.maps["adc"], points).mean()) if "adc" in self.maps else np.nan,
            EDGE_COLUMN: "yes" if self._edge_share(points) >= EDGE_SHARE else "no",
        }

    def headline(self) -> str:
        if self.record.get("review"):  # The score is of what the model saw, not of what the reader kept.
            return f"{self.count()}."
        return f"{self.count()}. Case score {self.case_score:.2f}."

    def facts(self, rows: Sequence[Row]) -> dict[str, str]:
        titles = {
            "gland_ml": ("Gland", "{:.0f} mL"),
            "tz_ml": ("TZ", "{:.0f} mL"),
            "psa_density": ("PSA density", "{:.2f} ng/mL²"),
        }
        return {
            title: text.format(self.record[key])
            for key, (title, text) in titles.items()
            if self.record.get(key)
        }

    def not_assessed(self) -> str:
        index = self.record["settings"]["slice"]
        scope = "" if index is None else f" Only slice {index} was assessed."
        return f"Tissue outside the {'gland' if self.whole_gland else 'peripheral-zone mask'} was not assessed.{scope}"

    def notes(self, rows: Sequence[Row]) -> list[str]:
        cut = ", ".join(str(row["Lesion"]) for row in rows if row[EDGE_COLUMN] == "yes")
        return super().notes(rows) + [f"Lesion {cut} reaches that edge, and may go further."] * bool(cut)

    def backgrounds(self) -> dict[str, sitk.Image]:
        return self.study.labelled_channels

    def lesion_contrast(self) -> tuple[sitk.Image, bool]:
        return (self.maps["adc"], False) if "adc" in self.maps else (self.probability, True)

    def files(self) -> dict[str, sitk.Image]:
        if not self.whole_gland:
            return {}
        return {
            "zones": resample(
                self.study.zones["pz"] * PZ + self.study.zones["tz"] * TZ, self.probability, nearest=True
            )
        }

    def training_masks(self) -> dict[str, sitk.Image]:
        return super().training_masks() | ({} if self.whole_gland else dict(self.study.zones))

    def figures(self) -> dict[str, Image.Image]:
        marked: dict[Sector, list[int]] = {}
        for row in (row for row in self.table if "unknown" not in (row["Level"], row["Sector"])):
            for side in ("left", "right") if row["Side"] == "midline" else (str(row["Side"]),):
                marked.setdefault((side, str(row["Level"]), str(row["Sector"])), []).append(
                    int(row["Lesion"])
                )
        return {"Sectors (PI-RADS v2.1)": draw_sectors(marked)} if marked else {}

    @cached_property
    def _frame(self) -> GlandFrame:
        return GlandFrame(self._assessed if self.study.gland is None else self.study.gland)

    @cached_property
    def _knows_midline(self) -> bool:
        """A scene of format 1 keeps the sides that it was saved with."""
        return self.study.gland is not None or "channels" not in self.record or self._frame.has_both_sides

    @cached_property
    def _assessed(self) -> sitk.Image:
        return self.study.assessed

    def _peripheral(self, points: np.ndarray) -> np.ndarray:
        """What a reader draws outside both zones counts as PZ, which lies outermost."""
        return (
            values_at(self.study.zones["tz"], points, nearest=True) == 0
            if self.whole_gland
            else np.ones(len(points), bool)
        )

    def _edge_share(self, points: np.ndarray) -> float:
        """The share of a lesion's in-plane outline at which the mask ends."""
        pz = self._assessed
        steps = affine(pz)[:3, :2].T
        around = np.concatenate([points + step for step in (*steps, *-steps)])
        own, beside = (np.rint(to_indices(part, pz)) @ (2.0**32, 2.0**16, 1) for part in (points, around))
        outline = around[~np.isin(beside, own)]
        return float(np.mean(values_at(pz, outline, nearest=True) == 0))


def _millilitres(mask: sitk.Image) -> float:
    return round(np.count_nonzero(sitk.GetArrayViewFromImage(mask)) * voxel_ml(mask), 2)
