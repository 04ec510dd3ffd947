"""The cone beam: a circular orbit and a flat detector."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.tomography.fan import FanBeam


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
