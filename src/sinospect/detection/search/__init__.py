"""The default detector: a search of reconstructed slices, in 2D or 3D, down to their noise."""

from sinospect.detection.search.bench import Judge
from sinospect.detection.search.stages import SCORER, SHARP_STAGES, STAGES, Searched, search

__all__ = ["SCORER", "SHARP_STAGES", "STAGES", "Judge", "Searched", "search"]
