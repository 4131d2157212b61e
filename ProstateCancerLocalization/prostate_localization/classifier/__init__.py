"""Pixel features, the cost-sensitive SVM, the CRF and the model file."""
