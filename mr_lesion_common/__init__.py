"""Images, geometry, cohorts, measurements and reports shared by both MRLesionTools jobs."""

__version__ = "0.3.2"

DISCLAIMER = "Research software, not a medical device."
