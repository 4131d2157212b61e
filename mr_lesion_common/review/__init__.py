"""A reader's work on a result, apart from Slicer: verdicts, added lesions and worklists."""
