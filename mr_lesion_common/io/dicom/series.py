"""The series in a DICOM folder, and the choice of one for a role."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...geometry import plane_of
from ..provenance import Provenance, check_same_study
from . import Fits
from .frames import Frame, FrameDecoder, by_position, quietly, read_dicom_frames, stack


@dataclass(frozen=True)
class Series:
    frames: list[Frame]
    folder: Path

    @property
    def number(self) -> str:
        return str(self.frames[0].header.get("SeriesNumber") or "")

    @property
    def provenance(self) -> Provenance:
        header = self.frames[0].header
        date = str(header.get("SeriesDate") or header.get("StudyDate") or "")
        return Provenance(
            f"series {self.number} '{header.get('SeriesDescription', '')}'",
            re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", date),
            str(header.get("PatientID") or header.get("PatientName") or ""),
            str(header.get("StudyInstanceUID", "")),
            header_says=self.header_says,
        )

    @property
    def b_values(self) -> set[float]:
        """Empty unless it is diffusion-weighted: GE and Philips write 0 on every image, and Canon none at b = 0."""
        values = {frame.b_value or 0 for frame in self.frames}
        return values if any(values) and not self.frames[0].kind else set()

    @property
    def header_says(self) -> str:
        """'ADC', 'eADC', 'FA', 'phase', 'multi-b', 'b50' and the like, 'FLAIR', 'T1'; or '' if it does not say."""
        frame, values = self.frames[0], self.b_values
        inversion = float(frame.header.get("InversionTime") or 0)
        echo = float(frame.header.get("EchoTime") or frame.get("EffectiveEchoTime", "MREchoSequence") or 100)
        if values:
            return "multi-b" if len(values) > 1 else f"b{max(values):.0f}"
        return frame.kind or (
            "" if not inversion else "T1" if echo < 40 else "FLAIR" if inversion > 1500 else ""
        )

    @property
    def name(self) -> str:
        return f"{self.folder} ({self.provenance.name})"

    @property
    def description(self) -> str:
        """What a role is told from: the series' own words and plane, then in brackets what its header says."""
        frame = self.frames[0]
        words = [frame.header.get("SeriesDescription") or frame.header.get("ProtocolName", "")]
        words += ["SECONDARY"] * ("SECONDARY" in frame.image_type)
        if frame.axes.size == 6:
            words.append(plane_of(np.cross(frame.axes[:3], frame.axes[3:])))
        return " ".join(map(str, words)) + f" [{self.header_says}]" * bool(self.header_says)

    def volume(self) -> sitk.Image:
        """The series as one 3D image. A slice that was exported twice counts once."""
        pixels, frames = FrameDecoder(), []
        for first, *others in by_position(self.frames, self.name):
            if not all(np.array_equal(pixels(first), pixels(other)) for other in others):
                raise InputError(
                    f"{self.name} has several different images at one position, as multi-b and dynamic "
                    "series do. Give a 3D series, or make maps from it with the 'dwi' or 'dce' command."
                )
            frames.append(first)
        files = [(str(frame.path.resolve()), frame.index) for frame in frames]
        return replace(self.provenance, frames=files).attach(stack(frames, self.name, pixels))


@quietly()
def list_series(path: Path) -> list[Series]:
    """The series of one study in a DICOM file or below a folder; only number 7 for `FOLDER#7`."""
    number = None
    if not path.exists() and (match := re.fullmatch(r"(.*)#(\d+)", str(path))):
        path, number = Path(match[1]), match[2]
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    groups: dict[tuple[str, str], dict[tuple[str, int], Frame]] = {}
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        for frame in read_dicom_frames(file) if file.is_file() else ():
            if frame.header.get("Modality") != "SEG":
                group = groups.setdefault((frame.header.get("SeriesInstanceUID", ""), frame.kind), {})
                group[frame.header.get("SOPInstanceUID", str(file)), frame.index] = frame
    found = [Series(list(frames.values()), path) for frames in groups.values()]
    found = [series for series in found if number in (None, series.number)]
    if not found:
        wanted = f"DICOM series number {number}" if number else "image that can be read"
        raise InputError(f"{path} holds no {wanted}. Give a NIfTI, NRRD or MHA file, or a DICOM folder.")
    check_same_study({series.name: series.provenance for series in found})
    if path.is_file() and len(found[0].frames) == 1:
        raise InputError(f"{path} is a single DICOM slice. Give the folder of its series.")
    return found


@quietly()
def series_of_files(files: Sequence[Path]) -> Series:
    return Series([frame for file in files for frame in read_dicom_frames(file)], files[0].parent)


def choose_series(found: Sequence[Series], role: str, fits: Fits | None) -> Series | None:
    """The one series that fits, if any. Two that fit give a question, never a guess."""
    fitting = [series for series in found if fits is None or fits(series.description)]
    if len(fitting) > 1:
        raise InputError(f"Which series is the {role}: {_offer(fitting)}")
    return fitting[0] if fitting else None


def find_series(path: Path, role: str, fits: Fits | None) -> Series:
    found = list_series(path)
    series = found[0] if len(found) == 1 else choose_series(found, role, fits)
    if series is None:
        raise InputError(f"No series in {path} is named like the {role}. Is it {_offer(found)}")
    return series


def _offer(found: Sequence[Series]) -> str:
    names = " or ".join(series.provenance.name for series in found[:12]) + " or another" * (len(found) > 12)
    return f"{names}? Give its own folder, or its number as in '{found[0].folder}#{found[0].number}'."
