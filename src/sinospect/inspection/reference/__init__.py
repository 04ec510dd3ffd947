"""Inspection against the scan of a defect-free part, from four views up."""
