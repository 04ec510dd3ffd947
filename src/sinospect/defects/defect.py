"""One defect in the slice plane."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from sinospect.arrays import Floats

Kind = Literal["void", "inclusion"]
KINDS: tuple[Kind, Kind] = ("void", "inclusion")
"""Also the order of path lengths, wherever they are stacked."""

DEFAULT_MIN_SCORE = 0.5


@dataclass(frozen=True, kw_only=True)
class Defect:
    """One defect in the slice plane.

    `radius_px` is that of the disc of equal area. `length_px` and `width_px` are its extents
    along and across its principal axis, which lies `orientation_deg` (0..180) anticlockwise
    from x. `contrast` is its attenuation per px less that of its surroundings.
    """

    kind: Kind
    x_px: float
    y_px: float
    z_px: float = 0.0
    radius_px: float
    length_px: float
    width_px: float
    orientation_deg: float = 0.0
    contrast: float = float("nan")
    score: float = 1.0

    @property
    def area_px2(self) -> float:
        return float(np.pi * self.radius_px**2)

    @classmethod
    def from_outline(cls, kind: Kind, outline: Floats, contrast: float = float("nan")) -> Self:
        """Measure the polygon `outline` (n, 2), by Green's theorem."""
        origin = outline.mean(axis=0)
        here = outline - origin
        there = np.roll(here, -1, axis=0)
        cross = here[:, 0] * there[:, 1] - there[:, 0] * here[:, 1]
        area, both = cross.sum() / 2, here + there
        centre = cross @ both / (6 * area)
        second = sum((points.T * cross) @ points for points in (here, there, both)) / (24 * area)
        (xx, xy), (_, yy) = second - np.outer(centre, centre)
        angle = np.arctan2(2 * xy, xx - yy) / 2
        cos, sin = np.cos(angle), np.sin(angle)
        length, width = np.ptp(here @ [[cos, -sin], [sin, cos]], axis=0)
        return cls(
            kind=kind,
            x_px=float(origin[0] + centre[0]),
            y_px=float(origin[1] + centre[1]),
            radius_px=float(np.sqrt(abs(area) / np.pi)),
            length_px=float(length),
            width_px=float(width),
            orientation_deg=float(np.rad2deg(angle) % 180),
            contrast=float(contrast),
        )

    def scaled(self, factor: float) -> Self:
        """Return the defect with its place and size multiplied by `factor`."""
        lengths = ("x_px", "y_px", "radius_px", "length_px", "width_px")
        return replace(self, **{name: getattr(self, name) * factor for name in lengths})

    def ellipse(self, vertices: int = 48) -> Floats:
        """Return the outline (vertices, 2) of the ellipse with this length, width and place."""
        turn = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
        points = (self.length_px * np.cos(turn) + 1j * self.width_px * np.sin(turn)) / 2
        points = points * np.exp(1j * np.deg2rad(self.orientation_deg))
        return np.stack([self.x_px + points.real, self.y_px + points.imag], axis=1)
