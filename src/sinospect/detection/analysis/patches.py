"""Analysis on the measured data: sum the rays along and beside each trace, and find its border."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from sinospect.arrays import Floats
from sinospect.defects import Defect, Detections, Kind, Trace
from sinospect.detection.analysis.border import Patch, Region, is_round, is_stout
from sinospect.detection.evidence import Evidence
from sinospect.tomography.backprojection import Backprojector, ramp_filter
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import area, solidity
from sinospect.tomography.rebinning import fold

_MOST_PIXELS = 160**2
_MARGIN_PX = 8.0
_WIDER_MARGINS_PX = (32.0, 48.0, 64.0)
_LARGEST_HOLE_PX2 = np.pi * 65**2
_LEAST_RELATIVE_CONTRAST = 0.1
_SURE = 0.7
"""The backing above which the vote's own border and its count of defects are trusted."""


@dataclass(frozen=True)
class PatchAnalysis:
    """Confirms each candidate in a small backprojected patch, and measures it there.

    A candidate may come back as several defects, if thin walls part them, or as none, if it has
    no closed border in the data.
    """

    def __call__(self, traces: list[Trace], evidence: Evidence) -> Detections:
        geometry = evidence.scan_geometry
        if not traces:
            return Detections(geometry=geometry)
        folded, half_turn = fold(evidence.scan, geometry, max(256, int(geometry.reach)))
        rays = Backprojector(ramp_filter(folded, blur=0.5), half_turn)
        guesses = [trace.border(evidence.geometry) for trace in traces]
        boxes = np.array([[guess.min(axis=0), guess.max(axis=0)] for guess in guesses])
        sure = np.array(
            [t.score > _SURE and is_round(g) for t, g in zip(traces, guesses, strict=True)]
        )
        found: list[tuple[Defect, Trace]] = []

        def is_new(kind: Kind, outline: Floats) -> bool:
            return not any(trace.kind == kind and trace.holds(outline) for _, trace in found)

        for index, (candidate, guess) in enumerate(zip(traces, guesses, strict=True)):
            if not is_new(candidate.kind, guess):
                continue
            low, high = boxes[index] + [[-_MARGIN_PX], [_MARGIN_PX]]
            near = sure & sure[index] & ((boxes[:, 0] < high) & (boxes[:, 1] > low)).all(axis=1)
            others = [k for k in np.flatnonzero(near) if k != index]
            rivals = [guesses[k] for k in others if traces[k].kind == candidate.kind]
            for defect, outline in _confirm(rays, candidate.kind, guess, candidate.score, rivals):
                if is_new(defect.kind, outline):
                    trace = Trace.from_outline(defect.kind, outline, geometry, defect.score)
                    found = [pair for pair in found if not _within(pair[1], trace)]
                    found.append((defect, trace))
        return Detections.from_pairs(found, geometry)


def _within(part: Trace, whole: Trace) -> bool:
    """A later candidate may lead to the whole of a defect that an earlier one showed part of."""
    surer = whole.score > min(part.score, 0.9)
    return (
        part.kind == whole.kind and part.outline is not None and surer and whole.holds(part.outline)
    )


def _confirm(
    rays: Backprojector, kind: Kind, guess: Floats, backing: float, rivals: Sequence[Floats]
) -> list[tuple[Defect, Floats]]:
    """Return the defects that lie where `guess` outlines a candidate."""
    sign = 1 if kind == "inclusion" else -1

    def look(points: Floats, margin: float) -> Patch | None:
        step = max(1.0, np.sqrt(np.prod(np.ptp(points, axis=0) + 2 * margin) / _MOST_PIXELS))
        grid = Grid.around(points, margin * step, step)
        return Patch.about(guess, sign * rays.onto(grid), grid, rivals)

    patch = look(guess, _MARGIN_PX)
    if patch is None:
        return []
    regions = patch.regions()
    for margin in _WIDER_MARGINS_PX[: 3 if kind == "void" else 1]:
        if backing > 0.2 and any(each.open for each in regions):
            wider = look(np.concatenate([guess, *(each.outline for each in regions)]), margin)
            regions = wider.regions() if wider else regions
    compact = is_stout(guess) and solidity(guess) > 0.93
    cavity = (
        kind == "void"
        and is_stout(guess)
        and all(_relative_contrast(each) > 0.8 for each in regions)
    )
    if (
        backing > _SURE
        and (compact or cavity)
        and any(each.open or (each.runs_on and not _is_hole(each, kind)) for each in regions)
    ):
        # It runs into something of its own level: a ring artefact, a denser layer, or the air.
        regions = [each for each in patch.regions(fenced=True) if each.closure > 0.8] or regions
    # A crumb that the threshold chips off a defect's rim is no defect of its own.
    crumb = min(np.pi * 2.5**2, 0.05 * max((area(each.outline) for each in regions), default=0))
    regions = [each for each in regions if area(each.outline) >= crumb]
    return [
        (
            replace(
                Defect.from_outline(kind, each.outline, sign * each.contrast),
                score=_score(each, kind, backing),
            ),
            each.outline,
        )
        for each in regions
        if not each.open
        and not _is_host(each, kind)
        and _relative_contrast(each) > _LEAST_RELATIVE_CONTRAST
    ]


def _relative_contrast(region: Region) -> float:
    return region.contrast / max(abs(region.surroundings), 1e-30)


def _is_hole(region: Region, kind: Kind) -> bool:
    """An empty region, clearly walled in and smaller than a bore, needs little of the vote."""
    clear = region.significance > 12 and region.closure > 0.94 and _relative_contrast(region) > 0.6
    return kind == "void" and clear and area(region.outline) < _LARGEST_HOLE_PX2


def _is_host(region: Region, kind: Kind) -> bool:
    """A lighter material or a loose piece of the part, of which the vote backed only some."""
    contrast = _relative_contrast(region)
    like_host = contrast < 0.6 if kind == "void" else contrast > 10
    return like_host and region.within_guess < 0.7 and is_stout(region.outline)


def _score(region: Region, kind: Kind, backing: float) -> float:
    """Add up the log-odds of the vote and of the data, with weights chosen on validation data."""
    log_odds = (
        1.3 * logit(np.clip(backing, 0.6 if _is_hole(region, kind) else 0.02, 0.98))
        + 1.8 * np.log(min(region.significance, 14) / 9)
        + (0.3 if _is_hole(region, kind) else 1.5) * np.log(region.within_guess)
        + 20 * min(0, region.closure - 0.94)
        + 7 * min(0, _relative_contrast(region) - 0.8) * (kind == "void")
    )
    return float(expit(log_odds))
