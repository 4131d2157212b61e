"""Where an image came from. This travels in the image's metadata, from the reader to the report."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from .nifti import PLACEMENT_TAG, disagreement

TAG = "provenance"


@dataclass(frozen=True)
class Provenance:
    name: str = ""
    date: str = ""
    patient: str = ""
    study: str = ""
    frames: list[tuple[str, int]] = field(default_factory=list)
    """For DICOM, the file and frame behind each slice."""
    header_says: str = ""
    """For DICOM, what kind of image it is, as `Series.header_says`."""

    def attach(self, image: sitk.Image) -> sitk.Image:
        image.SetMetaData(TAG, json.dumps(asdict(self)))
        return image

    @classmethod
    def of(cls, image: sitk.Image) -> "Provenance":
        return cls(**json.loads(image.GetMetaData(TAG))) if image.HasMetaDataKey(TAG) else cls()


def with_metadata(image: sitk.Image, source: sitk.Image) -> sitk.Image:
    """An image made from `source` on its grid, still known to come from where that did."""
    for key in (TAG, PLACEMENT_TAG):
        if source.HasMetaDataKey(key):
            image.SetMetaData(key, source.GetMetaData(key))
    return image


def describe_inputs(images: Mapping[str, sitk.Image]) -> list[dict[str, str]]:
    """A row for each input, free of patient and study identifiers."""
    sources = {role: Provenance.of(image) for role, image in images.items()}
    return [{"input": role, "name": source.name, "date": source.date} for role, source in sources.items()]


def check_same_study(sources: Mapping[str, Provenance]) -> None:
    """Refuse inputs that, as far as is known, come from different patients or studies."""
    for key, kind in (("patient", "patients"), ("study", "studies")):
        names = list(
            {getattr(source, key): name for name, source in sources.items() if getattr(source, key)}.values()
        )
        if len(names) > 1:
            raise InputError(
                f"{names[0]} and {names[1]} come from different {kind}. Choose images of one study."
            )


def check_together(images: Mapping[str, sitk.Image]) -> None:
    """Refuse images of different studies, or whose positions relative to each other are ambiguous."""
    check_same_study({name: Provenance.of(image) for name, image in images.items()})
    moves = {name: disagreement(image) for name, image in images.items()}
    worst = max(moves, key=lambda name: np.abs(moves[name] - np.eye(4)).max())
    if any(np.abs((move - moves[worst]) * [100, 100, 100, 1]).max() > 0.5 for move in moves.values()):
        raise InputError(
            f"The sform and qform of {worst} differ, so its place among the other images is ambiguous. "
            "Copy the right one over the other, as 'fslorient -copysform2qform' does."
        )
