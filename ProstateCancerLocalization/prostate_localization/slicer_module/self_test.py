"""The self-test: a generated phantom through the Logic class. It needs no network."""

import numpy as np
import SimpleITK as sitk
import slicer

from mr_lesion_common.slicer_module.segments import read_segments

from ..phantom import make_phantom
from .logic import ProstateCancerLocalizationLogic


def check_phantom(logic: ProstateCancerLocalizationLogic) -> None:
    review = logic.predict(**logic.load_phantom())
    truth = make_phantom()["lesion"]
    found = list(read_segments(review.segmentation, truth).values())
    assert len(found) == review.table.GetNumberOfRows() == 1, "the phantom has one lesion"
    assert sitk.GetArrayViewFromImage(truth)[tuple(found[0].T)].mean() > 0.6, "it lies on the true one"
    assert review.listed[0]["Side"] == "left", "it is on the left"
    probability = slicer.util.arrayFromVolume(review.probability)
    assert np.median(probability[tuple(found[0].T)]) > 0.3 > np.median(probability[probability > 0]), (
        "it stands out"
    )
