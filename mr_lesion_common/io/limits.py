"""The size past which an input is refused at once."""

from ..errors import InputError

MAX_VOXELS = 2**28


def check_size(voxels: int, name: str) -> None:
    if voxels > MAX_VOXELS:
        raise InputError(
            f"{name} has {voxels:,} voxels, over the limit of {MAX_VOXELS:,}. Crop or downsample it."
        )
