import numpy as np
import pytest
import SimpleITK as sitk

from lesion_uda.adaptation import adapter, safeguards
from lesion_uda.adaptation.self_labels import self_labels
from lesion_uda.pipeline import segment
from mr_lesion_common.geometry import on_grid
from mr_lesion_common.measures.metrics import dice
from support import array, overlap


@pytest.mark.parametrize(("push", "words"), [(-30, "collapsed"), (12, "ran away"), (np.nan, "diverged")])
def test_a_failed_adaptation_falls_back_and_says_so(clean, head, monkeypatch, push, words):
    def ruin(self, *_):
        self.network.head.bias.data += push
        return self.plan.schedule.steps

    monkeypatch.setattr(adapter.Adaptation, "run", ruin)
    result = segment(head["flair"])
    assert words in result.record["warnings"][0] and overlap(result.lesions, clean.lesions) == 1


def test_a_lesion_that_the_first_network_did_not_see_is_dropped():
    before, after = np.zeros((2, 1, 1, 7))
    before[0, 0, 1], after[0, 0, [1, 5]] = 0.4, 0.99
    assert np.flatnonzero(safeguards.without_unsupported(before, after)).tolist() == [1]


def test_own_labels_redraw_a_swollen_outline(scan, head):
    truth = scan.take(head["lesion"]) > 0.5
    swollen = array(sitk.BinaryDilate(on_grid(truth, scan.grid), (2, 2, 0)))
    assert dice(swollen > 0, truth) < 0.7 < 0.85 < dice(self_labels(scan, swollen.astype("f4"), 0.9), truth)
