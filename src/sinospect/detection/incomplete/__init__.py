"""Scans that filtered backprojection cannot serve: few views, short arcs and missing wedges."""

from sinospect.detection.incomplete.directions import is_incomplete
from sinospect.detection.incomplete.inspector import IncompleteDetector

__all__ = ["IncompleteDetector", "is_incomplete"]
