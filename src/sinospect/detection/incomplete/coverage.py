"""Which directions a scan's views cover."""

import math

import numpy as np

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
    folded = np.sort(geometry.angles_rad % np.pi)
    gaps = np.diff(folded, append=folded[0] + np.pi)
    gaps = gaps[gaps > 1e-6]
    step = np.quantile(gaps, 0.75)
    missing = gaps > max(4 * step, math.radians(3))
    return len(gaps), float(np.pi - (gaps[missing] - step).sum())
