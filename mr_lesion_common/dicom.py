"""DICOM folders as volumes, with the checks on slice positions that ITK leaves out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.misc import is_dicom

from .errors import InputError
from .images import PATIENT_TAG, STUDY_TAG, check_size


def read_series(folder: Path) -> sitk.Image:
    """The one 3D series in or below `folder`."""
    headers = read_headers(folder)
    series = {header.get("SeriesInstanceUID") for header in headers}
    if len(series) > 1:
        raise InputError(f"{folder} holds {len(series)} DICOM series. Give the folder of just one.")
    return read_stack(headers, str(folder))


def read_headers(folder: Path) -> list[pydicom.FileDataset]:
    """The header of each distinct DICOM image in or below `folder`; other files are passed over."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and is_dicom(path))
    try:
        headers = [pydicom.dcmread(path, stop_before_pixels=True) for path in files]
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"{folder} holds a damaged DICOM file. Copy or export the series again.") from error
    images = {header.get("SOPInstanceUID"): header for header in headers if "Rows" in header}
    if not images:
        raise InputError(f"{folder} holds no DICOM images. Give a series' folder or an image file.")
    return list(images.values())


def read_stack(headers: Sequence[pydicom.FileDataset], name: str) -> sitk.Image:
    """The volume that these slices form, tagged with its patient and study."""
    first = headers[0]
    check_size(first.Rows * first.Columns * len(headers) * int(first.get("NumberOfFrames") or 1), name)
    files = [str(header.filename) for header in (_in_order(headers, name) if len(headers) > 1 else headers)]
    try:
        image = sitk.ReadImage(files if len(files) > 1 else files[0], sitk.sitkFloat32, "GDCMImageIO")
    except RuntimeError as error:
        raise InputError(f"The pixels of {name} cannot be read. Copy or export the series again.") from error
    image.SetMetaData(PATIENT_TAG, str(first.get("PatientID", "")))
    image.SetMetaData(STUDY_TAG, str(first.get("StudyInstanceUID", "")))
    return image


def slice_depths(headers: Sequence[pydicom.FileDataset], name: str) -> np.ndarray:
    """The position of each slice along their common normal, in mm."""
    if not all(
        header.get("ImagePositionPatient") and header.get("ImageOrientationPatient") for header in headers
    ):
        raise InputError(
            f"{name} has slices with no position. Give the original series, not screen captures."
        )
    axes = np.array([header.ImageOrientationPatient for header in headers], float)
    if np.ptp(axes, axis=0).max() > 1e-3:
        raise InputError(f"{name} has slices that are not parallel. Give one stack, without localizers.")
    positions = np.array([header.ImagePositionPatient for header in headers], float)
    return positions @ np.cross(axes[0, :3], axes[0, 3:])


def _in_order(headers: Sequence[pydicom.FileDataset], name: str) -> list[pydicom.FileDataset]:
    depths = slice_depths(headers, name)
    order = np.argsort(depths)
    gaps = np.diff(depths[order])
    if gaps.min() < 0.01:
        raise InputError(
            f"{name} has several images at one position, as multi-b and dynamic series do. Give a 3D series."
        )
    if gaps.max() > 1.1 * gaps.min():
        raise InputError(
            f"{name} has a gap of {gaps.max():.1f} mm among slices {gaps.min():.1f} mm apart: "
            "a slice is missing. Export the whole series again."
        )
    return [headers[index] for index in order]
