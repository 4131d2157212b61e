"""Channels computed from a 4D series, as one call for a background job."""

from pathlib import Path

import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.progress import Progress, Step, silent

from .dce import dce_maps
from .dwi import diffusion_maps
from .frames import Frames, read_diffusion, read_dynamic


def compute_maps(kind: str, series: Path | Frames, *, progress: Progress = silent) -> dict[str, sitk.Image]:
    if kind not in ("dce", "dwi"):
        raise InputError(f"'{kind}' maps are unknown. Choose 'dce' or 'dwi'.")
    progress(Step("Reading the series"))
    if isinstance(series, Path):
        series = read_dynamic(series) if kind == "dce" else read_diffusion(series)
    return dce_maps(series, progress=progress).maps if kind == "dce" else diffusion_maps(series)
