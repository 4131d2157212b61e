"""Shared by the tests, the demo and the benchmarks."""

import csv
import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.geometry import on_grid, sample
from mr_lesion_common.metrics import dice

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("MRLESION_DATA", ROOT.parent / "shared" / "data"))
CHANNELS = ("t2", "adc", "hbv", "ktrans")

array = sitk.GetArrayFromImage


def write_case(folder, images, suffix=".nii.gz"):
    folder.mkdir(parents=True, exist_ok=True)
    paths = {role: folder / f"{role}{suffix}" for role in images}
    for role, image in images.items():
        sitk.WriteImage(on_grid(array(image), image), str(paths[role]))
    return paths


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def overlap(one, other):
    """Dice of two masks in physical space, whatever their grids."""
    return dice(array(one) > 0, sample(other, one, nearest=True) > 0)


def mapped(image, function):
    return on_grid(np.asarray(function(array(image))), image)


def shifted(image, by):
    moved = sitk.Image(image)
    moved.SetOrigin(np.add(image.GetOrigin(), by).tolist())
    return moved
