"""The three stages, joined into a detector."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sinospect.arrays import Floats
from sinospect.defects import Detections, Detector, Trace
from sinospect.detection.analysis.arcs import OutlineAnalysis
from sinospect.detection.analysis.patches import PatchAnalysis
from sinospect.detection.evidence import Evidence
from sinospect.detection.multiscale import Multiscale
from sinospect.detection.separation.masks import MaskBackprojection
from sinospect.tomography.geometry import ParallelBeam

if TYPE_CHECKING:  # it loads torch, which the FBP rivals do without
    from sinospect.detection.model import Model

Segmentation = Callable[[Floats, ParallelBeam], Evidence]
Separation = Callable[[Evidence], list[Trace]]
"""Its traces lie in the evidence's geometry."""
Analysis = Callable[[list[Trace], Evidence], Detections]
"""Its result lies in the scan's geometry."""


SHORT_ARC_RAD = math.radians(150)


def best_analysis(traces: list[Trace], evidence: Evidence) -> Detections:
    """Measure on the data, unless the arc is too short for a border to show all the way round."""
    short = evidence.scan_geometry.arc_rad < SHORT_ARC_RAD
    return (OutlineAnalysis() if short else PatchAnalysis())(traces, evidence)


@dataclass(frozen=True)
class SinogramDetector:
    segment: Segmentation
    separate: Separation
    analyse: Analysis = best_analysis

    def __call__(self, sinogram: Floats, geometry: ParallelBeam) -> Detections:
        return self.interpret(self.segment(sinogram, geometry))

    def interpret(self, evidence: Evidence) -> Detections:
        """Run the stages after the first."""
        return self.analyse(self.separate(evidence), evidence)


def best_separation(model: "Model") -> Separation:
    return model.vote() if model.predicts_paths else MaskBackprojection()


def default_detector(model: "Model") -> Detector:
    """Return the detector that `detect` runs with a model."""
    detector = SinogramDetector(model.segment, best_separation(model))
    # Line integrals in px would change with the level, which only a scale-free model can bear.
    return detector if model.features.scale else Multiscale(detector, model.features.columns)
