"""Figures on the real scans that `evaluate` does not give. The argument is the U-Net to measure."""

import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lesion_uda.pipeline import segment
from lesion_uda.settings import Settings
from mr_lesion_common.cohort import read_cohort
from mr_lesion_common.geometry import resample, sample
from mr_lesion_common.images import as_mask
from prostate_localization.prior import add_t2
from prostate_localization.samples import read_samples
from prostate_localization.settings import PRESETS
from prostate_localization.study import judge
from prostate_localization.training import train
from support import CHANNELS, DATA, array, overlap


def prostate_volumes():
    """Each whole volume, under a model that has seen nothing of that patient."""
    recipe = PRESETS["default"]
    [slices] = read_samples(read_cohort(DATA / "prostate/slices"), CHANNELS[1:], [recipe])
    [volumes] = read_samples(read_cohort(DATA / "prostate/volumes"), CHANNELS, [recipe])
    for volume in volumes:
        others = [[other for other in group if other.person != volume.person] for group in (slices, volumes)]
        row = judge(volume, add_t2(train(others[0], recipe), others[1])).row()
        print(
            *(
                f"{name} {value:.3f}" if isinstance(value, float) else f"{name} {value}"
                for name, value in row.items()
            ),
            sep=", ",
        )


def moved(flair):
    """Shifted by a few millimetres, turned by 3° in its slices, and resampled."""
    centre = flair.TransformContinuousIndexToPhysicalPoint(np.divide(flair.GetSize(), 2).tolist())
    axes = np.reshape(flair.GetDirection(), (3, 3))
    motion = sitk.VersorRigid3DTransform(
        axes[:, 2].tolist(), np.radians(3), (axes @ (2.4, -1.6, 0)).tolist(), centre
    )
    return resample(flair, flair, transform=motion)


def tabriz(model):
    """Brain extraction, repeatability and calibration."""
    pairs = []
    for case in read_cohort(DATA / "ms/tabriz"):
        flair, settings = case.read("flair"), Settings(model=model)
        result, again = segment(flair, settings), segment(moved(flair), settings)
        before, after = (np.count_nonzero(array(one.maps["unadapted"])) for one in (result, again))
        brain = (
            overlap(result.maps["brain"], as_mask(case.read("brain"), "brain"))
            if "brain" in case.files
            else np.nan
        )
        changes = (
            f"{after / before - 1:+.1%} unadapted, {again.volume_ml / result.volume_ml - 1:+.1%} adapted"
        )
        print(f"{case.name}: brain Dice {brain:.3f}; volume change {changes}", flush=True)
        probability = array(result.probability)
        pairs.append(
            np.array([probability, sample(case.read("lesion"), flair, nearest=True) > 0])[
                :, probability > 0.05
            ]
        )
    probability, truth = np.concatenate(pairs, axis=1)
    for low, high in ((0.05, 0.2), (0.2, 0.5), (0.5, 0.8), (0.8, 0.95), (0.95, 1.01)):
        inside = (probability >= low) & (probability < high)
        print(
            f"mean probability {probability[inside].mean():.2f}: {truth[inside].mean():.2f} of voxels are lesion"
        )


if __name__ == "__main__":
    prostate_volumes()
    tabriz(Path(sys.argv[1]) if sys.argv[1:] else None)
