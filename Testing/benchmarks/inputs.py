"""Inputs of the usual size, real where the scans are present, and the same at ten times the voxels."""

import numpy as np
import SimpleITK as sitk

from lesion_uda import phantom as head
from mr_lesion_common.geometry import on_grid, resample, respaced
from mr_lesion_common.images import read_image
from mr_lesion_common.io.cohort import list_case, read_cohort
from prostate_localization import phantom as pelvis
from prostate_localization.maps.brix import brix
from prostate_localization.maps.frames import Frames, read_diffusion, read_dynamic
from support import CHANNELS, DATA, array, write_case


def study():
    if not DATA.is_dir():
        return pelvis.make_phantom()
    case = list_case(DATA / "prostate/volumes/ProstateX-0004")
    return {role: case.read(role) for role in (*CHANNELS, "pz", "lesion")}


def flair():
    return (
        read_image(DATA / "ms/tabriz/sub-08/flair.nii.gz") if DATA.is_dir() else head.make_phantom()["flair"]
    )


def thin_flair():
    return (
        read_image(DATA / "ms/mslesseg/sub-39_ses-1/flair.nii.gz")
        if DATA.is_dir()
        else head.make_phantom(spacing=(1, 1, 1))["flair"]
    )


def visits():
    """Two 3 mm scans of one person, the earlier first."""
    if DATA.is_dir():
        return [read_image(DATA / f"ms/unlabelled/sub-12_ses-{number}/flair.nii.gz") for number in (1, 2)]
    return [visit["flair"] for visit in head.make_visits()]


def cancer_slices(folder, copies=1):
    """A cohort of single slices with cancer."""
    if DATA.is_dir():
        cases = [
            {role: case.read(role) for role in case.files} for case in read_cohort(DATA / "prostate/slices")
        ]
        cases = [case for case in cases if (array(case["lesion"]) * array(case["pz"])).any()]
    else:
        cases = [pelvis.make_phantom(seed) for seed in range(14)]
        for seed, case in enumerate(cases):
            for role, image in case.items():
                noise = np.random.default_rng([seed, len(role)]).uniform(0.2, 1.8, array(image).shape)
                case[role] = on_grid(array(image) * noise, image) if role in CHANNELS else image[:, :, 8:9]
            del case["t2"]
    for index, case in enumerate(cases * copies):
        write_case(folder / f"case-{index}", case)
    return folder


def dynamic():
    if DATA.is_dir():
        return read_dynamic(DATA / "prostate/dicom/ProstateX-0218/dce")
    grid, seconds = pelvis.make_phantom()["ktrans"], np.arange(70) * 4.0
    curves = brix((seconds[:, None, None, None] - 30) / 60, 1.5, 1 + 4 * array(grid), 0.1)
    return Frames(np.random.default_rng(0).normal(100 * (1 + curves), 5).astype("f4"), seconds, grid)


def diffusion():
    if DATA.is_dir():
        return read_diffusion(DATA / "prostate/dicom/ProstateX-0000")
    grid, b = pelvis.make_phantom()["adc"], np.array([50.0, 400, 800])
    return Frames(np.exp(-b[:, None, None, None] * array(grid) * 1e-6).astype("f4"), b, grid)


def finer(image, times=10):
    """`times` as many pixels in each slice."""
    x, y, z = image.GetSpacing()
    grid = respaced(image, (x / times**0.5, y / times**0.5, z))
    return resample(image, grid, nearest=image.GetPixelID() == sitk.sitkUInt8)


def write_frames(frames, path, times=1):
    """A 4D file with `times` as many slices."""
    volumes = [sitk.GetImageFromArray(np.tile(values, (times, 1, 1))) for values in frames.values]
    sitk.WriteImage(sitk.JoinSeries(volumes, 0.0, float(frames.axis[-1] - frames.axis[-2])), str(path))
    np.savetxt(path.with_suffix(".bval"), frames.axis)
    return path
