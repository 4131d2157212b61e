"""Brain extraction, the places of lesions, and the check that a scan is a FLAIR."""
