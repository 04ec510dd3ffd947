"""Ellipses and polygons, whose projections have a closed form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from sinospect.arrays import Floats
from sinospect.defects import Defect, Kind, Trace
from sinospect.tomography.geometry import ParallelBeam


def as_points(plane: np.ndarray) -> Floats:
    """Turn complex numbers x + iy into (n, 2) points."""
    return np.stack([plane.real, plane.imag], axis=-1)


@dataclass(frozen=True)
class Ellipse:
    """Half-axes a ≥ b in px, with a turned `angle_rad` anticlockwise from x."""

    x: float
    y: float
    a: float
    b: float
    angle_rad: float = 0.0

    @cached_property
    def outline(self) -> Floats:
        return self.measure("void").ellipse(64)

    def measure(self, kind: Kind, contrast: float = float("nan")) -> Defect:
        return Defect(
            kind=kind,
            x_px=float(self.x),
            y_px=float(self.y),
            radius_px=float(np.sqrt(self.a * self.b)),
            length_px=float(2 * self.a),
            width_px=float(2 * self.b),
            orientation_deg=float(np.rad2deg(self.angle_rad) % 180),
            contrast=float(contrast),
        )

    def trace(self, kind: Kind, geometry: ParallelBeam) -> Trace:
        turn = geometry.angles_rad - self.angle_rad
        half = np.hypot(self.a * np.cos(turn), self.b * np.sin(turn))
        middle = geometry.trace((self.x, self.y))
        return Trace(kind=kind, lower=middle - half, upper=middle + half, outline=self.outline)

    def add_chords(self, out: Floats, geometry: ParallelBeam, weight: float = 1.0) -> None:
        """Add `weight` times each ray's path length through the shape to the sinogram `out`."""
        row = np.array([[self.x, self.y, self.a, self.b, self.angle_rad, weight]], dtype=float)
        add_ellipses(out, geometry.normals, geometry.center, row, False)


@dataclass(frozen=True, eq=False)
class Polygon:
    """A polygon (n, 2) that does not cross itself. It need not be convex."""

    outline: Floats

    def measure(self, kind: Kind, contrast: float = float("nan")) -> Defect:
        return Defect.from_outline(kind, self.outline, contrast)

    def trace(self, kind: Kind, geometry: ParallelBeam) -> Trace:
        return Trace.from_outline(kind, self.outline, geometry)

    def add_chords(self, out: Floats, geometry: ParallelBeam, weight: float = 1.0) -> None:
        """Add `weight` times each ray's path length through the shape to the sinogram `out`."""
        outline = np.ascontiguousarray(self.outline, dtype=float)
        _add_polygon(out, geometry.normals, geometry.center, outline, float(weight))


Shape = Ellipse | Polygon


def rectangle(x: float, y: float, a: float, b: float, angle_rad: float = 0.0) -> Polygon:
    """Return the rectangle with half-sides a and b."""
    corners = np.array([a + 1j * b, -a + 1j * b, -a - 1j * b, a - 1j * b])
    return Polygon(as_points(x + 1j * y + corners * np.exp(1j * angle_rad)))


@njit(nogil=True, cache=True, fastmath=True)
def add_ellipses(out: Floats, normals: Floats, center: float, table: Floats, soft: bool) -> None:
    """Project rows of (x, y, a, b, angle, weight). Soft ones fade to their rim as (1 − r²)²."""
    for x, y, a, b, angle, weight in table:
        axis_x, axis_y = np.cos(angle), np.sin(angle)
        for view in range(len(normals)):
            cos, sin = normals[view, 0], normals[view, 1]
            along, across = cos * axis_x + sin * axis_y, sin * axis_x - cos * axis_y
            half = np.sqrt((a * along) ** 2 + (b * across) ** 2)
            middle = center + x * cos + y * sin
            peak = 2 * weight * a * b / half
            first = max(0, int(np.ceil(middle - half)))
            line = out[view, first : max(first, int(np.floor(middle + half)) + 1)]
            for k in range(len(line)):
                left = max(0.0, 1 - ((first + k - middle) / half) ** 2)
                line[k] += peak * np.sqrt(left) * (8 / 15 * left * left if soft else 1.0)


@njit(nogil=True, cache=True, fastmath=True)
def _add_polygon(
    out: Floats, normals: Floats, center: float, points: Floats, weight: float
) -> None:
    """A chord is the depth at which a ray leaves, less the depth at which it enters."""
    area = 0.0
    for k in range(len(points)):
        area += points[k - 1, 0] * points[k, 1] - points[k, 0] * points[k - 1, 1]
    for view in range(len(normals)):
        cos, sin = normals[view, 0], normals[view, 1]
        u0 = center + points[-1, 0] * cos + points[-1, 1] * sin
        depth0 = points[-1, 1] * cos - points[-1, 0] * sin
        for k in range(len(points)):
            u1 = center + points[k, 0] * cos + points[k, 1] * sin
            depth1 = points[k, 1] * cos - points[k, 0] * sin
            first = max(0, int(np.ceil(min(u0, u1))))
            line = out[view, first : max(first, int(np.ceil(max(u0, u1))))]
            if len(line):
                signed = weight if (u1 < u0) == (area > 0) else -weight
                slope = (depth1 - depth0) / (u1 - u0)
                for j in range(len(line)):
                    line[j] += signed * (depth0 + slope * (first + j - u0))
            u0, depth0 = u1, depth1
