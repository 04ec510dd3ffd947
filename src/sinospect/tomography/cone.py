"""The cone beam: a circular orbit and a flat detector."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.tomography.fan import FanBeam

_TAPER_RAD = np.deg2rad(30)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ConeBeam(FanBeam):
    """The fan beam with a height: the source faces `center_row` of the detector's `rows`.

    With `m = source_px / (source_px - x sin θ + y cos θ)`, a point lies `u = m (x cos θ + y sin θ)`
    beside the axis and `v = m (z - center_row)` along it. The detector is turned in its plane by
    `roll_rad`, so the point falls on column `center + u cos(roll) - v sin(roll)` and row
    `center_row + u sin(roll) + v cos(roll)`. `trace` and `shape` are those of the source's plane.
    """

    rows: int
    center_row: float
    roll_rad: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (np.isfinite(self.center_row) and abs(self.roll_rad) < np.pi / 4):
            raise InputError(
                f"the centre row ({self.center_row:g}) must be a number, and the roll "
                f"({np.rad2deg(self.roll_rad):g}°) less than 45°"
            )
        for name in ("source_px", "center_row", "roll_rad"):
            object.__setattr__(self, name, float(getattr(self, name)))

    @classmethod
    def evenly(
        cls, views: int, rows: int, columns: int, source_px: float, arc: float = 360.0
    ) -> Self:
        """Spread `views` over `arc` degrees, leaving the end out, on a centred detector."""
        return cls(
            angles_rad=np.deg2rad(np.arange(views) * (arc / views)),
            columns=columns,
            center=(columns - 1) / 2,
            rows=rows,
            center_row=(rows - 1) / 2,
            source_px=source_px,
        )

    @property
    def projections_shape(self) -> tuple[int, int, int]:
        return self.views, self.rows, self.columns

    def project(self, points: ArrayLike) -> tuple[Floats, Floats]:
        points = np.asarray(points, dtype=np.float64)
        depth = points[..., :2] @ (self.normals[:, ::-1] * (-1, 1)).T
        scale = self.source_px / (self.source_px + depth)
        across = scale * (points[..., :2] @ self.normals.T)
        return self.to_detector(
            across, self.center_row + scale * (points[..., 2:] - self.center_row)
        )

    def to_detector(self, across: Floats, z: Floats) -> tuple[Floats, Floats]:
        """Return the columns and the rows of places in the axis' plane; see `to_axis_plane`."""
        cos, sin, along = np.cos(self.roll_rad), np.sin(self.roll_rad), z - self.center_row
        return (
            self.center + across * cos - along * sin,
            self.center_row + across * sin + along * cos,
        )

    def to_axis_plane(self, columns: Floats, rows: Floats) -> tuple[Floats, Floats]:
        cos, sin = np.cos(self.roll_rad), np.sin(self.roll_rad)
        right, down = columns - self.center, rows - self.center_row
        return right * cos + down * sin, self.center_row + down * cos - right * sin

    def _slopes(self, across: Floats, z: Floats) -> tuple[Floats, Floats]:
        return across / self.source_px, (z - self.center_row) / self.source_px

    @cached_property
    def _turn(self) -> tuple[Floats, Floats, float]:
        """Each view's angle past the start of the arc, its share of the arc, and the arc."""
        angles = self.angles_rad % (2 * np.pi)
        order = np.argsort(angles, kind="stable")
        gaps = np.diff(angles[order], prepend=angles[order[-1]] - 2 * np.pi)
        order, gaps = (np.roll(each, -gaps.argmax()) for each in (order, gaps))
        if self.views > 1 and gaps[0] > 2.5 * gaps[1:].max():
            gaps[0] = gaps[1:].max()
        turned, shares = np.empty((2, self.views))
        turned[order], shares[order] = gaps.cumsum() - gaps[0] / 2, (gaps + np.roll(gaps, -1)) / 2
        return turned, shares, float(gaps.sum())

    @property
    def arc_rad(self) -> float:
        """The part of the turn that the views cover."""
        return self._turn[2]

    @property
    def full_turn(self) -> bool:
        return self.arc_rad > 2 * np.pi - 1e-6

    @property
    def _near(self) -> float:
        """The distance from the axis to the nearer end of the detector."""
        return self.columns - 1 - self.reach

    @property
    def _offset(self) -> bool:
        """Whether the longer side of the detector widens the field, as it can in a full turn."""
        return self.full_turn and self.reach > self._near + 2

    @property
    def field_radius(self) -> float:
        """The radius in px of the cylinder about the axis that is reconstructed."""
        half_width = (self.reach if self._offset else self._near) + 0.5
        return float(self.source_px * np.sin(np.arctan(half_width / self.source_px)))

    def seen_radius(self, z: ArrayLike) -> Floats:
        """Return, for each z, the radius in px within which points stay on the detector's rows.

        It is the field's radius in the middle, and falls to 0 at the top and the bottom.
        """
        tilt = self.reach * abs(np.sin(self.roll_rad))
        top, bottom = -0.5 + tilt, self.rows - 0.5 - tilt
        radii = [
            self.source_px * room / max(abs(edge - self.center_row), 1e-9)
            for edge, room in ((top, np.subtract(z, top)), (bottom, np.subtract(bottom, z)))
        ]
        return np.minimum(*radii).clip(0, self.field_radius)

    def redundancy(self, across: Floats, views: slice = slice(None)) -> Floats:
        """Return (views, n): the angle in radians that each ray, by its `across`, stands for.

        A line that is measured from both ends is shared between the two rays, smoothly, so that
        the ends of a short scan and of an offset detector leave no edge (Parker, Med. Phys. 9(2),
        1982, in the form of Noo et al., Phys. Med. Biol. 47(14), 2002).
        """
        turned, shares = (each[views, None] for each in self._turn[:2])

        def rise(place: Floats, width: float) -> Floats:
            return np.sin(np.pi / 2 * (place / width).clip(0, 1)) ** 2

        if self._offset:
            inwards = across * np.sign(self.columns - 1 - 2 * self.center)
            width = min(2 * self._near + 1, max(16, self.columns / 8))
            own, other = (rise(self._near + 0.5 + side * inwards, width) for side in (1, -1))
        elif self.full_turn:
            own = other = np.ones_like(across)
        else:
            opposite = (turned + np.pi - 2 * np.arctan(across / self.source_px)) % (2 * np.pi)
            own, other = (
                rise(np.minimum(each, self.arc_rad - each), min(_TAPER_RAD, self.arc_rad / 2))
                for each in (turned, opposite)
            )
        return shares * own / (own + other)

    def upright(self) -> Self:
        """Return a detector without roll that covers this one, and has the axis near its middle."""
        before = int(np.ceil(self.reach - self.center)) + 2
        after = int(np.ceil(self.reach - (self.columns - 1 - self.center))) + 2
        columns = before + self.columns + after
        return replace(self, columns=columns, center=self.center + before, roll_rad=0.0)

    def resample(self, image: Floats, other: "ConeBeam") -> Floats:
        """Return a projection as the detector `other` would see it. Its edges are continued."""
        across, z = other.to_axis_plane(np.array([1, 0, 0]), np.array([0, 1, 0]))
        matrix = np.array(self.to_detector(across, z - other.center_row + self.center_row))
        matrix[:, :2] -= matrix[:, 2:]
        whole = np.allclose(matrix, matrix.round(), rtol=0, atol=1e-7)
        return cv2.warpAffine(
            np.asarray(image, dtype=np.float32),
            matrix,
            (other.columns, other.rows),
            flags=(cv2.INTER_NEAREST if whole else cv2.INTER_CUBIC) | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
