"""DICOM images as frames, alike for classic and enhanced files, and frames stacked into a volume."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import ImplicitVRLittleEndian
from pydicom.valuerep import DT, TM

from ...errors import InputError
from ..itk import read_with_itk
from ..limits import check_size

SAME_MM = 0.01
KINDS = {
    "eADC": {"EADC", "EADC_UNSPECIFIED", "EXP", "ATTNTD"},
    "ADC": {"ADC", "ADC_UNSPECIFIED", "ADC_MAP"},
    "FA": {"FA", "FA_UNSPECIFIED", "DIFFUSION_ANISO"},
    "phase": {"P", "PHASE", "PHASE MAP"},
}


@contextmanager
def quietly() -> Iterator[None]:
    """DICOM libraries warn about header values by quoting them, patients' names included."""
    with warnings.catch_warnings(action="ignore"), pydicom.config.disable_value_validation():
        yield


@dataclass(frozen=True, eq=False)
class Frame:
    header: pydicom.Dataset
    path: Path
    index: int
    whole: bool = True

    def get(self, keyword: str, group: str) -> Any:
        """An attribute, from the functional `group` of an enhanced file or else from the header."""
        own = self.header.get("PerFrameFunctionalGroupsSequence", [])[self.index : self.index + 1]
        for holder in (*own, *self.header.get("SharedFunctionalGroupsSequence", [])):
            if holder.get(group) and keyword in holder[group][0]:
                return holder[group][0].get(keyword)
        return self.header.get(keyword)

    @cached_property
    def position(self) -> np.ndarray:
        return np.array(self.get("ImagePositionPatient", "PlanePositionSequence") or [], float)

    @cached_property
    def axes(self) -> np.ndarray:
        return np.array(self.get("ImageOrientationPatient", "PlaneOrientationSequence") or [], float)

    @cached_property
    def image_type(self) -> list[str]:
        words = self.get("FrameType", "MRImageFrameTypeSequence") or self.header.get("ImageType") or []
        return [str(word).upper() for word in ([words] if isinstance(words, str) else words)]

    @cached_property
    def kind(self) -> str:
        """'' for measured signal; else the map or component that it is, which some scanners file in the same series."""
        words = {*self.image_type, str(self.get("ComplexImageComponent", "MRImageFrameTypeSequence"))}
        return next((kind for kind, signs in KINDS.items() if words & signs), "")

    @property
    def rescale(self) -> tuple[float, float]:
        group = "PixelValueTransformationSequence"
        return float(self.get("RescaleSlope", group) or 1), float(self.get("RescaleIntercept", group) or 0)

    @property
    def b_value(self) -> float | None:
        """In s/mm², from the standard attribute, the sequence's name, or the vendor's own."""
        if (value := self.get("DiffusionBValue", "MRDiffusionSequence")) is not None:
            return float(value)
        if match := re.search(r"ep_b(\d+)(?![\d_])", str(self.header.get("SequenceName"))):
            return float(match[1])
        for tag in (0x0019100C, 0x00431039, 0x20011003, 0x00651009):
            if tag in self.header and (match := re.search(r"\d+", _private_text(self.header[tag]))):
                return float(match[0]) % 1e6  # GE may add a thousand million.
        return None

    @property
    def seconds(self) -> float | None:
        """The time of day at which it was acquired."""
        stamp = self.get("FrameAcquisitionDateTime", "FrameContentSequence")
        try:
            time = DT(stamp) if stamp else TM(str(self.header.get("AcquisitionTime") or "").replace(":", ""))
        except ValueError:  # Anonymisers leave odd ones.
            return None
        return (
            None
            if time is None
            else time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6
        )


