"""Prostate cancer localization in the peripheral zone, with a cost-sensitive SVM and a CRF."""
