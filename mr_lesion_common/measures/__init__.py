"""Lesion measurements, agreement with a reference, and statistics over cases."""
