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
from sinospect.tomography.geometry import WEDGE_STEPS, usual_step

_TAPER_RAD, _LEAST_WEDGE_RAD = np.deg2rad([30, 5])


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
    def _turn(self) -> tuple[Floats, Floats]:
        """Each view's share of the turn, and the start and the width of each missing wedge."""
        angles = self.angles_rad % (2 * np.pi)
        order = np.argsort(angles, kind="stable")
        gaps = np.diff(angles[order], append=angles[order[0]] + 2 * np.pi)
        usual, second = usual_step(gaps), np.sort(gaps)[-2:][0]
        missing = (gaps > WEDGE_STEPS * usual) & (gaps > _LEAST_WEDGE_RAD)
        missing |= (gaps > 2.5 * second) & (gaps > 4 * _LEAST_WEDGE_RAD)
        step = min(usual, second)
        wedges = np.stack([angles[order] + step / 2, gaps - step], axis=1)[missing]
        gaps[missing] = step
        shares = np.empty(self.views)
        shares[order] = (gaps + np.roll(gaps, 1)) / 2
        return shares, wedges

    @property
    def arc_rad(self) -> float:
        """How much of the turn the views cover."""
        return float(self._turn[0].sum())

    @property
    def full_turn(self) -> bool:
        return not len(self._turn[1])

    def clearance(self, angles_rad: Floats) -> Floats:
        """Return how far the source's angles lie from any missing wedge: 0 within one."""
        nearest = np.full(np.shape(angles_rad), np.inf)
        for start, width in self._turn[1]:
            past = (angles_rad - start) % (2 * np.pi)
            nearest = np.minimum(nearest, np.minimum(past - width, 2 * np.pi - past).clip(0))
        return nearest

    @property
    def _near(self) -> float:
        """The distance from the axis to the nearer end of the detector."""
        return self.columns - 1 - self.reach

    @property
    def _offset(self) -> bool:
        """Whether the longer side of the detector widens the field, as it can in a full turn."""
        return self.arc_rad > 2 * np.pi - _TAPER_RAD and self.reach > self._near + 2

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

    def redundancy(self, across: Floats) -> Floats:
        """Return (views, n): the angle in radians that each ray, by its `across`, stands for."""
        return self._turn[0][:, None] * self.share(self.angles_rad[:, None], across)

    def share(self, angles_rad: Floats, across: Floats) -> Floats:
        """Return how much of its line each ray stands for, by its view's angle and its `across`.

        A line that is measured from both ends is shared between the two rays, smoothly, so that
        the ends of a short scan and of an offset detector leave no edge (Parker, Med. Phys. 9(2),
        1982, in the form of Noo et al., Phys. Med. Biol. 47(14), 2002).
        """

        def rise(place: Floats, width: float) -> Floats:
            return np.sin(np.pi / 2 * (place / width).clip(0, 1)) ** 2

        opposite = angles_rad + np.pi - 2 * np.arctan(across / self.source_px)
        own, other = (rise(self.clearance(each), _TAPER_RAD) for each in (angles_rad, opposite))
        if self._offset:
            inwards = across * np.sign(self.columns - 1 - 2 * self.center)
            width = min(2 * self._near + 1, max(16, self.columns / 8))
            own = own * rise(self._near + 0.5 + inwards, width)
            other = other * rise(self._near + 0.5 - inwards, width)
        return own / np.maximum(own + other, 1e-30)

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
        whole = np.abs(matrix - matrix.round()).max() < 1e-7
        return cv2.warpAffine(
            np.asarray(image, dtype=np.float32),
            matrix,
            (other.columns, other.rows),
            flags=(cv2.INTER_NEAREST if whole else cv2.INTER_CUBIC) | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
