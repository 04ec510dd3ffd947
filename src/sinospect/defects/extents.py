"""How far defects reach: in any direction, along given axes, and towards the edge of the field."""

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints
from sinospect.defects.run_sums import by_owner, even_directions
from sinospect.defects.voxels import Voxels
from sinospect.volumes.runs import FIRST, LAST, OWNER, ROW, Z

_DIRECTIONS = 1000
"""The widest of so many directions falls short of the greatest extent by at most 0.2%."""


def spans(voxels: Voxels, last_slices: Ints, angles_rad: Floats) -> Floats:
    """Return (4, defects), in px between the centres of voxels.

    The rows are the greatest extent, the extents along and across each defect's angle in the
    slice plane, and how far the defect reaches beyond the field of view.
    """
    found, held = np.zeros((4, voxels.count)), np.empty((0, 4), np.int32)
    padded = np.pad(voxels.field_px, 1, "edge")
    field = np.minimum(np.minimum(padded[:-2], padded[2:]), voxels.field_px)
    for table in voxels.defects:
        held = by_owner(np.concatenate([held, _corners(by_owner(table))]))
        ended = last_slices[held[:, OWNER]] <= table[:, Z].max()
        corners, held = held[ended], held[~ended]
        if not len(corners):
            continue
        starts = np.flatnonzero(np.diff(corners[:, OWNER], prepend=-1))
        points = (corners[:, Z:] * (1, -1, 1) + voxels.corner) * voxels.spacing
        plane = (points[:, 2] + 1j * points[:, 1]) * np.exp(-1j * angles_rad)[corners[:, OWNER]]
        along = np.stack([plane.real, plane.imag, abs(plane) - field[corners[:, Z]]])
        most, least = (each.reduceat(along, starts, axis=1) for each in (np.maximum, np.minimum))
        found[:, corners[starts, OWNER]] = [diameters(points, starts), *(most - least)[:2], most[2]]
    return found


def diameters(points: Floats, starts: Ints) -> Floats:
    """Return the greatest distance within each group of points (n, 3) that begins at `starts`."""
    return _diameters(points, np.append(starts, len(points)), even_directions(_DIRECTIONS, True))


@njit(nogil=True, cache=True)
def _corners(runs: Ints) -> Ints:
    """Return (owner, z, row, column) of the corners of each section's convex hull.

    The runs are in order, so Andrew's monotone chain needs one pass for each side.
    """
    corners, top, start = np.empty((2 * len(runs), 4), np.int32), 0, 0
    for stop in range(1, len(runs) + 1):
        owner, z = runs[start, OWNER], runs[start, Z]
        if stop < len(runs) and runs[stop, OWNER] == owner and runs[stop, Z] == z:
            continue
        for end, outwards in ((FIRST, -1), (LAST, 1)):
            base = top
            for k in range(start, stop):
                row, column = runs[k, ROW], runs[k, end]
                if start <= k + outwards < stop and runs[k + outwards, ROW] == row:
                    continue
                while top - base >= 2:
                    down, right = row - corners[top - 2, 2], column - corners[top - 2, 3]
                    bulge = (corners[top - 1, 3] - corners[top - 2, 3]) * down
                    if outwards * (bulge - (corners[top - 1, 2] - corners[top - 2, 2]) * right) > 0:
                        break
                    top -= 1
                corners[top, 0], corners[top, 1], corners[top, 2] = owner, z, row
                corners[top, 3] = column
                top += 1
        start = stop
    return corners[:top]


@njit(nogil=True, cache=True, fastmath=True)
def _diameters(points: Floats, bounds: Ints, directions: Floats) -> Floats:
    found = np.zeros(len(bounds) - 1)
    for group in range(len(found)):
        own, most = points[bounds[group] : bounds[group + 1]], 0.0
        if len(own) <= 2 * len(directions):
            for k in range(len(own)):
                z, y, x = own[k, 0], own[k, 1], own[k, 2]
                for j in range(k):
                    square = (own[j, 0] - z) ** 2 + (own[j, 1] - y) ** 2 + (own[j, 2] - x) ** 2
                    most = max(most, square)
        else:
            for k in range(len(directions)):
                z, y, x = directions[k, 0], directions[k, 1], directions[k, 2]
                low, high, one, other = 1e30, -1e30, 0, 0
                for j in range(len(own)):
                    along = own[j, 0] * z + own[j, 1] * y + own[j, 2] * x
                    if along < low:
                        low, one = along, j
                    if along > high:
                        high, other = along, j
                square = 0.0
                for axis in range(3):
                    square += (own[one, axis] - own[other, axis]) ** 2
                most = max(most, square)
        found[group] = np.sqrt(most)
    return found
