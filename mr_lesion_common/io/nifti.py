"""NIfTI-1 and -2 files, with numpy.

ITK's reader takes the voxels of an x.nii for those of the x.nii.gz beside it, pads a file that is cut short, and knows
neither NIfTI-2 nor every path; Slicer does not bundle nibabel, to which the tests hold this.
"""

import gzip
import math
from pathlib import Path
from typing import IO, Any

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ..errors import InputError
from ..geometry import LPS_TO_RAS, affine
from .limits import check_size

PLACEMENT_TAG = "nifti_placement"
MAX_SHEAR = 0.01
TYPES = {
    2: "u1",
    4: "i2",
    8: "i4",
    16: "f4",
    64: "f8",
    256: "i1",
    512: "u2",
    768: "u4",
    1024: "i8",
    1280: "u8",
}
MILLIMETRES, SECONDS = {1: 1e3, 3: 1e-3}, {16: 1e-3, 24: 1e-6}

# Each field's type and offset in a header of version 1, and of version 2.
_FIELDS = {
    "size": (("i4", 0), ("i4", 0)),
    "magic": (("S4", 344), ("S4", 4)),
    "dim": (("(8,)i2", 40), ("(8,)i8", 16)),
    "datatype": (("i2", 70), ("i2", 12)),
    "bitpix": (("i2", 72), ("i2", 14)),
    "pixdim": (("(8,)f4", 76), ("(8,)f8", 104)),
    "start": (("f4", 108), ("i8", 168)),
    "scaling": (("(2,)f4", 112), ("(2,)f8", 176)),
    "units": (("u1", 123), ("i4", 500)),
    "codes": (("(2,)i2", 252), ("(2,)i4", 344)),
    "quaternion": (("(3,)f4", 256), ("(3,)f8", 352)),
    "offset": (("(3,)f4", 268), ("(3,)f8", 376)),
    "sform": (("(3,4)f4", 280), ("(3,4)f8", 400)),
}
_HEADERS = {
    size: np.dtype(
        {
            "names": list(_FIELDS),
            "formats": [field[index][0] for field in _FIELDS.values()],
            "offsets": [field[index][1] for field in _FIELDS.values()],
            "itemsize": size,
        }
    )
    for index, size in enumerate((348, 540))
}
_PLACEMENT = ["pixdim", "units", "codes", "quaternion", "offset", "sform"]


def read_nifti(path: Path) -> sitk.Image:
    """Placed by the sform, or else by the qform, in mm and seconds. A damaged file raises EOFError or OSError."""
    with path.open("rb") as raw:
        file: IO[bytes] | gzip.GzipFile = (
            gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        )
        header = _parse_header(file.read(540))
        shape = header["dim"][1 : header["dim"][0] + 1].tolist()
        if not 2 <= len(shape) <= 7 or min(shape) < 1:
            raise EOFError("its header gives no size")
        check_size(math.prod(shape), str(path))
        if header["datatype"] not in TYPES:
            raise InputError(f"{path} holds colours or complex numbers. Give the grey-level magnitude image.")
        kind = np.dtype(TYPES[header["datatype"]]).newbyteorder(header.dtype["size"].byteorder)
        file.seek(max(int(header["start"]), header.itemsize + 4))
        content = file.read(math.prod(shape) * kind.itemsize + 1)  # Reading past the end checks gzip's CRC.
    if len(content) < math.prod(shape) * kind.itemsize:
        raise EOFError("it ends before its last voxel")
    frames = math.prod(shape[3:])
    values = np.frombuffer(content, kind, math.prod(shape)).astype(kind.newbyteorder("="), copy=False)
    slope, intercept = np.nan_to_num(header["scaling"]).tolist()
    if slope and (slope, intercept) != (1, 0):
        values = values * np.float32(slope) + np.float32(intercept)
    image = sitk.GetImageFromArray(
        values.reshape([frames] * (frames > 1) + [*shape, 1][2::-1]), isVector=False
    )
    sform, qform = _forms(header)
    _place(
        image,
        LPS_TO_RAS @ (sform if header["codes"][1] > 0 else qform),
        header["pixdim"][4] * SECONDS.get(header["units"] & 56, 1),
        path,
    )
    placement = np.zeros((), _HEADERS[348])
    for field in _PLACEMENT:
        placement[field] = header[field]
    image.SetMetaData(PLACEMENT_TAG, placement.tobytes().hex())
    return image


