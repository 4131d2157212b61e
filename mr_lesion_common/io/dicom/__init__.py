"""DICOM files as frames and series."""
