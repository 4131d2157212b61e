import numpy as np
import pytest
import torch
from scipy import ndimage

from lesion_uda.adaptation.adapter import adapt_and_predict
from lesion_uda.adaptation.fitted_source import fitted_scans, self_labelled
from lesion_uda.segmentation.model import load_model
from lesion_uda.settings import SHIPPED_MODEL, Settings
from mr_lesion_common.network.randomness import RandomSource


def test_a_swollen_outline_is_not_taught_and_a_doubted_lesion_is_left_open(scan, example):
    truth, missed = example.label > 0.5, tuple(example.lesions[0].T)
    probability = ndimage.maximum_filter(truth, (1, 7, 7)).astype("f4")
    probability[ndimage.maximum_filter(ndimage.label(truth)[0] == 1, (3, 9, 9))] = 0.01
    labelled, contrast = self_labelled(scan, probability)
    assert contrast == pytest.approx(0.55, abs=0.2)
    assert np.mean(truth[labelled.known & (labelled.label > 0.5)]) > 0.85
    assert labelled.known[missed].mean() < 0.35


@pytest.mark.parametrize("contrast", [0.3, 0.8])
def test_generated_lesions_take_the_scan_s_contrast(example, contrast):
    copy = fitted_scans(example, contrast, RandomSource(seed=0))[0]
    added = (copy.label > 0.9) & (example.label == 0)
    assert np.percentile(copy.image[added], 75) - 1 == pytest.approx(contrast, rel=0.35)


def test_adaptation_gives_the_same_on_any_number_of_threads_and_restores_it(scan, example):
    model, before, results = load_model(SHIPPED_MODEL), torch.get_num_threads(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        results.append(
            adapt_and_predict(model, [scan], [example.label.astype("f4")], [], Settings(steps=2).plan, "cpu")
        )
        assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    assert np.array_equal(*(result.probabilities for result in results))
