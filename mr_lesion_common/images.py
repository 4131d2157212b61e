"""Reading images, and checking that they are what their role needs."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .errors import InputError
from .geometry import on_grid
from .io import nifti
from .io.dicom import Fits
from .io.itk import read_with_itk
from .io.limits import check_size
from .io.provenance import Provenance

READERS = {
    **dict.fromkeys((".seg.nrrd", ".nrrd", ".nhdr"), "NrrdImageIO"),
    **dict.fromkeys((".mha", ".mhd"), "MetaImageIO"),
}
MAX_LABELS = 32
SHIFTED_SHARE = 0.2
"""Interpolation leaves some values below 0, but never this many."""


def read_image(path: str | Path, role: str = "image", fits: Fits | None = None) -> sitk.Image:
    """A NIfTI, NRRD, MetaImage, DICOM or DICOM SEG file, or a DICOM folder.

    From a folder of several series, the one that `fits` is taken; `FOLDER#7` takes series number 7.
    """
    path = Path(path)
    suffix = image_suffix(path)
    if suffix is None or path.is_dir():
        from .io.dicom.seg import read_seg
        from .io.dicom.series import find_series

        return seg if (seg := read_seg(path)) is not None else find_series(path, role, fits).volume()
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        image = nifti.read_nifti(path) if suffix.startswith(".nii") else read_with_itk(path, READERS[suffix])
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy or export it again.") from error
    return Provenance(path.name).attach(image)


def image_suffix(path: Path) -> str | None:
    return next(
        (suffix for suffix in (".nii.gz", ".nii", *READERS) if path.name.lower().endswith(suffix)), None
    )


def as_intensity(image: sitk.Image, name: str) -> sitk.Image:
    """A float32 3D copy in which NaN and infinity are 0. A blank image or a mask is refused."""
    image = _as_volume(image, name)
    values = sitk.GetArrayViewFromImage(image).astype(np.float32)
    values[~np.isfinite(values)] = 0
    if values.min() == values.max():
        raise InputError(f"{name} is blank: every voxel is {values.flat[0]:g}. Choose another image.")
    if _levels(values[values != 0]) < 8:
        raise InputError(f"{name} looks like a mask, not a scan: it has only a few values. Choose the scan.")
    return on_grid(values, image)


def as_magnitude(image: sitk.Image) -> sitk.Image:
    """A float scan with no signal at 0 again, if it was z-scored or otherwise shifted below it."""
    values = sitk.GetArrayViewFromImage(image)
    some = values.ravel()[:: values.size // 200_000 * 2 + 1]
    levels, counts = np.unique(some, return_counts=True)
    # A background that was masked after the shift holds one exact value, which may lie amid the tissue's.
    blank = levels[counts.argmax()] if counts.max() > 0.1 * len(some) else np.nan
    # One that was masked before a z-score may be all that is negative.
    centred = blank < 0 and abs(some.mean()) < 0.1 * some.std()
    some = some[some != blank]
    if not len(some) or (np.mean(some < 0) < SHIFTED_SHARE and not centred):
        return image
    floor = np.percentile(some, 0.1)
    shifted = np.maximum(values - (blank if blank < floor else floor), 0)
    return on_grid(np.where(values == blank, 0, shifted).astype(np.float32), image)


def is_scan(image: sitk.Image) -> bool:
    """Whether it is one volume of many grey levels, as no mask is."""
    try:
        as_intensity(image, "The image")
    except InputError:
        return False
    return True


def as_mask(image: sitk.Image, name: str, *, may_be_empty: bool = False) -> sitk.Image:
    """A 0/1 copy of a mask stored as 0/1, 0/255, labels, segment layers or fractions (from one half).

    One that `may_be_empty`, such as a mask of lesions, may also number any count of them.
    """
    if image.HasMetaDataKey("Segment0_ID") and "vector" in image.GetPixelIDTypeAsString():
        image = on_grid(sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1).max(-1), image)
    image = _as_volume(image, name)
    values = sitk.GetArrayViewFromImage(image)
    mask = values >= 0.5 if values.dtype.kind == "f" else values > 0
    if not (may_be_empty or mask.any()):
        raise InputError(f"{name} is empty. Draw it, or choose another mask.")
    if not may_be_empty and _levels(np.rint(values[mask])) > MAX_LABELS and mask.mean() > 0.4:
        raise InputError(
            f"{name} looks like a scan, not a mask: it has many different values. Choose a mask."
        )
    return on_grid(mask, image)


def as_labels(image: sitk.Image) -> sitk.Image:
    """A mask with its labels numbered from 1. Fractions are one label; of segments that overlap, the smaller wins."""
    mask = as_mask(image, "The mask")
    values = sitk.GetArrayViewFromImage(image).reshape(*mask.GetSize()[::-1], -1)
    inside = sitk.GetArrayViewFromImage(mask) > 0
    layers = values[inside].T
    if (layers != np.rint(layers)).any():
        return mask
    parts = [layer == value for layer in layers for value in np.unique(layer[layer > 0])[:MAX_LABELS]]
    numbers, labels = np.ones(layers.shape[1], np.uint8), np.zeros(inside.shape, np.uint8)
    for number, part in enumerate(sorted(parts, key=np.count_nonzero, reverse=True)[:255], 1):
        numbers[part] = number
    labels[inside] = numbers
    return on_grid(labels, mask)


def empty_like(mask: sitk.Image) -> sitk.Image:
    """The 3D grid of a mask, however it is stored."""
    if mask.GetDimension() != 3:
        mask = _as_volume(mask, "The mask")
    grid = sitk.Image(mask.GetSize(), sitk.sitkUInt8)
    grid.CopyInformation(mask)
    return grid


def _levels(values: np.ndarray) -> int:
    return len(np.unique(values[:: len(values) // 20_000 + 1]))


def _as_volume(image: sitk.Image, name: str) -> sitk.Image:
    components = image.GetNumberOfComponentsPerPixel()
    if components > 1:
        raise InputError(f"{name} has {components} values a voxel. Give an image with one.")
    if "complex" in image.GetPixelIDTypeAsString():
        raise InputError(f"{name} holds complex numbers. Give the magnitude image.")
    check_size(image.GetNumberOfPixels(), name)
    if image.GetDimension() == 2:
        return sitk.JoinSeries(image)
    if image.GetDimension() > 3:
        frames = math.prod(image.GetSize()[3:])
        if frames > 1:
            raise InputError(f"{name} has {frames} frames. Give a single 3D volume.")
        return image[(slice(None),) * 3 + (0,) * (image.GetDimension() - 3)]
    return image
