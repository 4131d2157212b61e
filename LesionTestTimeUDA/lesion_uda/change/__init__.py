"""What changed between two visits."""
