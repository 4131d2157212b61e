"""An MS result, and what is measured of each lesion. This module imports no torch."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.io.dicom import terminology
from mr_lesion_common.io.output import Row
from mr_lesion_common.measures.lesions import CENTRE_COLUMNS, SIZE_COLUMNS, voxel_ml
from mr_lesion_common.result import Result

from .anatomy.places import place_of


@dataclass(frozen=True)
class LesionResult(Result):
    """`maps` holds 'unadapted', 'uncertainty', 'brain' and 'places' on the FLAIR's grid, and 'flair' cropped."""

    TITLE = "MS lesion segmentation"
    ALGORITHM = "LesionTestTimeUDA"
    REGION = terminology.WHITE_MATTER
    COLUMNS = ("Lesion", "Place", *SIZE_COLUMNS, "Confidence", *CENTRE_COLUMNS)
    ASSESSED = "brain"
    SAVED = ("unadapted", "uncertainty")

    def describe(self, voxels: np.ndarray) -> Row:
        inside = tuple(voxels.T)
        return {
            "Place": place_of(sitk.GetArrayViewFromImage(self.maps["places"])[inside]),
            "Confidence": float(sitk.GetArrayViewFromImage(self.probability)[inside].mean()),
        }

    def headline(self) -> str:
        if not self.record["adaptation"]["kept"]:
            return f"{self.count()}, without adaptation."
        before = np.count_nonzero(sitk.GetArrayViewFromImage(self.maps["unadapted"])) * voxel_ml(
            self.probability
        )
        return f"{self.count()} ({before:.2f} mL before adaptation)."

    def not_assessed(self) -> str:
        return "Tissue outside the brain mask was not assessed. Bright lesions of other causes are not told from MS."

    def backgrounds(self) -> dict[str, sitk.Image]:
        return {"FLAIR": self.maps["flair"]}
