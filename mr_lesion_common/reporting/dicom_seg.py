"""Lesions as a DICOM Segmentation of the series they were found in."""

import re
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.sr.coding import Code

from .. import __version__
from ..geometry import resample_array
from ..io.dicom import terminology
from ..io.dicom.frames import quietly
from ..io.provenance import Provenance
from ..result import Result

# DICOM requires these but allows them empty; anonymisers often drop them, or leave other values than these.
MAY_BE_EMPTY = {
    **dict.fromkeys(
        ("PatientID", "PatientName", "AccessionNumber", "StudyID", "ReferringPhysicianName"), ".*"
    ),
    **dict.fromkeys(("PatientBirthDate", "StudyDate"), r"[12]\d{3}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"),
    "StudyTime": r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?",
    "PatientSex": "[MFO]",
}


@quietly()
def write_dicom_seg(result: Result, series: sitk.Image, path: Path) -> None:
    """One segment a lesion, on the slices of `series`. With no lesion there, no file is written."""
    labels = resample_array(result.lesions, series, nearest=True)
    numbers = np.unique(labels[labels > 0])
    if not len(numbers):
        return
    frames = Provenance.of(series).frames
    sources = [
        pydicom.dcmread(file, stop_before_pixels=True, force=True)
        for file in dict.fromkeys(file for file, _ in frames)
    ]
    stand_ins = {
        "StudyInstanceUID": highdicom.UID(),
        "FrameOfReferenceUID": highdicom.UID(),
        "SeriesInstanceUID": highdicom.UID(),
    }
    for source in sources:
        _repair(source, stand_ins, series.GetSpacing()[2])
    # Segments are numbered from 1 without gaps, and the slices of an enhanced file keep its order.
    renumber = np.zeros(numbers[-1] + 1, np.uint16)
    renumber[numbers] = np.arange(1, len(numbers) + 1)
    order = np.argsort([index for _, index in frames], kind="stable")
    algorithm = highdicom.AlgorithmIdentificationSequence(
        result.ALGORITHM, Code(*terminology.AI), __version__
    )
    highdicom.seg.Segmentation(
        source_images=sources,
        pixel_array=renumber[labels[order]],
        segmentation_type="BINARY",
        segment_descriptions=[
            highdicom.seg.SegmentDescription(
                segment_number=index,
                segment_label=f"Lesion {number}",
                segmented_property_category=Code(*terminology.CATEGORY),
                segmented_property_type=Code(*terminology.MASS),
                algorithm_type="AUTOMATIC",
                algorithm_identification=algorithm,
                anatomic_regions=[Code(*result.REGION)],
            )
            for index, number in enumerate(numbers, 1)
        ],
        series_instance_uid=highdicom.UID(),
        series_number=900,
        series_description=f"{result.ALGORITHM} (research)",
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="MRLesionTools",
        manufacturer_model_name=result.ALGORITHM,
        software_versions=__version__,
        device_serial_number="0",
    ).save_as(path)


def _repair(source: pydicom.Dataset, stand_ins: dict[str, highdicom.UID], thickness: float) -> None:
    """Make a copy of an anonymised header valid enough to refer to."""
    for keyword, pattern in MAY_BE_EMPTY.items():
        if keyword not in source or not re.fullmatch(pattern, str(source.get(keyword))):
            setattr(source, keyword, "")
    for keyword, value in (
        stand_ins | {"SOPInstanceUID": highdicom.UID(), "SliceThickness": f"{thickness:.6g}"}
    ).items():
        if not source.get(keyword):
            setattr(source, keyword, value)
    if "MR Image" not in getattr(source.get("SOPClassUID"), "name", ""):
        source.SOPClassUID = (
            pydicom.uid.EnhancedMRImageStorage if "NumberOfFrames" in source else pydicom.uid.MRImageStorage
        )
