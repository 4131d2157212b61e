"""Reading what scans are generated from."""

from collections.abc import Sequence
from pathlib import Path

from mr_lesion_common.errors import InputError
from mr_lesion_common.images import image_suffix

from ..preprocessing.labelled import LabelledScan
from ..synthesis.lesions import read_shapes
from ..synthesis.pool import Material
from ..synthesis.tissues import read_head


def read_material(real: Sequence[LabelledScan], heads: Path | None, shapes: Path | None) -> Material:
    """`heads` is a folder of label maps of whole heads, and `shapes` one of lesion masks."""
    return Material(
        real,
        [read_head(path) for path in _images(heads)] if heads else [],
        read_shapes(_images(shapes)) if shapes else [],
    )


def _images(folder: Path) -> list[Path]:
    if not (files := sorted(filter(image_suffix, folder.glob("[!.]*")))):
        raise InputError(f"{folder} holds no image. Give a folder with one label map a file.")
    return files
