"""The lesion model, its probabilities over a scan, and the lesions in them. Nothing here needs torch."""
