"""Fitting models to labelled cohorts."""
