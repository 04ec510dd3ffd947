"""Which directions a scan's views cover."""

import math

import numpy as np

from sinospect.arrays import Floats
from sinospect.tomography.geometry import Geometry

_MOST_MISSING_RAD = math.radians(20)
_ENOUGH_DIRECTIONS = 128


def is_incomplete(geometry: Geometry) -> bool:
    """Say whether a scan has too few directions, or too wide gaps, for filtered backprojection.

    That is under one direction for every six columns (and under 128), or 20° left out in all.
    """
    directions, covered = coverage(geometry)
    few = directions < min(geometry.reach / 3, _ENOUGH_DIRECTIONS)
    return few or np.pi - covered > _MOST_MISSING_RAD


def coverage(geometry: Geometry) -> tuple[int, float]:
    """Return the number of distinct directions, and the angle that they cover: π at most.

    Opposite views share a direction. A gap of several times the usual step is not covered.
    """
    wedges = missing_wedges_rad(geometry)
    return len(wedges), float(np.pi - wedges.sum())


def missing_wedges_rad(geometry: Geometry) -> Floats:
    """Return the angle that is left out after each distinct direction, which is 0 for most."""
    folded = np.sort(geometry.angles_rad % np.pi)
    gaps = np.diff(folded, append=folded[0] + np.pi)
    gaps = gaps[gaps > 1e-6]
    step = np.quantile(gaps, 0.75)
    return np.where(gaps > max(4 * step, math.radians(3)), gaps - step, 0)


def source_px(geometry: Geometry) -> float:
    """Return the source's distance from the axis, which is infinite for a parallel beam."""
    return getattr(geometry, "source_px", math.inf)
