"""What ITK passes over in NIfTI files: a missing end, and a second placement in the header."""

import gzip
import math
import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ..errors import InputError

PLACEMENT_TAG = "nifti_placement"
MAX_SHEAR = 0.01

# The header's fields that place the voxels in space.
_HEADER = np.dtype(
    {
        "names": ["size", "pixdim", "units", "codes", "quaternion", "offset", "sform"],
        "formats": ["<i4", "(4,)<f4", "u1", "(2,)<i2", "(3,)<f4", "(3,)<f4", "(3,4)<f4"],
        "offsets": [0, 76, 123, 252, 256, 268, 280],
        "itemsize": 348,
    }
)


def allow_slight_shear() -> None:
    """Rounding leaves many headers not quite orthonormal, which ITK refuses unless this is set."""
    os.environ.setdefault("ITK_NIFTI_SFORM_PERMISSIVE", "1")


def read_placement(path: Path, reader: sitk.ImageFileReader) -> str:
    """The qform and sform as text, once the file is seen to be whole and its axes square."""
    voxel_bytes = math.prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) // 8
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        header = np.frombuffer(file.read(_HEADER.itemsize), _HEADER)
        file.seek(int(float(reader.GetMetaData("vox_offset"))) + voxel_bytes - 1)
        if not file.read(2):  # ITK would fill the rest with zeros. Reading past the end checks the CRC.
            raise EOFError("it ends before its last voxel")
    placement = np.zeros(1, _HEADER)
    placement[:] = header if header["size"] == _HEADER.itemsize else header.view(_HEADER.newbyteorder())
    if placement["codes"][0, 1] > 0:
        axes = placement["sform"][0, :, :3]
        axes = axes / np.maximum(np.linalg.norm(axes, axis=0), 1e-12)
        if np.abs(np.triu(axes.T @ axes, 1)).max() > MAX_SHEAR:
            raise InputError(f"{path} has sheared axes. Resample it to a rectangular grid.")
    return placement.tobytes().hex()


def disagreement(image: sitk.Image) -> np.ndarray:
    """The 4 x 4 move from an image's sform to its qform: the identity unless it has two that differ."""
    if not image.HasMetaDataKey(PLACEMENT_TAG):
        return np.eye(4)
    header = _placement(image)[0]
    if header["codes"].min() <= 0:
        return np.eye(4)
    vector, (flip, *spacing) = header["quaternion"].astype(float), header["pixdim"]
    rotation = Rotation.from_quat([*vector, math.sqrt(max(1 - vector @ vector, 0))]).as_matrix()
    qform, sform = np.eye(4), np.eye(4)
    qform[:3] = np.column_stack([rotation * spacing * [1, 1, -1 if flip < 0 else 1], header["offset"]])
    sform[:3] = header["sform"]
    return qform @ np.linalg.pinv(sform)


def write_nifti(image: sitk.Image, path: Path, *, like: sitk.Image | None = None) -> None:
    """Write a .nii.gz file. If `like` came from NIfTI, both its placements are kept for every viewer."""
    plain = path.with_suffix("")
    try:
        sitk.WriteImage(image, str(plain))
        content = bytearray(plain.read_bytes())
    except RuntimeError:
        content = bytearray()
    finally:
        plain.unlink(missing_ok=True)
    if len(content) < _HEADER.itemsize + sitk.GetArrayViewFromImage(image).nbytes:
        raise OSError(f"{path.name} could not be written whole")
    if like is not None and like.HasMetaDataKey(PLACEMENT_TAG) and like.GetDimension() >= 3:
        header = np.frombuffer(content, _HEADER, 1)
        for field in _HEADER.names or ():
            header[field] = _placement(like)[field]
    path.write_bytes(gzip.compress(content, compresslevel=2, mtime=0))


def _placement(image: sitk.Image) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(image.GetMetaData(PLACEMENT_TAG)), _HEADER)
