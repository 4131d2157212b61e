import numpy as np
import pytest

from lesion_uda.adaptation import adapter
from lesion_uda.pipeline import segment
from support import overlap


@pytest.mark.parametrize(("push", "words"), [(-30, "collapsed"), (12, "ran away"), (np.nan, "diverged")])
def test_a_failed_adaptation_falls_back_and_says_so(clean, head, monkeypatch, push, words):
    def ruin(self, *_):
        self.network.head.bias.data += push
        return self.plan.schedule.steps

    monkeypatch.setattr(adapter.Adaptation, "run", ruin)
    result = segment(head["flair"])
    assert words in result.record["warnings"][0] and overlap(result.lesions, clean.lesions) == 1
