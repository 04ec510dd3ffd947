"""Analysis that keeps each trace's own outline, as it must when the arc is short."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from sinospect.arrays import Floats
from sinospect.defects import Defect, Detections, Trace
from sinospect.detection.contrasts import fit_contrasts
from sinospect.detection.evidence import Evidence
from sinospect.detection.proposals import Judge, Proposal, as_detections
from sinospect.tomography.outlines import shape_features


@dataclass(frozen=True)
class OutlineAnalysis:
    """Fits the contrasts of all candidates at once, by least squares on the edges of the scan.

    A host is smooth next to a defect, except at its own few edges, which get little weight.
    The default `judge` is the packaged model's.
    """

    judge: Judge | None = None

    def __call__(self, traces: list[Trace], evidence: Evidence) -> Detections:
        judge = self.judge or Judge.named("outlines")
        return as_detections(judge(self.propose(traces, evidence)), evidence.scan_geometry)

    def propose(self, traces: list[Trace], evidence: Evidence) -> list[Proposal]:
        """Return the candidates whose fitted contrast is of their kind, not yet scored."""
        outlines = [trace.border(evidence.geometry) for trace in traces]
        shared = {"arc": evidence.scan_geometry.arc_rad, "crowd": np.log1p(len(traces))}
        return [
            Proposal(
                Defect.from_outline(trace.kind, outline, contrast),
                outline,
                guess_features(trace, outline) | shared | {"explained": np.log(share + 1e-3)},
            )
            for trace, outline, contrast, share in zip(
                traces, outlines, *fit_contrasts(outlines, evidence), strict=True
            )
            if (contrast > 0) == (trace.kind == "inclusion")
        ]


def guess_features(trace: Trace, outline: Floats) -> dict[str, float]:
    """Return what the separation says of a candidate."""
    return {
        "inclusion": trace.kind == "inclusion",
        "backing": logit(np.clip(trace.score, 0.02, 0.98)),
        **{f"guess_{name}": value for name, value in shape_features(outline).items()},
    }
