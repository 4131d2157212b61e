"""Reading and writing files: DICOM, NIfTI, cohorts and output folders."""
