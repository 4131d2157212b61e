import numpy as np
import pytest

from lesion_uda.segmentation import decision


@pytest.mark.parametrize("slope", [0.4, 1.0])
def test_calibration_keeps_the_order_and_the_outline(slope):
    raw = np.array([0, 1e-4, 0.01, 0.3, 0.5, 0.7, 0.99, 1], np.float32)
    values = decision.calibrated(raw, slope)
    assert (np.diff(values) > 0).all() and values[[0, 4]].tolist() == [0, 0.5]
    assert (np.abs(values - 0.5) <= np.abs(raw - 0.5) + 1e-6).all()
