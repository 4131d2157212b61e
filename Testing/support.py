"""Shared by the tests, the demo and the benchmarks."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.geometry import on_grid, resample_array
from mr_lesion_common.measures.metrics import dice

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("MRLESION_DATA", ROOT.parent / "shared" / "data"))
PACKAGES = {
    "mr_lesion_common": ROOT / "mr_lesion_common",
    "prostate_localization": ROOT / "ProstateCancerLocalization" / "prostate_localization",
    "lesion_uda": ROOT / "LesionTestTimeUDA" / "lesion_uda",
}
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
    return dice(array(one) > 0, resample_array(other, one, nearest=True) > 0)


def mapped(image, function):
    return on_grid(np.asarray(function(array(image))), image)


def shifted(image, by):
    moved = sitk.Image(image)
    moved.SetOrigin(np.add(image.GetOrigin(), by).tolist())
    return moved


def open_scene(path, scratch):
    import slicer

    scene, manager = slicer.vtkMRMLScene(), slicer.vtkDataIOManager()
    manager.SetCacheManager(slicer.vtkCacheManager())
    manager.GetCacheManager().SetRemoteCacheDirectory(str(scratch))
    scene.SetDataIOManager(manager)
    assert scene.ReadFromMRB(str(path), True)
    return scene


def run_in_slicer(code):
    """Run Python in the Slicer that SLICER names, with this clone's modules, on a virtual screen if need be."""
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1600x1000x24"] * (
        sys.platform == "linux" and "DISPLAY" not in os.environ
    )
    modules = [ROOT / "ProstateCancerLocalization", ROOT / "LesionTestTimeUDA"]
    paths = [str(ROOT / "Testing"), str(ROOT / "Testing/panels")]
    options = [
        "--no-splash",
        "--testing",
        "--python-code",
        f"import sys; sys.path += {paths}; AT_START = set(sys.modules); {code}",
    ]
    command = [*screen, os.environ["SLICER"], *options, "--additional-module-paths", *modules]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", timeout=900
    )


def show(name, row):
    cells = (
        f"{key} {value:.3f}" if isinstance(value, float) else f"{key} {value}" for key, value in row.items()
    )
    print(name, *cells, sep=", ", flush=True)
