"""The parts of a report: pages, overlays, figures and DICOM SEG."""
