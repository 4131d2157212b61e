import numpy as np
import SimpleITK as sitk

from prostate_localization.slicer_module.stack import Stack
from support import array


def test_a_plain_axial_view_finds_its_slice_in_an_oblique_stack(pelvis):
    stack = Stack(sitk.DICOMOrient(pelvis["pz"], "RAI"))
    point = stack.centre(9) + np.array([80, -60, 0])
    assert stack.shown(point, np.array([0, 0, 1])) == 9
    assert stack.shown(point, np.array([1, 0, 0])) is None
    assert stack.drawn == np.flatnonzero(array(pelvis["pz"]).any((1, 2))).tolist()
