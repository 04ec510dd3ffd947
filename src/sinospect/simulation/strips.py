"""Projections averaged over each detector pixel, which shapes thinner than a pixel need."""

import numpy as np
from numba import njit

from sinospect.arrays import Floats
from sinospect.defects.shapes import Ellipse, Shape
from sinospect.tomography.geometry import ParallelBeam


def add_strips(out: Floats, shape: Shape, geometry: ParallelBeam, weight: float = 1.0) -> None:
    """Add `weight` times the shape's exact area within each pixel's strip to the sinogram `out`."""
    if isinstance(shape, Ellipse):
        trace = shape.trace("void", geometry)
        _add_ellipse(out, trace.lower, trace.upper, weight * shape.a * shape.b)
    else:
        columns = geometry.trace(shape.outline).T
        depths = geometry.normals @ (shape.outline[:, ::-1] * (1, -1)).T
        anticlockwise = columns[0] @ (np.roll(depths[0], -1) - np.roll(depths[0], 1)) > 0
        _add_polygon(out, columns.copy(), depths, float(weight if anticlockwise else -weight))


@njit(nogil=True, cache=True, fastmath=True)
def _add_ellipse(out: Floats, lower: Floats, upper: Floats, weight: float) -> None:
    """The unit disc's area to the left of t is t √(1 − t²) + asin t, and a constant."""
    for view in range(len(out)):
        middle, half = (upper[view] + lower[view]) / 2, (upper[view] - lower[view]) / 2
        first = max(0, int(np.floor(lower[view] + 0.5)))
        before = 0.0
        for column in range(first - 1, min(out.shape[1], int(np.ceil(upper[view] + 0.5)))):
            t = min(1.0, max(-1.0, (column + 0.5 - middle) / half))
            upto = t * np.sqrt(1 - t * t) + np.arcsin(t)
            if column >= first:
                out[view, column] += weight * (upto - before)
            before = upto


@njit(nogil=True, cache=True, fastmath=True)
def _add_polygon(out: Floats, columns: Floats, depths: Floats, weight: float) -> None:
    """Each edge adds its depth where rays leave by it, and takes it away where they enter."""
    line = np.zeros(out.shape[1])
    for view in range(len(out)):
        line[:] = 0
        for k in range(columns.shape[1]):
            u0, u1 = columns[view, k - 1], columns[view, k]
            if u0 == u1:
                continue
            low, high, depth = min(u0, u1), max(u0, u1), depths[view, k - 1]
            slope, sign = (depths[view, k] - depth) / (u1 - u0), 1.0 if u1 < u0 else -1.0
            first, stop = int(np.floor(low + 0.5)), int(np.ceil(high + 0.5))
            for column in range(max(0, first), min(len(line), stop)):
                left, right = max(low, column - 0.5), min(high, column + 0.5)
                line[column] += sign * (right - left) * (depth + slope * ((left + right) / 2 - u0))
        for column in range(len(line)):
            out[view, column] += weight * line[column]
