"""Writing images as DICOM, classic or enhanced, for tests."""

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

WHOLE_FILE = {"write_like_original": False} if pydicom.__version__ < "3" else {"enforce_file_format": True}


def item(**values):
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def numbers(values):
    return [round(float(value), 6) for value in values]


def header(image, kind, tags):
    dataset = item(
        SOPClassUID=kind,
        SOPInstanceUID=uid.generate_uid(),
        Modality="MR",
        PatientID="phantom",
        PatientName="Secretname",
        StudyInstanceUID="1.2.3",
        FrameOfReferenceUID="1.2.4",
        StudyDate="20200102",
        SeriesNumber=1,
        ImageType=["ORIGINAL", "PRIMARY"],
        Rows=image.GetHeight(),
        Columns=image.GetWidth(),
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=0,
    )
    dataset.update(item(**tags))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def slices(image, slopes):
    """Each slice's stored pixels, and its attributes by functional group."""
    axes = np.reshape(image.GetDirection(), (3, 3))
    for index, values in enumerate(sitk.GetArrayFromImage(image)):
        slope = slopes[index % len(slopes)]
        groups = {
            "PlanePositionSequence": item(
                ImagePositionPatient=numbers(image.TransformIndexToPhysicalPoint((0, 0, index)))
            ),
            "PlaneOrientationSequence": item(ImageOrientationPatient=numbers(axes[:, :2].T.ravel())),
            "PixelMeasuresSequence": item(
                PixelSpacing=numbers(image.GetSpacing()[1::-1]),
                SliceThickness=round(image.GetSpacing()[2], 6),
            ),
            "PixelValueTransformationSequence": item(
                RescaleSlope=slope, RescaleIntercept=-8, RescaleType="US"
            ),
        }
        yield np.rint((values + 8) / slope).astype("<u2"), groups


def write_series(folder, image, *, slopes=(1,), compress=False, **tags):
    """One file a slice, named out of order. Returns the paths in slice order."""
    folder.mkdir(parents=True, exist_ok=True)
    tags = {"SeriesInstanceUID": uid.generate_uid()} | tags
    paths = []
    for index, (pixels, groups) in enumerate(slices(image, slopes)):
        dataset = header(image, uid.MRImageStorage, tags)
        for group in groups.values():
            dataset.update(group)
        dataset.PixelData = pixels.tobytes()
        if compress:
            dataset.compress(uid.RLELossless)
        paths.append(folder / f"IM{index * 37 % 101}-{dataset.SOPInstanceUID[-8:]}")
        dataset.save_as(paths[-1], **WHOLE_FILE)
    return paths


def write_enhanced(path, image, *, slopes=(1,), **tags):
    """One multi-frame file, with its frames shuffled."""
    frames = list(slices(image, slopes))
    frames = [frames[index] for index in np.random.default_rng(0).permutation(len(frames))]
    dataset = header(image, uid.EnhancedMRImageStorage, {"SeriesInstanceUID": uid.generate_uid()} | tags)
    shared = ("PlaneOrientationSequence", "PixelMeasuresSequence")
    dataset.NumberOfFrames = len(frames)
    dataset.SharedFunctionalGroupsSequence = [item(**{name: [frames[0][1][name]] for name in shared})]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(**{name: [group] for name, group in groups.items() if name not in shared})
        for _, groups in frames
    ]
    dataset.PixelData = np.stack([pixels for pixels, _ in frames]).tobytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, **WHOLE_FILE)
