"""What a detector returns, what a simulation gives as the truth, and the measures of both."""

from sinospect.defects.defect import DEFAULT_MIN_SCORE, KINDS, Defect, Kind
from sinospect.defects.traces import Detections, Detector, Trace, union_mask

__all__ = [
    "DEFAULT_MIN_SCORE",
    "KINDS",
    "Defect",
    "Detections",
    "Detector",
    "Kind",
    "Trace",
    "union_mask",
]
