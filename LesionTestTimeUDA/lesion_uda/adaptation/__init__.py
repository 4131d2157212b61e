"""Adapting a lesion network to unlabelled scans."""
