"""Channels computed from multi-b diffusion and from dynamic series."""
