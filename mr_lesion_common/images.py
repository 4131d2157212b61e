"""Reading images, and checking that they are what their role needs."""

import gzip
import math
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .errors import InputError
from .geometry import on_grid

SUFFIXES = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".nhdr", ".mha", ".mhd")
MAX_VOXELS = 2**28
PATIENT_TAG = "0010|0020"
STUDY_TAG = "0020|000d"

_READERS = {
    "nii": "NiftiImageIO",
    "nrr": "NrrdImageIO",
    "nhd": "NrrdImageIO",
    "mha": "MetaImageIO",
    "mhd": "MetaImageIO",
}


def read_image(path: str | Path) -> sitk.Image:
    """A NIfTI, NRRD or MetaImage file, or a folder that holds one DICOM series."""
    path = Path(path)
    if path.is_dir():
        from .dicom import read_series

        return read_series(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    suffix = image_suffix(path)
    if suffix is None:
        raise InputError(
            f"{path} is not NIfTI, NRRD or MHA. Convert it or, for DICOM, give the series' folder."
        )
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(_READERS[suffix.removeprefix(".seg")[1:4]])
    try:
        reader.ReadImageInformation()
        check_size(math.prod(reader.GetSize()) * reader.GetNumberOfComponents(), str(path))
        if suffix.startswith(".nii"):
            _check_nifti_is_whole(path, reader)
        return reader.Execute()
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        cause = str(error).strip().splitlines()[-1]
        raise InputError(f"{path} is damaged or cut short ({cause}). Copy or export it again.") from error


def _check_nifti_is_whole(path: Path, reader: sitk.ImageFileReader) -> None:
    """ITK fills the missing end of a NIfTI file with zeros and says nothing."""
    voxel_bytes = math.prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) // 8
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        file.seek(int(float(reader.GetMetaData("vox_offset"))) + voxel_bytes - 1)
        if not file.read(1):
            raise EOFError("it ends before its last voxel")


def image_suffix(path: Path) -> str | None:
    return next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), None)


def check_size(voxels: int, name: str) -> None:
    if voxels > MAX_VOXELS:
        raise InputError(
            f"{name} has {voxels:,} voxels, over the limit of {MAX_VOXELS:,}. Crop or downsample it."
        )


def as_intensity(image: sitk.Image, name: str) -> sitk.Image:
    """A float32 3D copy in which NaN and infinity are 0. A constant image is refused."""
    image = _as_volume(image, name)
    values = np.nan_to_num(
        sitk.GetArrayViewFromImage(image).astype(np.float32), copy=False, posinf=0, neginf=0
    )
    if values.min() == values.max():
        raise InputError(f"{name} is blank: every voxel is {values.flat[0]:g}. Choose another image.")
    return on_grid(values, image)


def as_mask(image: sitk.Image, name: str, *, may_be_empty: bool = False) -> sitk.Image:
    """A 0/1 copy of a mask stored as 0/1, 0/255, labels or fractions (which count from one half)."""
    image = _as_volume(image, name)
    values = sitk.GetArrayViewFromImage(image)
    mask = values >= 0.5
    if not (may_be_empty or mask.any()):
        raise InputError(f"{name} is empty. Draw it, or choose another mask.")
    if len(np.unique(np.rint(values[mask][::7]))) > 64 and not may_be_empty:
        raise InputError(
            f"{name} looks like a scan, not a mask: it has many different values. Choose a mask."
        )
    return on_grid(mask, image)


def _as_volume(image: sitk.Image, name: str) -> sitk.Image:
    components = image.GetNumberOfComponentsPerPixel()
    if components > 1:
        raise InputError(f"{name} has {components} values a voxel. Give an image with one.")
    check_size(image.GetNumberOfPixels(), name)
    if image.GetDimension() == 2:
        return sitk.JoinSeries(image)
    if image.GetDimension() > 3:
        frames = math.prod(image.GetSize()[3:])
        if frames > 1:
            raise InputError(f"{name} has {frames} frames. Give a single 3D volume.")
        return image[(slice(None),) * 3 + (0,) * (image.GetDimension() - 3)]
    return image


def check_same_study(images: Mapping[str, sitk.Image]) -> None:
    """Refuse images whose DICOM origins, where known, are different patients or studies."""
    for tag, kind in ((PATIENT_TAG, "patients"), (STUDY_TAG, "studies")):
        known = {
            name: image.GetMetaData(tag).strip()
            for name, image in images.items()
            if image.HasMetaDataKey(tag)
        }
        names = list({value: name for name, value in known.items() if value}.values())
        if len(names) > 1:
            raise InputError(
                f"{names[0]} and {names[1]} come from different {kind}. Choose images of one study."
            )
