"""Scan geometry and image grids. docs/conventions.md draws the axes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats, Ints
from sinospect.errors import InputError

WEDGE_STEPS = 8
"""A gap between two views that is this many usual steps wide is a missing wedge."""


def usual_step(gaps: Floats) -> float:
    """Return the usual one of the gaps between sorted angles, in which repeats do not count."""
    distinct = gaps[gaps > 1e-6]
    return float(np.quantile(distinct, 0.75)) if distinct.size else np.inf


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Geometry(ABC):
    """The angle of each view, the detector's width, and the column of the rotation axis.

    Every beam maps points in space to the detector with `project`, and pixels to rays with
    `rays`. In a parallel or a fan beam each row is a scan of its own, so z is the row.
    """

    angles_rad: Floats
    columns: int
    center: float

    def __post_init__(self) -> None:
        angles = np.array(self.angles_rad, dtype=np.float64)
        if angles.ndim != 1 or angles.size == 0 or not np.isfinite(angles).all():
            raise InputError(f"the angles must be a list of finite numbers, not {angles!r}")
        if not 0 <= self.center <= self.columns - 1:
            raise InputError(
                f"the centre {self.center:g} is off the detector; "
                f"give --center a column from 0 to {self.columns - 1}"
            )
        angles.flags.writeable = False
        object.__setattr__(self, "angles_rad", angles)
        object.__setattr__(self, "center", float(self.center))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Geometry) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[bytes, str]:
        return self.angles_rad.tobytes(), repr(self)

    def __repr__(self) -> str:
        first, last = np.rad2deg(self.angles_rad[[0, -1]])
        rest = ", ".join(f"{each.name}={getattr(self, each.name)}" for each in fields(self)[1:])
        return f"{type(self).__name__}({self.views} views from {first:g}° to {last:g}°, {rest})"

    @property
    def views(self) -> int:
        return len(self.angles_rad)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of a sinogram in this geometry."""
        return self.views, self.columns

    @cached_property
    def normals(self) -> Floats:
        """(views, 2): the unit vector along the detector in each view."""
        return np.stack([np.cos(self.angles_rad), np.sin(self.angles_rad)], axis=1)

    @abstractmethod
    def trace(self, points: ArrayLike) -> Floats:
        """Return the column that each point (..., 2), in px, falls on in each view (..., views)."""

    def project(self, points: ArrayLike) -> tuple[Floats, Floats]:
        """Return the columns and the rows (..., views) that points (..., 3), in px, fall on."""
        points = np.asarray(points, dtype=np.float64)
        columns = self.trace(points[..., :2])
        return columns, np.broadcast_to(points[..., 2:], columns.shape)

    def rays(
        self, view: int, rows: ArrayLike, columns: ArrayLike | None = None
    ) -> tuple[Floats, Floats]:
        """Return a point on each pixel's ray, and its unit direction, away from the source.

        Both are (rows, columns, 3), as (x, y, z) in px. The point is where the ray crosses the
        plane through the axis that faces the source. `rows` and `columns` list the pixels, and
        may be fractions; the default is every column.
        """
        columns = np.arange(self.columns) if columns is None else columns
        across, z = self.to_axis_plane(*np.meshgrid(columns, rows))
        sideways, upwards = self._slopes(across, z)
        cos, sin = self.normals[view]
        length = np.sqrt(1 + sideways**2 + upwards**2)
        directions = np.stack([sideways * cos - sin, sideways * sin + cos, upwards], axis=-1)
        return np.stack([across * cos, across * sin, z], axis=-1), directions / length[..., None]

    def to_axis_plane(self, columns: Floats, rows: Floats) -> tuple[Floats, Floats]:
        """Return where pixels' rays pass the axis: their signed distance from it, and their z."""
        return columns - self.center, np.asarray(rows, dtype=np.float64)

    def _slopes(self, across: Floats, z: Floats) -> tuple[Floats, Floats]:
        """Return how far rays go along the detector and up in z, for each px of depth."""
        return np.zeros_like(across), np.zeros_like(z)

    def select(self, views: slice | Ints) -> Self:
        """Return the geometry of some of the views."""
        return replace(self, angles_rad=self.angles_rad[views])

    @property
    def reach(self) -> float:
        """The distance in px from the axis to the farther end of the detector."""
        return max(self.center, self.columns - 1 - self.center)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ParallelBeam(Geometry):
    """At angle θ, the point (x, y) falls on column `center + x cos θ + y sin θ`."""

    @classmethod
    def from_degrees(cls, angles: ArrayLike, columns: int, center: float | None = None) -> Self:
        """Build a geometry from angles in degrees; the axis defaults to the middle column."""
        center = (columns - 1) / 2 if center is None else float(center)
        radians = np.deg2rad(np.asarray(angles, dtype=np.float64))
        return cls(angles_rad=radians, columns=columns, center=center)

    @classmethod
    def evenly(cls, views: int, columns: int, arc: float = 180.0, start: float = 0.0) -> Self:
        """Spread `views` over `arc` degrees from `start`, leaving the end out."""
        return cls.from_degrees(start + np.arange(views) * (arc / views), columns)

    def trace(self, points: ArrayLike) -> Floats:
        return self.center + np.asarray(points) @ self.normals.T

    @cached_property
    def _directions(self) -> tuple[Ints, Floats, int]:
        """The views ordered by angle modulo 180°, the gap after each, and the widest gap."""
        folded = self.angles_rad % np.pi
        order = np.argsort(folded, kind="stable")
        gaps = np.diff(folded[order], append=folded[order[0]] + np.pi)
        return order, gaps, int(gaps.argmax())

    @cached_property
    def view_weights_rad(self) -> Floats:
        """The share of the half turn that each view stands for. A missing wedge goes to none."""
        order, gaps, widest = self._directions
        gaps = gaps.copy()
        if self.views > 1:
            gaps[widest] = np.delete(gaps, widest).max()
        gaps[gaps > WEDGE_STEPS * usual_step(gaps)] = usual_step(gaps)
        weights = np.empty(self.views)
        weights[order] = (gaps + np.roll(gaps, 1)) / 2
        return weights

    @property
    def arc_rad(self) -> float:
        """The range of directions that the views cover: π for a complete scan."""
        return float(self.view_weights_rad.sum())

    @property
    def start_rad(self) -> float:
        """The angle at which the covered range of directions begins."""
        order, gaps, widest = self._directions
        if np.pi - self.arc_rad < gaps[widest] / 2:
            return float(self.angles_rad.min())
        return float(self.angles_rad[order[(widest + 1) % self.views]])

    @property
    def directions(self) -> int:
        """The number of distinct directions; opposite views share one."""
        return max(1, int((self._directions[1] > 1e-6).sum()))


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Square pixels of side `step` px. The top left one is centred on (left, top)."""

    left: float
    top: float
    rows: int
    columns: int
    step: float = 1.0

    @classmethod
    def centred(cls, rows: int, columns: int, step: float = 1.0) -> Self:
        """Return a grid with the rotation axis in its middle."""
        left, top = -(columns - 1) / 2 * step, (rows - 1) / 2 * step
        return cls(left=left, top=top, rows=rows, columns=columns, step=step)

    @classmethod
    def around(cls, points: Floats, margin: float, step: float = 1.0) -> Self:
        """Return a grid that holds the points (n, 2) with `margin` px to spare."""
        low, high = points.min(axis=0), points.max(axis=0)
        columns, rows = np.ceil((high - low + 2 * margin) / step).astype(int) + 1
        x, y = (low + high) / 2
        left, top = x - (columns - 1) / 2 * step, y + (rows - 1) / 2 * step
        return cls(left=left, top=top, rows=int(rows), columns=int(columns), step=step)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def x(self) -> Floats:
        """(1, columns): the x of each pixel centre."""
        return self.left + self.step * np.arange(self.columns, dtype=np.float64)[None, :]

    @property
    def y(self) -> Floats:
        """(rows, 1): the y of each pixel centre."""
        return self.top - self.step * np.arange(self.rows, dtype=np.float64)[:, None]

    def to_points(self, pixels: ArrayLike) -> Floats:
        """Turn (..., 2) pairs of (column, row) into (x, y)."""
        return np.asarray(pixels) * (self.step, -self.step) + (self.left, self.top)

    def to_pixels(self, points: ArrayLike) -> Floats:
        """Turn (..., 2) pairs of (x, y) into (column, row)."""
        return (np.asarray(points) - (self.left, self.top)) / (self.step, -self.step)

    def window(self, points: Floats, margin: int = 0) -> tuple[slice, slice]:
        """Return the rows and columns that hold the points, and `margin` pixels more."""
        pixels = self.to_pixels(points)
        left, top = np.maximum(np.floor(pixels.min(axis=0)).astype(int) - margin, 0)
        right, bottom = np.ceil(pixels.max(axis=0)).astype(int) + margin + 1
        return slice(top, max(top, bottom)), slice(left, max(left, right))

    def crop(self, rows: slice, columns: slice) -> Self:
        """Return the grid of `image[rows, columns]`."""
        top, bottom, _ = rows.indices(self.rows)
        left, right, _ = columns.indices(self.columns)
        x, y = self.to_points((left, top))
        return replace(self, left=x, top=y, rows=bottom - top, columns=right - left)
