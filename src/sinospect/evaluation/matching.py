"""Pairing detections with true defects."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from sinospect.defects import Defect


def _centre(defect: Defect) -> tuple[float, float, float]:
    return defect.x_px, defect.y_px, defect.z_px


def distance(one: Defect, other: Defect) -> float:
    return math.dist(_centre(one), _centre(other))


def match(truth: Sequence[Defect], found: Sequence[Defect]) -> list[tuple[int, int]]:
    """Return as many one-to-one pairs (true index, found index) as there can be.

    A pair is of one kind, and within max(2 px, half the true radius).
    """
    if not (truth and found):
        return []
    distances = cdist(list(map(_centre, truth)), list(map(_centre, found)))
    alike = np.array([[true.kind] for true in truth]) == [other.kind for other in found]
    allowed = alike & (distances <= [[max(2, true.radius_px / 2)] for true in truth])
    pairs = zip(*linear_sum_assignment(np.where(allowed, distances, 1e9)), strict=True)
    return [(int(i), int(j)) for i, j in pairs if allowed[i, j]]
