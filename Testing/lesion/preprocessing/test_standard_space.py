import numpy as np
import pytest
import SimpleITK as sitk

from lesion_uda.preprocessing.scan import prepare
from lesion_uda.preprocessing.standard_space import correct_bias, read_template, register
from mr_lesion_common.geometry import resample
from support import array, mapped, overlap


def test_n4_flattens_a_known_bias(head):
    flair = mapped(head["flair"], lambda v: (v * np.linspace(0.7, 1.3, 160)).astype("f4"))
    values, brain = array(correct_bias(flair, head["brain"])), array(head["brain"]) > 0
    left, right = (np.median(values[..., part][brain[..., part]]) for part in (np.s_[:55], np.s_[105:]))
    assert left / right == pytest.approx(1, abs=0.06)


def test_registration_to_mni_recovers_a_known_transform():
    template = read_template()
    known = sitk.Similarity3DTransform(1.06, (1, 0.2, 0.3), 0.15, (6, -9, 5))
    found = register(template, resample(template, template, transform=known.GetInverse()))
    for point in ((0, 0, 0), (40, 30, 20), (-40, -30, 30)):
        assert np.linalg.norm(np.subtract(found.TransformPoint(point), known.TransformPoint(point))) < 2


def test_the_paper_s_preprocessing_maps_results_back(head):
    scan = prepare(head["flair"], head["brain"], preprocessing="paper")
    assert scan.grid.GetSpacing() == (1, 1, 1)
    assert overlap(scan.restore(scan.take(head["lesion"]), head["flair"]) > 0.5, head["lesion"]) > 0.9
