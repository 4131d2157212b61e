"""From a study in Slicer's DICOM database to an exported SEG."""

import importlib.util
import unittest

import pydicom
import slicer

from dicom_support import write_series
from driving import PanelTest, wait
from prostate_localization.phantom import make_phantom


@unittest.skipUnless(
    hasattr(slicer.modules, "dicom") and importlib.util.find_spec("highdicom"),
    "needs the DICOM module and highdicom",
)
class FromDicom(PanelTest):
    MODULE = "ProstateCancerLocalization"

    def test_a_study_is_prefilled_and_saved_with_a_seg_of_its_t2(self):
        from DICOMLib import DICOMUtils

        images = make_phantom()
        for number, (role, name) in enumerate(
            {"t2": "t2_tse_tra", "adc": "diff_ADC", "hbv": "DWIb1400"}.items()
        ):
            tags = {"SeriesDescription": name, "SeriesNumber": number, "SeriesInstanceUID": f"1.2.9.{number}"}
            write_series(self.folder / "study", images[role] * (10 if role == "hbv" else 1), **tags)
        with DICOMUtils.TemporaryDICOMDatabase(str(self.folder / "database")) as database:
            DICOMUtils.importDicom(str(self.folder / "study"), database)
            DICOMUtils.loadPatientByUID(database.patients()[0])
            wait()
            self.ui.apply.click()
            self.assertEqual(
                (self.message, len(self.panel.scans()), self.panel.review.label), ("", 3, "phantom")
            )
            self.panel.reading.save(self.folder / "out")
            self.finish()
        seg = pydicom.dcmread(self.folder / "out/lesions.seg.dcm")
        self.assertEqual(seg.ReferencedSeriesSequence[0].SeriesInstanceUID, "1.2.9.0")
        layer = self.panel.review.segmentation.GetBinaryLabelmapInternalRepresentation(
            self.panel.review.segment_id(1)
        )
        self.assertEqual(layer.GetPointData().GetScalars().GetName(), "ImageScalars")
