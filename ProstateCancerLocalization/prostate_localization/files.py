"""The prostate job from files to an output folder."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import on_grid
from mr_lesion_common.images import read_image
from mr_lesion_common.io.cohort import Case
from mr_lesion_common.io.nifti import write_nifti
from mr_lesion_common.io.output import atomic_folder, check_new_folder
from mr_lesion_common.io.provenance import Provenance
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.report import write_result
from mr_lesion_common.result import versions

from .channels import guess_role, in_order, label, named_like
from .classifier.model import load_model
from .maps.dwi import diffusion_maps
from .maps.frames import diffusion_frames, read_diffusion
from .pipeline import predict
from .result import ProstateResult
from .settings import Settings

SHIPPED_CHANNELS = ("t2", "adc", "hbv", "ktrans")


def predict_files(
    channels: Mapping[str, Path],
    pz: Path,
    output: Path,
    settings: Settings,
    *,
    gland: Path | None = None,
    study: Path | None = None,
    dwi: Path | None = None,
    progress: Progress = silent,
) -> ProstateResult:
    """Channels that are not given come from the multi-b `dwi`, or else are picked from the DICOM `study`."""
    check_new_folder(output)
    progress(Step("Reading"))
    wanted = _wanted(settings)
    masks = {role: read_mask(path, role) for role, path in (("pz", pz), ("gland", gland)) if path}
    images = {name: _read_channel(path, name) for name, path in channels.items()}
    if dwi:
        images = {
            name: image for name, image in diffusion_maps(read_diffusion(dwi)).items() if name in wanted
        } | images
    if study:
        images |= pick_channels(study, [name for name in wanted if name not in images])
    images = {name: images[name] for name in in_order(images)}
    result = predict(images, masks["pz"], settings, gland=masks.get("gland"), progress=progress)
    write_result(result, output, {"pz": masks["pz"], **images}, progress=progress)
    return result


def predict_case(case: Case, output: Path, settings: Settings) -> None:
    """One case of a batch: the images that the model can use, and a 'study' folder for the rest."""
    files = case.files
    if "pz" not in files:
        case.read("pz")
    channels = {name: files[name] for name in _wanted(settings) if name in files}
    predict_files(channels, files["pz"], output, settings, gland=files.get("gland"), study=files.get("study"))


def pick_channels(study: Path, names: Sequence[str]) -> dict[str, sitk.Image]:
    """The series of a DICOM study that are named like these channels. Multi-b DWI stands in for missing maps."""
    from mr_lesion_common.io.dicom.series import choose_series, list_series

    found = list_series(study)
    picked = {}
    for name in names:
        if series := choose_series(found, f"{label(name)} image (--channel {name}=F)", named_like(name)):
            picked[name] = series.volume()
    missing = {"adc", "hbv"} & set(names) - set(picked)
    if missing and (series := choose_series(found, "multi-b DWI (--dwi F)", named_like("dwi"))):
        picked |= {
            name: image for name, image in diffusion_maps(diffusion_frames(series)).items() if name in missing
        }
    return picked


def read_mask(path: Path, role: str) -> sitk.Image:
    """Every label of a mask counts; but of several named segments, the PZ is the one that is named so."""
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
        raise InputError(f"Which segment of {path} is the PZ: {' or '.join(names.values())}? Name it 'PZ'.")
    layers = sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1)
    mask = sum(
        layers[..., int(image.GetMetaData(segment + "Layer"))]
        == int(image.GetMetaData(segment + "LabelValue"))
        for segment in chosen
    )
    return Provenance.of(image).attach(on_grid(np.greater(mask, 0), image))


def write_maps(maps: Mapping[str, sitk.Image], output: Path, record: Mapping[str, object]) -> None:
    with atomic_folder(output) as scratch:
        for name, image in maps.items():
            write_nifti(image, scratch / f"{name}.nii.gz")
        (scratch / "run.json").write_text(json.dumps({"versions": versions(), **record}, indent=1) + "\n")


def _wanted(settings: Settings) -> Sequence[str]:
    return load_model(settings.model).channels if settings.model else SHIPPED_CHANNELS


def _read_channel(path: Path, name: str) -> sitk.Image:
    return read_image(path, f"{label(name)} image", named_like(name))
