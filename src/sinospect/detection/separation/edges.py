"""Separation from a mask alone: backproject to find each trace, then fit both of its edges."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares

from sinospect.arrays import Floats, Mask
from sinospect.defects import Trace
from sinospect.defects.shapes import Ellipse, rectangle
from sinospect.detection.contrasts import fit_contrasts
from sinospect.detection.evidence import Evidence
from sinospect.detection.separation.mask_runs import Runs
from sinospect.detection.separation.paths import coarse_grid
from sinospect.ranges import check_fields
from sinospect.tomography.geometry import ParallelBeam

# Half the width of a shape's shadow, from its half-axes' own.
_HALF_WIDTHS: dict[Callable, Callable[[Floats, Floats], Floats]] = {
    Ellipse: np.hypot,
    rectangle: lambda along, across: np.abs(along) + np.abs(across),
}
_MOST_ATTEMPTS = 40


@dataclass(frozen=True)
class EdgeFit:
    """Fits an ellipse or a rectangle to the edges of the mask, wherever no other trace hides them.

    A trace must explain edges that no other does, in `least_share` of the places where it has one.
    """

    least_radius_px: float = 2.0
    least_share: float = 0.06

    def __post_init__(self) -> None:
        check_fields(self, least_radius_px=(0.5, 1000.0), least_share=(0.0, 1.0))

    def __call__(self, evidence: Evidence) -> list[Trace]:
        geometry, edges = evidence.geometry, _Edges(Runs.of(evidence.mask), evidence.geometry)
        grid, _ = coarse_grid(geometry)
        points = np.stack(np.broadcast_arrays(grid.x, grid.y), axis=-1)
        room, outlines = _room(evidence.mask, geometry, points), []
        for _ in range(_MOST_ATTEMPTS):
            peak = np.unravel_index(room.argmax(), room.shape)
            if (radius := float(room[peak])) < self.least_radius_px:
                break
            room[np.hypot(*(points - points[peak]).transpose(2, 0, 1)) < radius + grid.step] = 0
            starts = [(Ellipse, 0.0), *((rectangle, turn) for turn in (0.0, np.pi / 6, np.pi / 3))]
            fits = [edges.fit(shape, [*points[peak], radius, radius, t]) for shape, t in starts]
            _, shape, parameters = max(fits, key=lambda fit: fit[0])
            trace = shape(*parameters).trace("inclusion", geometry)
            mask = trace.mask(geometry.columns)
            within = np.count_nonzero(mask & evidence.mask) > 0.88 * np.count_nonzero(mask)
            if within and mask.any() and edges.claim(trace, self.least_share):
                outlines.append(trace.border(geometry))
        contrasts, _ = fit_contrasts(outlines, evidence)
        return [
            Trace.from_outline("inclusion" if contrast > 0 else "void", outline, geometry)
            for outline, contrast in zip(outlines, contrasts, strict=True)
        ]


def _room(mask: Mask, geometry: ParallelBeam, points: Floats) -> Floats:
    """Return the radius of the largest disc about each point whose trace the mask nearly holds."""
    views = np.unique(np.linspace(0, geometry.views - 1, 40).astype(int))
    depths = []
    for view, columns in zip(
        views, np.moveaxis(geometry.select(views).trace(points), -1, 0), strict=True
    ):
        row = np.pad(mask[view], 1).view(np.uint8)[None]
        depth = cv2.distanceTransform(row, cv2.DIST_L1, 3)[0]
        depths.append(depth.take(np.rint(columns).astype(int) + 1, mode="clip"))
    return np.partition(depths, len(views) // 12, axis=0)[len(views) // 12]


class _Edges:
    """The lower and the upper edges of a mask's runs that no trace has claimed yet."""

    def __init__(self, runs: Runs, geometry: ParallelBeam) -> None:
        self.geometry = geometry
        place = np.arange(len(runs.view)) - runs.view.searchsorted(runs.view)
        self.columns = np.full((2, geometry.views, place.max(initial=0) + 1), np.inf)
        self.columns[:, runs.view, place] = runs.lower, runs.upper

    def _nearest(self, predicted: Floats) -> tuple[Floats, Floats]:
        """Return the nearest edge to each of (2, views), and how far off it is."""
        index = np.abs(self.columns - predicted[..., None]).argmin(axis=-1)[..., None]
        nearest = np.take_along_axis(self.columns, index, axis=-1)[..., 0]
        return nearest, np.abs(nearest - predicted)

    def fit(self, shape: Callable, start: list[float]) -> tuple[float, Callable, Floats]:
        """Return how well the shape comes to lie on edges, the shape, and (x, y, a, b, angle)."""

        def predict(parameters: Floats) -> Floats:
            x, y, a, b, angle = parameters
            turn = self.geometry.angles_rad - angle
            half = _HALF_WIDTHS[shape](a * np.cos(turn), b * np.sin(turn))
            return self.geometry.trace((x, y)) + half * [[-1], [1]]

        parameters = np.array(start)
        for reach in (3 + 0.3 * start[2], 3.0, 2.0, 1.5):
            nearest, off = self._nearest(predict(parameters))
            if np.count_nonzero(used := off < reach) < 10:
                break

            def misfit(trial: Floats, nearest: Floats = nearest, used: Mask = used) -> Floats:
                # The last term keeps a mostly hidden shape from stretching.
                return np.append((predict(trial) - nearest)[used], 0.5 * (trial[2] - trial[3]))

            parameters = least_squares(misfit, parameters, method="lm", max_nfev=30).x
        parameters[2:4] = np.abs(parameters[2:4])
        return float(np.exp(-(self._nearest(predict(parameters))[1] ** 2)).sum()), shape, parameters

    def claim(self, trace: Trace, least_share: float) -> bool:
        """Give a trace the edges that it lies on, if they are enough."""
        predicted = np.stack([trace.lower, trace.upper])
        if np.mean(self._nearest(predicted)[1] < 1) < least_share:
            return False
        self.columns[np.abs(self.columns - predicted[..., None]) < 2] = np.inf
        return True
