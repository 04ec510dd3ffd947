"""The three stages, joined into a detector."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sinospect.arrays import Floats
from sinospect.defects import Detections, Detector, Trace
from sinospect.detection.analysis.arcs import OutlineAnalysis
from sinospect.detection.analysis.patches import PatchAnalysis
from sinospect.detection.evidence import Evidence
from sinospect.detection.multiscale import Multiscale
from sinospect.detection.proposals import Judge
from sinospect.detection.scoring import Scorer
from sinospect.detection.separation.masks import MaskBackprojection
from sinospect.tomography.geometry import ParallelBeam

if TYPE_CHECKING:  # it loads torch, which the FBP baselines do without
    from sinospect.detection.model import Model

Segmentation = Callable[[Floats, ParallelBeam], Evidence]
Separation = Callable[[Evidence], list[Trace]]
"""Its traces lie in the evidence's geometry."""
Analysis = Callable[[list[Trace], Evidence], Detections]
"""Its result lies in the scan's geometry."""


SHORT_ARC_RAD = math.radians(150)


def analysis_for(
    geometry: ParallelBeam, scorers: Mapping[str, Scorer] | None = None
) -> PatchAnalysis | OutlineAnalysis:
    """Measure on the data, unless the arc is too short for a border to show all the way round."""
    if geometry.arc_rad < SHORT_ARC_RAD:
        return OutlineAnalysis(Judge.named("outlines", scorers))
    return PatchAnalysis(Judge.named("patches", scorers))


def best_analysis(
    traces: list[Trace], evidence: Evidence, scorers: Mapping[str, Scorer] | None = None
) -> Detections:
    """Confirm, score and measure candidates, in the way that suits the scan's arc.

    Args:
        traces: The candidates that a separation gave.
        evidence: What the separation was given.
        scorers: A model's own scorers. The packaged model's stand in for any that it lacks.

    Returns:
        The defects that do not overlap, each scored with the probability that it is real.

    Example:
        >>> found = best_analysis(model.vote()(evidence), evidence).above(0.5)  # doctest: +SKIP
    """
    return analysis_for(evidence.scan_geometry, scorers)(traces, evidence)


def analysis_of(model: "Model") -> Analysis:
    """Return `best_analysis` with the model's own scorers."""
    return partial(best_analysis, scorers=model.scorers)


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
    """Return a model's three stages, as `detect` runs them for a user's own task."""
    detector = SinogramDetector(model.segment, best_separation(model), analysis_of(model))
    # Line integrals in px would change with the level, which only a scale-free model can bear.
    return detector if model.features.scale else Multiscale(detector, model.features.columns)
