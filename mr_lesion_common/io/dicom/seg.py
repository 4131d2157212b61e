"""A DICOM Segmentation as a mask."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ..provenance import Provenance
from .frames import quietly, read_header


@quietly()
def read_seg(path: Path) -> sitk.Image | None:
    """One layer a segment, named as in a .seg.nrrd; None unless `path` is a SEG, or a folder of just one."""
    files = [file for file in path.iterdir() if not file.name.startswith(".")] if path.is_dir() else [path]
    header = read_header(files[0])[0] if len(files) == 1 and files[0].is_file() else None
    if header is None or header.get("Modality") != "SEG":
        return None
    import highdicom

    try:
        seg = highdicom.seg.segread(files[0])
        volume = seg.get_volume()
    except (ValueError, RuntimeError, AttributeError, KeyError) as error:
        raise InputError(
            f"The DICOM SEG {path} has no regular grid. Export the mask as NIfTI or NRRD."
        ) from error
    image = sitk.GetImageFromArray((volume.array >= 0.5).astype(np.uint8), isVector=True)
    image.SetOrigin(volume.affine[:3, 3].tolist())
    image.SetSpacing(volume.spacing[::-1])
    image.SetDirection(volume.direction[:, ::-1].ravel().tolist())
    for layer, number in enumerate(seg.segment_numbers):
        name = str(seg.get_segment_description(number).segment_label)
        for key, value in {"ID": number, "Name": name, "Layer": layer, "LabelValue": 1}.items():
            image.SetMetaData(f"Segment{layer}_{key}", str(value))
    patient = str(header.get("PatientID") or header.get("PatientName") or "")
    return Provenance("DICOM SEG", patient=patient, study=str(header.get("StudyInstanceUID", ""))).attach(
        image
    )
