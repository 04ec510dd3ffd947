"""Analysis on the measured data: sum the rays along and beside each trace, and find its border."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sinospect.arrays import Floats
from sinospect.defects import Defect, Detections, Trace
from sinospect.detection.analysis.arcs import guess_features
from sinospect.detection.analysis.border import Patch, Spot
from sinospect.detection.evidence import Evidence
from sinospect.detection.proposals import Judge, Proposal, as_detections
from sinospect.tomography.backprojection import Backprojector, ramp_filter
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import area, shape_features
from sinospect.tomography.rebinning import fold

_MOST_PIXELS = 160**2
_MARGIN_PX = 8.0
_WIDER_MARGINS_PX = {"void": (32.0, 48.0, 64.0), "inclusion": (32.0,)}
_WORTH_WIDENING = 0.2


@dataclass(frozen=True)
class PatchAnalysis:
    """Confirms each candidate in a small backprojected patch, and measures it there.

    A candidate may come back as several defects, if thin walls or necks part them, or as none,
    if it has no closed border in the data. The default `judge` is the packaged model's.
    """

    judge: Judge | None = None

    def __call__(self, traces: list[Trace], evidence: Evidence) -> Detections:
        judge = self.judge or Judge.named("patches")
        return as_detections(judge(self.propose(traces, evidence)), evidence.scan_geometry)

    def propose(self, traces: list[Trace], evidence: Evidence) -> list[Proposal]:
        """Return every closed region at any candidate, not yet scored."""
        if not traces:
            return []
        geometry = evidence.scan_geometry
        folded, half_turn = fold(evidence.scan, geometry, max(256, int(geometry.reach)))
        rays = Backprojector(ramp_filter(folded, blur=0.5), half_turn)
        guesses = ((trace, trace.border(evidence.geometry)) for trace in traces)
        return [each for trace, guess in guesses for each in _proposals(rays, trace, guess)]


def _proposals(rays: Backprojector, trace: Trace, guess: Floats) -> Iterator[Proposal]:
    sign = 1 if trace.kind == "inclusion" else -1

    def look(points: Floats, margin: float) -> Patch | None:
        step = max(1.0, np.sqrt(np.prod(np.ptp(points, axis=0) + 2 * margin) / _MOST_PIXELS))
        grid = Grid.around(points, margin * step, step)
        return Patch.about(guess, sign * rays.onto(grid), grid)

    if (patch := look(guess, _MARGIN_PX)) is None:
        return
    widest, spots = patch, patch.spots()
    for margin in _WIDER_MARGINS_PX[trace.kind]:
        if trace.score > _WORTH_WIDENING and any(each.open for each in spots):
            points = np.concatenate([guess, *(each.outline for each in spots)])
            widest = look(points, margin) or widest
            spots = widest.spots()
    # It may run into something of its own level: a ring artefact, a denser layer, or the air.
    runs_on = any(each.open or each.within_guess < 0.75 or each.strays_px > 5 for each in spots)
    variants = {
        "plain": spots,
        "fenced": patch.spots(fenced=True) if runs_on else [],
        "piece": [piece for each in spots for piece in widest.pieces(each)],
    }
    largest = max((area(each.outline) for each in spots), default=1)
    shared = guess_features(trace, guess) | {
        "blur": patch.blur,
        "open": any(each.open for each in spots),
        "has_pieces": bool(variants["piece"]),
    }
    for variant, some in variants.items():
        for spot in (each for each in some if not each.open):
            features = shared | shape_features(spot.outline) | _spot_features(spot)
            features["of_largest"] = np.log(area(spot.outline) / largest)
            features |= {name: variant == name for name in ("fenced", "piece")}
            defect = Defect.from_outline(trace.kind, spot.outline, sign * spot.contrast)
            yield Proposal(defect, spot.outline, features)


def _spot_features(spot: Spot) -> dict[str, float]:
    return {
        "closure": np.log(1.02 - spot.closure),
        "significance": np.log(min(spot.significance, 25) + 0.5),
        "relative_contrast": np.log(
            np.clip(spot.contrast / (abs(spot.surroundings) + 1e-30), 0.01, 30)
        ),
        "within_guess": spot.within_guess,
        "of_guess": spot.of_guess,
        "strays": np.log1p(spot.strays_px),
    }
