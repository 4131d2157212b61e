"""Rigid alignment of one image to another."""