def read_header(path: Path) -> tuple[pydicom.Dataset | None, int]:
    """A file's DICOM header, with or without preamble, and the bytes that follow it."""
    with path.open("rb") as file:
        start = file.read(132)
        if start[128:] != b"DICM" and not (start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00"):
            return None, 0
        file.seek(0)
        try:
            return pydicom.dcmread(
                file, stop_before_pixels=True, force=True
            ), path.stat().st_size - file.tell()
        except Exception as error:  # A cut can fall anywhere in the parser.
            raise _damaged(path) from error


def read_dicom_frames(path: Path) -> Iterator[Frame]:
    """The frames of one file; none if it is not a DICOM image."""
    header, left = (None, 0) if path.name.upper() == "DICOMDIR" else read_header(path)
    if header is None:
        return
    is_image = "MR Image" in getattr(
        header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID"), "name", ""
    )
    syntax = header.file_meta.get("TransferSyntaxUID") or ImplicitVRLittleEndian
    if "Rows" not in header or not (
        left or is_image or syntax.is_deflated
    ):  # Philips adds files with no pixels.
        if is_image:
            raise _damaged(path)
        return
    count = int(header.get("NumberOfFrames") or 1)
    voxels = header.Rows * header.get("Columns", 1) * count
    check_size(voxels, str(path))
    whole = (
        syntax.is_compressed or syntax.is_deflated or left >= voxels * header.get("BitsAllocated", 16) // 8
    )
    yield from (Frame(header, path, index, whole) for index in range(count))


def depths(frames: Sequence[Frame], name: str) -> np.ndarray:
    """The position of each frame along their common normal, in mm."""
    if {"MOSAIC", "VFRAME"} & set(frames[0].image_type):
        raise InputError(
            f"{name} is a mosaic, with many slices in each image. Convert it to NIfTI, as dcm2niix does."
        )
    if any(frame.position.size != 3 or frame.axes.size != 6 for frame in frames):
        raise InputError(
            f"{name} has slices with no position. Give the original series, not screen captures."
        )
    axes = np.array([frame.axes for frame in frames])
    sizes = {(frame.header.Rows, frame.header.Columns) for frame in frames}
    if np.ptp(axes, axis=0).max() > 1e-3 or len(sizes) > 1:
        raise InputError(
            f"{name} has slices of different planes or sizes. Give one stack, without localizers."
        )
    return np.array([frame.position for frame in frames]) @ np.cross(axes[0, :3], axes[0, 3:])


def by_position(frames: Sequence[Frame], name: str) -> list[list[Frame]]:
    """The frames at each slice position, in order along the normal."""
    along = depths(frames, name)
    order = np.argsort(along, kind="stable")
    runs = np.split(order, 1 + np.flatnonzero(np.diff(along[order]) > SAME_MM))
    return [[frames[index] for index in run] for run in runs]


class FrameDecoder:
    """Decodes frames to their rescaled values, each file once."""

    def __init__(self) -> None:
        self._path, self._values = Path(), np.empty(0)

    def __call__(self, frame: Frame) -> np.ndarray:
        if not frame.whole:
            raise _damaged(frame.path)
        if frame.header.get("SamplesPerPixel", 1) != 1:
            raise InputError(f"{frame.path} is a colour picture. Give the original series.")
        if frame.path != self._path:
            try:
                image = read_with_itk(frame.path, "GDCMImageIO", sitk.sitkFloat32)
            except EOFError as error:
                raise _damaged(frame.path) from error
            self._path, self._values = frame.path, sitk.GetArrayFromImage(image)
        # ITK rescales every frame of a file as its first.
        (slope, intercept), (used, added) = frame.rescale, Frame(frame.header, frame.path, 0).rescale
        return (self._values[frame.index, ...] - added) * (slope / used) + intercept


def stack(frames: Sequence[Frame], name: str, pixels: FrameDecoder) -> sitk.Image:
    """The float32 volume of frames that are in order along their normal, one a position."""
    first, gaps = frames[0], np.diff(depths(frames, name))
    check_size(first.header.Rows * first.header.Columns * len(frames), name)
    normal = np.cross(first.axes[:3], first.axes[3:])
    if len(gaps) and gaps.max() > 1.1 * gaps.min():
        raise InputError(
            f"{name} has a gap of {gaps.max():.1f} mm among slices {gaps.min():.1f} mm apart: "
            "a slice is missing, or the spacing is irregular. Export the whole series again."
        )
    if np.linalg.norm(np.cross(frames[-1].position - first.position, normal)) > 0.5:
        raise InputError(f"{name} has slices that shift sideways. Resample it to a rectangular grid.")
    spacing = first.get("PixelSpacing", "PixelMeasuresSequence")
    if not spacing:
        raise InputError(f"{name} has no pixel spacing. Give the original series.")
    step = gaps.mean() if len(gaps) else first.get("SliceThickness", "PixelMeasuresSequence") or 1
    image = sitk.GetImageFromArray(np.stack([pixels(frame) for frame in frames]))
    image.SetSpacing([float(spacing[1]), float(spacing[0]), float(step)])
    image.SetOrigin(first.position.tolist())
    image.SetDirection(np.column_stack([first.axes[:3], first.axes[3:], normal]).ravel().tolist())
    return image


def _damaged(path: Path) -> InputError:
    return InputError(f"The DICOM file {path} is damaged or cut short. Copy or export the series again.")


def _private_text(element: pydicom.DataElement) -> str:
    """Without its vendor's dictionary, a number comes as bytes: Philips' and UIH's binary, the others' as text."""
    binary = {0x20011003: "<f4", 0x00651009: "<f8"}.get(element.tag)
    if binary and isinstance(element.value, bytes) and len(element.value) == np.dtype(binary).itemsize:
        return f"{np.frombuffer(element.value, binary)[0]:.0f}"
    return str(element.value)
