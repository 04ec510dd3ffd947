"""The paper's instance separation (Zhou et al., arXiv 2401.16104, section II-B)."""

from dataclasses import dataclass

import numpy as np

from sinospect.arrays import Floats, Ints
from sinospect.defects import Trace
from sinospect.detection.evidence import Evidence
from sinospect.detection.separation.mask_runs import Runs
from sinospect.ranges import check_fields
from sinospect.tomography.geometry import ParallelBeam

_LEAST_PATH = 5


def skeleton_paths(runs: Runs) -> Ints:
    """Label the runs' centres by path, with 0 at intersections.

    A path goes on while a run touches exactly one in the next view. Where two paths run into
    one, or one parts into two, that one is an intersection.
    """
    labels, joins = np.zeros(len(runs.view), dtype=int), []
    before = np.empty(0, dtype=int)
    for now in runs.by_view():
        touch = (runs.lower[now, None] < runs.upper[before] + 2) & (
            runs.upper[now, None] > runs.lower[before] - 2
        )
        for run, parents in zip(now, touch, strict=True):
            alone = parents.sum() == 1 and touch[:, parents].sum() == 1
            labels[run] = labels[before[parents][0]] if alone else labels.max() + 1
            if parents.sum() > 1:
                joins.append((labels[run], labels[before[parents]]))
        for parent, children in zip(before, touch.T, strict=True):
            if children.sum() > 1:
                joins.append((labels[parent], labels[now[children]]))
        before = now
    length = np.bincount(labels, minlength=1)
    merged = [trunk for trunk, branches in joins if (length[branches] >= 2).sum() > 1]
    return np.where(np.isin(labels, merged) | (length[labels] < _LEAST_PATH), 0, labels)


def reclassify(views: Ints, paths: Ints) -> Ints:
    """Algorithm 1: within each stretch of views, number the skeleton's points from left to right.

    The paper starts new numbers at an empty view. Here any change in the paths does, since an
    intersection of two traces leaves the view's other points in place.
    """
    labels, start, end, previous = np.zeros(len(views), dtype=int), 1, 1, None
    for view in np.unique(views):
        points = np.flatnonzero(views == view)
        if tuple(paths[points]) != previous:
            start, previous = end, tuple(paths[points])
        end = start + len(points)
        labels[points] = np.arange(start, end)
    return labels


def hough(views: Ints, columns: Floats, geometry: ParallelBeam) -> Floats:
    """Return the (x, y), which is to say the amplitude and phase, that most points vote for."""
    every = max(1, len(views) // 96)
    normals, offsets = geometry.normals[views[::every]], columns[::every] - geometry.center
    best = np.zeros(2)
    for step, cells in ((8, int(geometry.reach / 8)), (2, 8), (0.5, 8), (0.1, 8), (0.02, 8)):
        span = np.arange(-cells, cells + 1) * step
        for _ in range(12):  # a short path gives a long ridge, which takes some climbing
            places = best + np.stack(np.meshgrid(span, span), axis=-1).reshape(-1, 2)
            misses = (places @ normals.T - offsets) / max(2.0, 1.5 * step)
            winner = places[np.maximum(1 - misses**2, 0).sum(axis=1).argmax()]
            moved, best = np.abs(winner - best).max(), winner
            if step == 8 or moved < cells * step / 2:
                break
    return best


@dataclass(frozen=True)
class SkeletonHough:
    """Skeletonise, reclassify, find each sinusoid, and dilate it by the stored half-widths.

    Labels join if one sinusoid passes within `tolerance_px` of both. A sinusoid needs points in
    `least_share` of the views, and must stay within the mask.
    """

    tolerance_px: float = 2.0
    least_share: float = 0.03

    def __post_init__(self) -> None:
        check_fields(self, tolerance_px=(0.0, 4096.0), least_share=(0.0, 1.0))

    def __call__(self, evidence: Evidence) -> list[Trace]:
        geometry, runs = evidence.geometry, Runs.of(evidence.mask)
        paths = skeleton_paths(runs)
        views, paths, kept = runs.view[paths > 0], paths[paths > 0], paths > 0
        centres, halves = (runs.lower + runs.upper)[kept] / 2, (runs.upper - runs.lower)[kept] / 2
        labels = reclassify(views, paths)

        def sinusoid(points: Ints) -> Floats:
            return geometry.trace(hough(views[points], centres[points], geometry))

        def fits(points: Ints, curve: Floats) -> bool:
            miss = np.abs(curve[views[points]] - centres[points])
            return bool(np.quantile(miss, 0.8) <= self.tolerance_px)

        # The labels that lie along one path vote together.
        pieces = [np.flatnonzero(np.isin(labels, labels[paths == p])) for p in np.unique(paths)]
        groups: list[tuple[Ints, Floats]] = []
        for piece in sorted(pieces, key=len, reverse=True):
            for index, (group, curve) in enumerate(groups):
                both = np.union1d(group, piece)
                near = np.abs(curve[views[piece]] - centres[piece]).mean() < 40
                if near and fits(piece, joint := sinusoid(both)) and fits(group, joint):
                    groups[index] = both, joint
                    break
            else:
                groups.append((piece, sinusoid(piece)))

        traces: list[Trace] = []
        every_view = np.arange(geometry.views)
        for group, curve in groups:
            on_detector = np.clip(np.rint(curve).astype(int), 0, geometry.columns - 1)
            inside = evidence.mask[every_view, on_detector].mean()
            again = any(((t.lower < curve) & (curve < t.upper)).mean() > 0.9 for t in traces)
            if len(group) >= self.least_share * geometry.views and inside > 0.8 and not again:
                half = np.interp(every_view, views[group], halves[group], period=geometry.views)
                traces.append(Trace(kind="inclusion", lower=curve - half, upper=curve + half))
        return traces
