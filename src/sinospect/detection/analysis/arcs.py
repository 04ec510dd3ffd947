"""Analysis that keeps each trace's own outline, as it must when the arc is short."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from sinospect.arrays import Floats
from sinospect.defects import Defect, Detections, Trace
from sinospect.defects.shapes import Polygon
from sinospect.detection.evidence import Evidence
from sinospect.detection.judging import Judge, Proposal, as_detections
from sinospect.tomography.outlines import shape_features
from sinospect.tomography.rebinning import blur_along, fold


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


def fit_contrasts(outlines: list[Floats], evidence: Evidence) -> tuple[Floats, Floats]:
    """Return each outline's contrast, and its size in the scan against what the fit leaves."""
    if not outlines:
        return np.empty(0), np.empty(0)
    scan, few = fold(evidence.scan, evidence.scan_geometry, 48)
    shadows = np.zeros((len(outlines), *few.shape), dtype=np.float32)
    for shadow, outline in zip(shadows, outlines, strict=True):
        Polygon(outline).add_chords(shadow, few)
    return _fit(_edges(shadows).reshape(len(outlines), -1), _edges(scan).ravel())


def _edges(sinograms: Floats) -> Floats:
    return (blur_along(sinograms, 2) - blur_along(sinograms, 5))[..., ::2]


def _fit(shadows: Floats, scan: Floats) -> tuple[Floats, Floats]:
    weights = np.ones_like(scan)
    near = np.abs(shadows).max(axis=0) > 0.02
    for _ in range(4):
        weighted = shadows * weights
        normal = (weighted @ shadows.T).astype(np.float64)
        normal[np.diag_indices_from(normal)] *= 1.001
        contrasts = np.linalg.lstsq(normal, weighted @ scan)[0]
        residual = scan - contrasts.astype(np.float32) @ shadows
        typical = 3 * np.median(np.abs(residual[near])) + 1e-30 if near.any() else 1.0
        weights = 1 / (1 + (residual / typical) ** 2)
    reach = shadows**2 * weights
    left = np.sqrt(reach @ residual**2 / (reach.sum(axis=1) + 1e-30))
    size = np.sqrt((reach * shadows**2).sum(axis=1) / (reach.sum(axis=1) + 1e-30))
    return contrasts, np.abs(contrasts) * size / (left + 1e-30)
