"""ADC and a computed high-b image from multi-b diffusion."""

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError

from .frames import Frames

HIGH_B = 1400.0
MAX_FITTED_B = 1100.0
"""Above this the decay is no longer one exponential."""


def diffusion_maps(frames: Frames, high_b: float = HIGH_B) -> dict[str, sitk.Image]:
    """'adc' in 1e-6 mm²/s, and 'hbv', from a straight line through log signal against b."""
    used = frames.axis <= MAX_FITTED_B
    if not used.any() or np.ptp(frames.axis[used]) < 200:
        used[:] = True
    b, signal = frames.axis[used], frames.values[used]
    if np.ptp(b) < 200 or signal.max() <= 0:
        raise InputError(
            "The diffusion series needs signal at b-values 200 or more apart. Give a multi-b series."
        )
    logs = np.log(np.maximum(signal, 1e-4 * signal.max()))
    adc = np.maximum(np.tensordot((b.mean() - b) / np.sum((b - b.mean()) ** 2), logs, 1), 0)
    lit = signal[b.argmin()] > 0
    hbv = np.exp(logs.mean(0) - adc * (high_b - b.mean()))
    return {"adc": frames.image(adc * 1e6 * lit, "ADC"), "hbv": frames.image(hbv * lit, f"b{high_b:g}")}
