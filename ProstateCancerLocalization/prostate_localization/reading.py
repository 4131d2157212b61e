"""A study from files, by the same code for prediction, batches, training and evaluation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.geometry import on_grid
from mr_lesion_common.images import read_image
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.provenance import Provenance

from .channels import guess_role, label, named_like
from .maps.dwi import diffusion_maps
from .maps.frames import diffusion_frames, diffusion_series, read_diffusion
from .study import Study
from .zones.masks import given_zones


@dataclass(frozen=True)
class StudyFiles:
    channels: Mapping[str, Path]
    pz: Path | None = None
    gland: Path | None = None
    dicom_study: Path | None = None
    dwi: Path | None = None
    zones: Path | None = None

    @classmethod
    def of_case(cls, case: Case, channels: Sequence[str]) -> "StudyFiles":
        """The files of a cohort's case; a DICOM folder named 'study' supplies the channels that it lacks."""
        files = case.named_by(role_of_file).files
        return cls(
            {name: files[name] for name in channels if name in files},
            None if "zones" in files else files.get("pz"),
            files.get("gland"),
            files.get("study"),
            dwi=files.get("dwi") if "adc" in channels and "adc" not in files else None,
            zones=files.get("zones"),
        )


def role_of_file(stem: str) -> str | None:
    """For a cohort's files that are named as in BIDS or PI-CAI, or by their series."""
    ending = re.search(r"(?:^|[_-])(dwi|gland|zones|lesion)$", stem)
    return guess_role(stem) or (ending and ending[1])


def read_study(files: StudyFiles, wanted: Sequence[str]) -> Study:
    """`wanted` channels that have no file come from the multi-b DWI, or else from the DICOM study."""
    pz, gland, zones = (
        read_mask_file(path, role) if (path := getattr(files, role)) else None
        for role in ("pz", "gland", "zones")
    )
    images = {
        name: read_image(path, f"{label(name)} image", named_like(name))
        for name, path in files.channels.items()
    }
    if files.dwi:
        images = {
            name: image for name, image in diffusion_maps(read_diffusion(files.dwi)).items() if name in wanted
        } | images
    if files.dicom_study:
        images |= pick_channels(files.dicom_study, [name for name in wanted if name not in images])
    return Study(images, given_zones(pz, zones), gland)


def pick_channels(study: Path, names: Sequence[str]) -> dict[str, sitk.Image]:
    """The series of a DICOM study that are named like these channels. Multi-b DWI stands in for missing maps."""
    from mr_lesion_common.io.dicom.series import choose_series, list_series

    found = list_series(study)
    picked = {}
    for name in names:
        if series := choose_series(found, f"{label(name)} image (--channel {name}=F)", named_like(name)):
            picked[name] = series.volume()
    missing = {"adc", "hbv"} & set(names) - set(picked)
    if missing and (series := diffusion_series(found)):
        picked |= {
            name: image for name, image in diffusion_maps(diffusion_frames(series)).items() if name in missing
        }
    return picked


def read_mask_file(path: Path, role: str) -> sitk.Image:
    """Every label of a mask counts; but of several named segments, the PZ is the one that is named so, if any."""
    image = read_image(path, f"{role} mask")
    segments = [
        key.removesuffix("Name")
        for key in image.GetMetaDataKeys()
        if key.startswith("Segment") and key.endswith("_Name")
    ]
    if role != "pz" or len(segments) < 2:
        return image
    names = {segment: image.GetMetaData(segment + "Name") for segment in segments}
    chosen = [segment for segment, name in names.items() if guess_role(name) == "pz"]
    if not chosen:
        return image
    layers = sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1)
    mask = sum(
        layers[..., int(image.GetMetaData(segment + "Layer"))]
        == int(image.GetMetaData(segment + "LabelValue"))
        for segment in chosen
    )
    return Provenance.of(image).attach(on_grid(np.asarray(mask) > 0, image))
