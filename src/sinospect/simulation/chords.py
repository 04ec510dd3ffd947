"""The kernel that cuts a detector's rays with unit solids, one row of pixels at a time."""

from typing import Any

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints

FORMS = ("ellipsoid", "box", "cylinder", "pyramid")

_NEVER = 1e30
_OPTIONS: dict[str, Any] = {"nogil": True, "cache": True, "fastmath": True, "error_model": "numpy"}
# Each face is (a, b, c, d), with a u + b v + c w ≤ d inside. A cylinder has the first two.
_BOX = np.c_[np.repeat(np.eye(3)[::-1], 2, axis=0) * np.tile([[1], [-1]], (3, 1)), np.ones(6)]
_PYRAMID = np.array([[0.0, 0, -1, 1], [2, 0, 1, 1], [-2, 0, 1, 1], [0, 2, 1, 1], [0, -2, 1, 1]])


@njit(**_OPTIONS)
def add_chords(
    out: Floats,
    windows: Ints,
    forms: Ints,
    beams: Floats,
    directions: Floats,
    offsets: Floats,
    weight: float,
) -> None:
    """Add the chords of the intersection of `forms`, within each view's window.

    `beams` (views, forms, 6, 3) holds the rays in each form's own units, and `directions` (3, 3)
    their directions in px: at pixel (0, 0), and their steps by column and by row.
    """
    spans = np.empty((2, out.shape[2]))
    for view in range(len(out)):
        left, right, top, bottom = windows[view]
        enter, leave = spans[0, : right - left], spans[1, : right - left]
        for row in range(top, bottom):
            line = out[view, row, left:right]
            for ray in range(len(offsets)):
                u, v = left + offsets[ray, 0], row + offsets[ray, 1]
                enter[:], leave[:] = -_NEVER, _NEVER
                for k in range(len(forms)):
                    point, way = _row(beams[view, k, :3], u, v), _row(beams[view, k, 3:], u, v)
                    if forms[k] in (0, 2):
                        _cut_round(enter, leave, point, way, 1.0 if forms[k] == 0 else 0.0)
                    faces = _PYRAMID if forms[k] == 3 else _BOX[: (0, 6, 2)[forms[k]]]
                    for face in range(len(faces)):
                        _cut_flat(enter, leave, point, way, faces[face])
                x, y, z, dx, dy, dz = _row(directions, u, v)
                for j in range(len(line)):
                    length = np.sqrt((x + j * dx) ** 2 + (y + j * dy) ** 2 + (z + j * dz) ** 2)
                    line[j] += weight * length * max(0.0, leave[j] - enter[j])


@njit(inline="always", **_OPTIONS)
def _row(linear: Floats, u: float, v: float) -> tuple[float, ...]:
    """Return a vector at pixel (u, v), and its step to the next column."""
    return (
        linear[0, 0] + u * linear[1, 0] + v * linear[2, 0],
        linear[0, 1] + u * linear[1, 1] + v * linear[2, 1],
        linear[0, 2] + u * linear[1, 2] + v * linear[2, 2],
        linear[1, 0],
        linear[1, 1],
        linear[1, 2],
    )


@njit(**_OPTIONS)
def _cut_round(
    enter: Floats, leave: Floats, p: tuple[float, ...], d: tuple[float, ...], third: float
) -> None:
    """Cut with u² + v² + third · w² ≤ 1."""
    for j in range(len(enter)):
        u, v, w = p[0] + j * p[3], p[1] + j * p[4], third * (p[2] + j * p[5])
        du, dv, dw = d[0] + j * d[3], d[1] + j * d[4], third * (d[2] + j * d[5])
        inverse = 1 / (du * du + dv * dv + dw * dw + 1e-20)
        nearest = -(u * du + v * dv + w * dw) * inverse
        half = np.sqrt(max(0.0, nearest**2 - (u * u + v * v + w * w - 1) * inverse))
        enter[j], leave[j] = max(enter[j], nearest - half), min(leave[j], nearest + half)


@njit(**_OPTIONS)
def _cut_flat(
    enter: Floats, leave: Floats, p: tuple[float, ...], d: tuple[float, ...], face: Floats
) -> None:
    a, b, c = face[0], face[1], face[2]
    room, room_step = face[3] - (a * p[0] + b * p[1] + c * p[2]), a * p[3] + b * p[4] + c * p[5]
    rate, rate_step = a * d[0] + b * d[1] + c * d[2], a * d[3] + b * d[4] + c * d[5]
    for j in range(len(enter)):
        slope = rate + j * rate_step
        crossing = (room - j * room_step) / (slope if abs(slope) > 1e-12 else 1e-12)
        leaves = slope >= -1e-12
        enter[j] = max(enter[j], -_NEVER if leaves else crossing)
        leave[j] = min(leave[j], crossing if leaves else _NEVER)
