"""One defect, in a slice or in a volume."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import cv2
import numpy as np

from sinospect.arrays import Floats

Kind = Literal["void", "inclusion"]
KINDS: tuple[Kind, Kind] = ("void", "inclusion")
"""Also the order of path lengths, wherever they are stacked."""
ShapeClass = Literal["round", "irregular", "flat", "elongated"]
Location = Literal["enclosed", "surface", "cut"]

DEFAULT_MIN_SCORE = 0.5


@dataclass(frozen=True, kw_only=True, repr=False)
class Defect:
    """One defect in the slice plane.

    `radius_px` is that of the disc of equal area. `length_px` and `width_px` are its extents
    along and across its principal axis, which lies `orientation_deg` (0..180) anticlockwise
    from x. `contrast` is its attenuation per px less that of its surroundings.

    The rest is measured once a whole scan is inspected. `extent_px` is the greatest distance
    between two of its points. `depth_px` and `gap_px` are the least distances from its border to
    the part's surface and to the next defect, or NaN where the scan shows none. `location` says
    whether it is enclosed, reaches the surface, or is cut by the edge of the scan. `sphericity`
    is the outline of the equal disc, or the surface of the equal ball, over its own.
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
    extent_px: float = float("nan")
    depth_px: float = float("nan")
    gap_px: float = float("nan")
    sphericity: float = float("nan")
    shape: ShapeClass | None = None
    location: Location | None = None

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.kind} at x={self.x_px:.1f}, y={self.y_px:.1f}, "
            f"z={self.z_px:.1f}, radius_px={self.radius_px:.2f}, score={self.score:.2f})"
        )

    @property
    def area_px2(self) -> float:
        return float(np.pi * self.radius_px**2)

    @classmethod
    def from_outline(cls, kind: Kind, outline: Floats, contrast: float = float("nan")) -> Self:
        """Measure the polygon `outline` (n, 2), by Green's theorem."""
        origin = outline.mean(axis=0)
        here = outline - origin
        moments = cv2.moments(here.astype(np.float32).reshape(-1, 1, 2))
        area = moments["m00"]
        centre = np.array([moments["m10"], moments["m01"]]) / (area or 1)
        angle = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
        cos, sin = np.cos(angle), np.sin(angle)
        length, width = np.ptp(here @ [[cos, -sin], [sin, cos]], axis=0)
        return cls(
            kind=kind,
            x_px=float(origin[0] + centre[0]),
            y_px=float(origin[1] + centre[1]),
            radius_px=float(np.sqrt(area / np.pi)),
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


@dataclass(frozen=True, kw_only=True, repr=False)
class Body(Defect):
    """A defect in a volume. `z_px` is a detector row, and `radius_px` that of the equal ball.

    Length, width and orientation are those of its shadow along z, and `area_px2` is that of its
    largest section. A flat one has the unit normal (`normal_x`, `normal_y`, `normal_z`).
    """

    volume_px3: float
    height_px: float
    section_px2: float
    normal_x: float = float("nan")
    normal_y: float = float("nan")
    normal_z: float = float("nan")

    @property
    def area_px2(self) -> float:
        return self.section_px2
