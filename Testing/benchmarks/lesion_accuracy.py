"""MS figures on the real scans that `evaluate` does not give.

The first argument is the folder of the U-Nets that each left one site out; any others name sites, 'anatomy'
or 'healthy'.
"""

import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lesion_uda.anatomy.regions import find_anatomy
from lesion_uda.pipeline import segment
from lesion_uda.settings import Settings
from mr_lesion_common.geometry import array_spacing, resample, resample_array
from mr_lesion_common.images import as_intensity
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.measures.lesions import voxel_ml
from mr_lesion_common.measures.metrics import lesion_metrics
from support import DATA, array, overlap, show

SLABS = {"4 mm axial": (1, 1, 4), "8 mm axial": (1, 1, 8), "5 mm sagittal": (5, 1, 1)}
BINS = (0.05, 0.2, 0.5, 0.8, 0.95, 1.01)


def moved(flair):
    """Shifted by a few millimetres, turned by 3° in its slices, and resampled."""
    centre = flair.TransformContinuousIndexToPhysicalPoint(np.divide(flair.GetSize(), 2).tolist())
    axes = np.reshape(flair.GetDirection(), (3, 3))
    motion = sitk.VersorRigid3DTransform(
        axes[:, 2].tolist(), np.radians(3), (axes @ (2.4, -1.6, 0)).tolist(), centre
    )
    return resample(flair, flair, transform=motion)


def figures(mask, truth):
    all_of = lesion_metrics(array(mask) > 0, truth, array_spacing(mask))
    return {name: all_of[name] for name in ("Dice", "LFPR", "LTPR")}


def unseen_site(site, model):
    """Accuracy before and after `quick`, and calibration; for Tabriz, repeatability too."""
    rows, pairs = [], []
    for case in read_cohort(DATA / "ms" / site):
        flair = case.read("flair")
        result, truth = (
            segment(flair, Settings(model=model)),
            resample_array(case.read("lesion"), flair, nearest=True) > 0,
        )
        row = {f"{name} before": value for name, value in figures(result.maps["unadapted"], truth).items()}
        row |= figures(result.lesions, truth)
        rows.append(row)
        extra = {"reference mL": truth.sum() * voxel_ml(flair)}
        if site == "tabriz":
            row["volume change"] = abs(
                segment(moved(flair), Settings(model=model)).volume_ml / result.volume_ml - 1
            )
        show(f"{site} {case.name}", row | extra)
        probability = array(result.probability)
        pairs.append(np.array([probability, truth])[:, probability >= BINS[0]])
    show(f"{site} mean", {key: np.nanmean([row[key] for row in rows]) for key in rows[0]})
    probability, truth = np.concatenate(pairs, axis=1)
    bins = np.digitize(probability, BINS)
    show(
        "Lesion share by mean probability",
        {f"{probability[bins == k].mean():.2f}": float(truth[bins == k].mean()) for k in np.unique(bins)},
    )


def thick_slices(site, model):
    """Unadapted Dice on 1 mm scans averaged into slabs, against the voxels that are half lesion."""
    for name, factors in SLABS.items():
        scores = []
        for case in read_cohort(DATA / "ms" / site):
            flair, lesion = (
                sitk.BinShrink(sitk.Cast(image, sitk.sitkFloat32), factors)
                for image in (case.read("flair"), case.read("lesion") > 0)
            )
            scores.append(overlap(segment(flair, Settings("none", model)).lesions, lesion >= 0.5))
        show(f"{site} as {name}", {"Dice": np.mean(scores)})


def healthy():
    for case in read_cohort(DATA / "ms/healthy"):
        volumes = {
            adapt: segment(case.read("flair"), Settings(adapt)).volume_ml for adapt in ("none", "quick")
        }
        show(f"healthy {case.name}, mL by the shipped model", volumes)


def anatomy():
    """The anatomy network saw no real scan, so every one is unseen."""
    for site in ("healthy", "unlabelled", "tabriz"):
        for case in (case for case in read_cohort(DATA / "ms" / site) if "brain" in case.files):
            found = find_anatomy(as_intensity(case.read("flair"), "FLAIR"))
            show(
                f"{site} {case.name}",
                {
                    "brain Dice": overlap(found.regions, case.read("brain")),
                    "cortex over white": found.levels[1],
                },
            )


if __name__ == "__main__":
    for site in sys.argv[2:] or ("anatomy", "healthy", "tabriz", "mslesseg", "ljubljana"):
        if check := {"anatomy": anatomy, "healthy": healthy}.get(site):
            check()
            continue
        model = Path(sys.argv[1]) / f"without-{site}.safetensors"
        unseen_site(site, model)
        if site != "tabriz":
            thick_slices(site, model)
