"""A FLAIR made ready for the lesion network."""
