"""Series with a fourth axis: dynamic frames with their times, or diffusion images with their b-values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import on_grid
from mr_lesion_common.images import image_suffix, read_image
from mr_lesion_common.io.limits import check_size
from mr_lesion_common.io.provenance import Provenance

if TYPE_CHECKING:
    from mr_lesion_common.io.dicom.frames import Frame
    from mr_lesion_common.io.dicom.series import Series

MIN_DYNAMIC_FRAMES = 8
DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Frames:
    """Float32 volumes (frames, k, j, i) on one grid, each with its seconds or its b-value."""

    values: np.ndarray
    axis: np.ndarray
    grid: sitk.Image
    source: Provenance = field(default_factory=Provenance)

    def __post_init__(self) -> None:
        if len(self.axis) != len(self.values) or not np.isfinite(self.axis).all():
            raise InputError(
                f"The series has {len(self.values)} frames but {len(self.axis)} times or b-values. Give one each."
            )

    def image(self, values: np.ndarray, name: str) -> sitk.Image:
        """A map computed from these frames, still known to be of their study."""
        source = Provenance(
            f"{name} from {self.source.name}", self.source.date, self.source.patient, self.source.study
        )
        return source.attach(on_grid(values.astype(np.float32), self.grid))


def from_volumes(
    volumes: Sequence[sitk.Image], axis: Sequence[float] | np.ndarray, source: Provenance
) -> Frames:
    first = volumes[0]
    check_size(first.GetNumberOfPixels() * len(volumes), "The series")
    if not all(first.IsSameImageGeometryAs(volume, 0.01, 1e-3) for volume in volumes):
        raise InputError("The frames of the series lie on different grids. Give frames of one acquisition.")
    values = np.stack([sitk.GetArrayViewFromImage(volume) for volume in volumes], dtype=np.float32)
    for frame in values:
        frame[~np.isfinite(frame)] = 0
    return Frames(values, np.array(axis, float), first, source)


def read_dynamic(
    path: Path, *, frame_seconds: float | None = None, times: Sequence[float] | None = None
) -> Frames:
    """A 4D file, or DICOM with one series a frame or one for all. The options override its own timing."""
    if image_suffix(path):
        image = read_image(path)
        volumes, source = split(image), Provenance.of(image)
        step = image.GetSpacing()[3] if image.GetDimension() == 4 else 1
        # A step of exactly 1 is what writers put when they know none.
        own = np.arange(len(volumes)) * step if 1 < step <= 120 else np.zeros(len(volumes))
    else:
        series = _dynamic_series(path)
        trigger = len({frame.seconds for frame in series.frames}) < MIN_DYNAMIC_FRAMES
        start = series.frames[0].seconds or 0

        def seconds(frame: "Frame") -> float:
            if trigger:
                return float(frame.header.get("TriggerTime") or 0) / 1000
            return ((frame.seconds or 0) - start + DAY_SECONDS / 2) % DAY_SECONDS  # Midnight may pass.

        volumes, own = _unstack(series, seconds)
        source = series.provenance
    if frame_seconds is not None:
        own = np.arange(len(volumes)) * frame_seconds
    frames = from_volumes(volumes, own - own[0] if times is None else times, source)
    if not (np.diff(frames.axis) > 0).all():
        raise InputError(f"The frames of {path} have no rising times. Give --frame-seconds or --times.")
    return frames


def read_diffusion(path: Path, b_values: Sequence[float] | None = None) -> Frames:
    """Multi-b DICOM, or a 4D file with `b_values` or a .bval file beside it."""
    if suffix := image_suffix(path):
        image, listed = read_image(path), path.with_name(path.name[: -len(suffix)] + ".bval")
        if b_values is None and not listed.is_file():
            raise InputError(
                f"The b-values of {path} are unknown. Give --b-values, or put {listed.name} beside it."
            )
        values = _read_b_values(listed) if b_values is None else b_values
        return from_volumes(split(image), values, Provenance.of(image))
    from mr_lesion_common.io.dicom.series import list_series

    if (series := diffusion_series(list_series(path))) is None:
        raise InputError(
            f"{path} holds no diffusion images with two b-values or more. Give the original diffusion series."
        )
    return diffusion_frames(series)


def diffusion_series(found: Sequence["Series"]) -> "Series | None":
    """The multi-b series; or else the series of one b-value each that lie on one grid, as one."""
    from mr_lesion_common.io.dicom.series import Series, choose_series

    if series := choose_series(
        [one for one in found if len(one.b_values) > 1], "multi-b DWI (--dwi F)", None
    ):
        return series
    groups: dict[object, list[Frame]] = {}
    for one in found:
        first = one.frames[0]
        weighted = one.b_values or first.b_value == 0 or "DIFFUSION" in first.image_type
        if weighted and not first.kind and not re.search("adc|calc", one.description, re.IGNORECASE):
            places = frozenset(tuple(frame.position.round(1)) for frame in one.frames)
            groups.setdefault((first.header.Rows, first.header.get("EchoTime"), places), []).extend(
                one.frames
            )
    joined = [Series(frames, found[0].folder) for frames in groups.values()]
    return choose_series([one for one in joined if len(one.b_values) > 1], "multi-b DWI (--dwi F)", None)


def diffusion_frames(series: "Series") -> Frames:
    return from_volumes(
        *_unstack(series, lambda frame: frame.b_value or 0), replace(series.provenance, header_says="")
    )


def split(image: sitk.Image) -> list[sitk.Image]:
    """The volumes of a 4D image, or of one with several values a voxel."""
    if image.GetDimension() == 4:
        return [image[:, :, :, index] for index in range(image.GetSize()[3])]
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() == 1:
        raise InputError(
            "The series is a single volume. Give all its frames, as a 4D file or a DICOM folder."
        )
    return [on_grid(values, image) for values in np.moveaxis(sitk.GetArrayViewFromImage(image), -1, 0)]


def _read_b_values(path: Path) -> list[float]:
    try:
        return [float(word) for word in re.findall(r"[^\s,;]+", path.read_text("utf-8-sig"))]
    except ValueError as error:
        raise InputError(f"{path} is not a list of numbers. Correct it, or give --b-values.") from error


def _dynamic_series(path: Path) -> "Series":
    """The images, of whatever series, that repeat one stack of slices many times."""
    from mr_lesion_common.io.dicom.series import Series, choose_series, list_series

    groups: dict[object, list[Frame]] = {}
    for series in list_series(path):
        first = series.frames[0]
        if not (series.b_values or first.kind or "DERIVED" in first.image_type) or series.folder.is_file():
            shape = (
                first.header.Rows,
                first.header.Columns,
                first.header.get("RepetitionTime"),
                first.header.get("FlipAngle"),
            )
            groups.setdefault((*shape, *first.axes.round(2)), []).extend(series.frames)
    repeated = [
        Series(frames, path)
        for frames in groups.values()
        if len(frames) >= MIN_DYNAMIC_FRAMES * len({tuple(frame.position.round(1)) for frame in frames})
    ]
    if (found := choose_series(repeated, "dynamic series", None)) is None:
        raise InputError(
            f"{path} holds no original series of {MIN_DYNAMIC_FRAMES} frames or more. Give the dynamic one."
        )
    return found


def _unstack(series: "Series", key: Callable[["Frame"], float]) -> tuple[list[sitk.Image], np.ndarray]:
    """The volumes in order of `key`, and each one's median key."""
    from mr_lesion_common.io.dicom.frames import FrameDecoder, by_position, stack

    header = series.frames[0].header
    check_size(len(series.frames) * header.Rows * header.Columns, series.name)
    columns = [
        sorted(frames, key=lambda frame: (key(frame), int(frame.header.get("InstanceNumber") or 0)))
        for frames in by_position(series.frames, series.name)
    ]
    if len(set(map(len, columns))) > 1:
        raise InputError(f"Some frames of {series.name} lack a slice. Export the whole series again.")
    pixels, rows = FrameDecoder(), list(zip(*columns, strict=True))
    return [stack(row, series.name, pixels) for row in rows], np.array(
        [np.median(list(map(key, row))) for row in rows]
    )
