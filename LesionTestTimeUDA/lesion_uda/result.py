"""An MS result, and what is measured of each lesion. This module imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.geometry import to_points
from mr_lesion_common.io.dicom import terminology
from mr_lesion_common.io.output import Row
from mr_lesion_common.measures.lesions import CENTRE_COLUMNS, SIZE_COLUMNS, voxel_ml
from mr_lesion_common.result import Result

from .anatomy.places import PLACES, place_in_format_1, place_of, side_of


@dataclass(frozen=True)
class LesionResult(Result):
    """`maps` holds 'unadapted', 'uncertainty', 'brain' and 'anatomy' on the FLAIR's grid, and 'flair' cropped."""

    TITLE = "MS lesion segmentation"
    ALGORITHM = "LesionTestTimeUDA"
    REGION = terminology.WHITE_MATTER
    COLUMNS = ("Lesion", "Place", *SIZE_COLUMNS, "Confidence", *CENTRE_COLUMNS, "Side")
    SHORT_TITLES: ClassVar = {"Confidence": "Conf."}
    PANEL_COLUMNS = ("Side", "Place", *SIZE_COLUMNS, "Confidence")
    ASSESSED = "brain"

    def files(self) -> dict[str, sitk.Image]:
        return {
            name: self.maps[name] for name in ("unadapted", "uncertainty", "anatomy") if name in self.maps
        }

    def describe(self, voxels: np.ndarray) -> Row:
        inside = tuple(voxels.T)
        if "anatomy" in self.maps:
            place, side = (
                place_of(voxels, self.maps["anatomy"]),
                side_of(to_points(voxels, self.probability), self.record["midline"]),
            )
        else:
            place, side = (
                place_in_format_1(sitk.GetArrayViewFromImage(self.maps["places"])[inside]),
                "unknown",
            )
        return {
            "Place": place,
            "Side": side,
            "Confidence": float(sitk.GetArrayViewFromImage(self.probability)[inside].mean()),
        }

    def headline(self) -> str:
        if not self.record["adaptation"]["kept"]:
            return f"{self.count()}, without adaptation."
        before = np.count_nonzero(sitk.GetArrayViewFromImage(self.maps["unadapted"])) * voxel_ml(
            self.probability
        )
        return f"{self.count()} ({before:.2f} mL before adaptation)."

    def facts(self, rows: Sequence[Row]) -> dict[str, str]:
        volumes = {
            place: [float(row["Volume (mL)"]) for row in rows if row["Place"] == place] for place in PLACES
        }
        return {
            place.capitalize(): f"{len(found)} ({sum(found):.2f} mL)"
            for place, found in volumes.items()
            if rows
        }

    def not_assessed(self) -> str:
        return "Tissue outside the brain mask was not assessed. Bright lesions of other causes are not told from MS."

    def lesion_contrast(self) -> tuple[sitk.Image, bool]:
        return self.maps["flair"], True

    def backgrounds(self) -> dict[str, sitk.Image]:
        return {"FLAIR": self.maps["flair"]}