def disagreement(image: sitk.Image) -> np.ndarray:
    """The 4 x 4 move from an image's sform to its qform: the identity unless it has two that differ."""
    if not image.HasMetaDataKey(PLACEMENT_TAG) or _placement(image)["codes"].min() <= 0:
        return np.eye(4)
    sform, qform = _forms(_placement(image))
    return qform @ np.linalg.pinv(sform)


def write_nifti(image: sitk.Image, path: Path, *, like: sitk.Image | None = None) -> None:
    """Write a 3D .nii.gz file. If `like` came from NIfTI, both its placements are kept for every viewer."""
    values, matrix = sitk.GetArrayViewFromImage(image), LPS_TO_RAS @ affine(image)
    axes = matrix[:3, :3] / image.GetSpacing()
    flip = np.sign(np.linalg.det(axes))
    fields = {
        "size": 348,
        "magic": b"n+1",
        "dim": (3, *image.GetSize(), 1, 1, 1, 1),
        "datatype": next(code for code, kind in TYPES.items() if values.dtype == kind),
        "bitpix": 8 * values.itemsize,
        "pixdim": (flip, *image.GetSpacing(), 0, 0, 0, 0),
        "start": 352,
        "scaling": (1, 0),
        "units": 2,
        "codes": (1, 1),
        "quaternion": Rotation.from_matrix(axes * (1, 1, flip)).as_quat(canonical=True)[:3],
        "offset": matrix[:3, 3],
        "sform": matrix[:3],
    }
    if like is not None and like.HasMetaDataKey(PLACEMENT_TAG):
        fields |= {field: _placement(like)[field] for field in _PLACEMENT}
    header = np.zeros((), _HEADERS[348])
    for field, value in fields.items():
        header[field] = value
    with path.open("wb") as file, gzip.GzipFile("", "wb", 2, file, mtime=0) as stream:
        stream.write(header.tobytes() + bytes(4))
        stream.write(values.data)


def _parse_header(content: bytes) -> Any:
    for size, layout in _HEADERS.items():
        for order in ("<", ">") if len(content) >= size else ():
            header = np.frombuffer(content, layout.newbyteorder(order), 1)[0]
            if header["size"] == size and header["magic"].startswith(b"n+"):
                return header
    raise EOFError("it has no NIfTI header")


def _forms(header: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sform and the qform, from indices to RAS mm. A file that has no qform is taken to be in LPS order."""
    vector, (flip, *spacing) = header["quaternion"].astype(float), header["pixdim"][:4].tolist()
    sform, qform = np.eye(4), LPS_TO_RAS @ np.diag([*(abs(step) or 1 for step in spacing), 1])
    if header["codes"][0] > 0:
        rotation = Rotation.from_quat([*vector, math.sqrt(max(1 - vector @ vector, 0))]).as_matrix()
        qform[:3] = np.column_stack(
            [rotation * np.abs(qform.diagonal()[:3]) * [1, 1, -1 if flip < 0 else 1], header["offset"]]
        )
    sform[:3] = header["sform"]
    scale = np.diag([*[MILLIMETRES.get(header["units"] & 7, 1)] * 3, 1])
    return scale @ sform, scale @ qform


def _place(image: sitk.Image, matrix: np.ndarray, seconds: float, path: Path) -> None:
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    if not (np.isfinite(matrix).all() and spacing.all()):
        raise InputError(f"{path} has no voxel size in its header. Correct it, or convert the scan again.")
    axes, count = np.eye(4), image.GetDimension()
    axes[:3, :3] = matrix[:3, :3] / spacing
    if np.abs(np.triu(axes.T @ axes, 1)).max() > MAX_SHEAR:
        raise InputError(f"{path} has sheared axes. Resample it to a rectangular grid.")
    left, _, right = np.linalg.svd(axes)  # Rounding leaves many headers not quite square.
    image.SetDirection((left @ right)[:count, :count].ravel().tolist())
    image.SetSpacing([*spacing.tolist(), float(seconds) if seconds > 0 else 1.0][:count])
    image.SetOrigin([*matrix[:3, 3].tolist(), 0][:count])


def _placement(image: sitk.Image) -> Any:
    return np.frombuffer(bytes.fromhex(image.GetMetaData(PLACEMENT_TAG)), _HEADERS[348])[0]
