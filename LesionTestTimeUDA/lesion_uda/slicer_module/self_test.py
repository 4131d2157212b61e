"""The self-test: a generated phantom through the Logic class. It needs no network once torch is installed."""

import SimpleITK as sitk

from mr_lesion_common.measures.metrics import dice, lesions_hit

from ..phantom import make_phantom
from ..settings import Settings
from .logic import LesionTestTimeUDALogic


def check_phantom(logic: LesionTestTimeUDALogic) -> None:
    review = logic.segment(logic.load_phantom(), Settings(steps=5))
    result = review.result()
    found, truth = (sitk.GetArrayFromImage(image) > 0 for image in (result.lesions, make_phantom()["lesion"]))
    assert result.record["adaptation"] == {"kept": True, "steps": 5}, "the network adapted"
    assert lesions_hit(truth, found) == 1, "all five lesions are found"
    assert dice(found, truth) > 0.7, "their outlines agree"
    assert review.table.GetNumberOfRows() == len(result.voxels), "each has a row"


def check_phantom_visits(logic: LesionTestTimeUDALogic) -> None:
    review = logic.compare(*logic.load_phantom_visits(), Settings("none"))
    assert [row["Change"] for row in review.listed] == ["new", "enlarged", "resolved"], "each change is named"
