"""Projections (views, rows, columns) on an upright detector, and how points fall on them."""

from typing import NamedTuple, Self

import cv2
import numpy as np
from numba import njit

from sinospect.arrays import Floats
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.fan import FanBeam
from sinospect.tomography.geometry import Geometry

BLUR_PX = 0.8
"""The σ by which a detector is taken to blur."""


class Beam(NamedTuple):
    """A geometry without roll, as Numba takes it. `fan` and `cone` are 1 / source_px, or 0."""

    normals: Floats
    center: float
    center_row: float
    fan: float
    cone: float

    @classmethod
    def of(cls, geometry: Geometry) -> Self:
        fan = 1 / geometry.source_px if isinstance(geometry, FanBeam) else 0.0
        if isinstance(geometry, ConeBeam):
            return cls(geometry.normals, geometry.center, geometry.center_row, fan, fan)
        return cls(geometry.normals, geometry.center, 0.0, fan, 0.0)


@njit(nogil=True, cache=True, fastmath=True, inline="always")
def locate(beam: Beam, view: int, x: float, y: float) -> tuple[float, float, float]:
    """Return the column of an upright line, and its magnifications across and along the axis."""
    cos, sin = beam.normals[view, 0], beam.normals[view, 1]
    across = 1 / max(1 + beam.fan * (y * cos - x * sin), 0.05)
    return beam.center + across * (x * cos + y * sin), across, across if beam.cone else 1.0


def filtered(views: Floats, across: Floats, down: Floats | None = None) -> Floats:
    """Filter each projection along its rows and, by default with the same kernel, down them.

    A kernel that sums to 1 continues the edges, and any other finds nothing beyond them.
    """
    views, down = np.asarray(views, dtype=np.float32), across if down is None else down
    border = cv2.BORDER_CONSTANT if across.sum() > 1.001 else cv2.BORDER_REPLICATE
    if views.shape[1] == 1:
        return cv2.sepFilter2D(views[:, 0], -1, across, np.ones(1), borderType=border)[:, None]
    result = np.empty(views.shape, np.float32)
    for view, out in zip(views, result, strict=True):
        cv2.sepFilter2D(view, -1, across, down, out, borderType=border)
    return result


def bell(sigma: float) -> Floats:
    """Return a Gaussian kernel whose peak is 1."""
    reach = np.ceil(3 * sigma)
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)


def blurred(views: Floats, sigma: float, down: float | None = None) -> Floats:
    return filtered(views, *(bell(each) / bell(each).sum() for each in (sigma, down or sigma)))


def widened(views: Floats, reach: int) -> Floats:
    """Return the greatest value within `reach` pixels, in each projection."""
    side = 2 * reach + 1
    if views.shape[1] == 1:
        return cv2.dilate(views[:, 0], np.ones((1, side), np.uint8))[:, None]
    return np.stack([cv2.dilate(view, np.ones((side, side), np.uint8)) for view in views])


def upright(views: Floats, geometry: Geometry, first_row: int) -> Floats:
    """Take a cone beam's roll out of some rows of its projections, in place."""
    if not isinstance(geometry, ConeBeam):
        return views
    return unrolled(views, geometry.roll_rad, (geometry.center, geometry.center_row - first_row))


def unrolled(views: Floats, roll_rad: float, pivot: tuple[float, float]) -> Floats:
    """Turn each projection back about the (column, row) `pivot`, in place."""
    if abs(roll_rad) * views.shape[2] > 0.1:
        turn, size = cv2.getRotationMatrix2D(pivot, np.rad2deg(roll_rad), 1), views.shape[:0:-1]
        for view in views:
            view[:] = cv2.warpAffine(view, turn, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    return views


def scatter(values: Floats) -> float:
    """Return the standard deviation about 0 of normal values, of which half may be outliers."""
    return float(np.quantile(np.abs(values), 0.4)) / 0.524 if values.size else 0.0
