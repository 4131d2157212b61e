"""Checking a study's images, cropping them and aligning them to T2."""
