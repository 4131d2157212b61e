"""Cross-validation of the paper's methods and the default."""
