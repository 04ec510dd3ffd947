"""Where a part lies, compared with the reference part."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats


@dataclass(frozen=True)
class Pose:
    """The reference, turned anticlockwise about the axis and then shifted by (x, y, z) px.

    `center_px` is how far the axis has moved along the detector since the reference's scan.
    """

    turn_rad: float = 0.0
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    center_px: float = 0.0

    @property
    def rotation(self) -> Floats:
        cos, sin = np.cos(self.turn_rad), np.sin(self.turn_rad)
        return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])

    def to_scan(self, points: ArrayLike) -> Floats:
        """Turn points (..., 3) of the reference into those of the scan."""
        return np.asarray(points) @ self.rotation.T + (self.x, self.y, self.z)

    def to_reference(self, points: ArrayLike) -> Floats:
        """Turn points (..., 3) of the scan into those of the reference."""
        return (np.asarray(points) - (self.x, self.y, self.z)) @ self.rotation

    def record(self) -> dict[str, float]:
        """Return the pose as plain JSON, with its turn between -180° and 180°."""
        turn = (np.rad2deg(self.turn_rad) + 180) % 360 - 180
        shifts = {"x_px": self.x, "y_px": self.y, "z_px": self.z, "center_px": self.center_px}
        return {name: round(float(v), 3) + 0.0 for name, v in ({"turn_deg": turn} | shifts).items()}
