"""Augmented and synthetic images to learn from."""
