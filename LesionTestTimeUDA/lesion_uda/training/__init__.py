"""Training networks on labelled scans."""
