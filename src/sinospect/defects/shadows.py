"""The traces that defects in space cast on a cone beam's projections."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.defects.defect import Defect, Kind
from sinospect.defects.traces import Detections, Trace
from sinospect.tomography.cone import ConeBeam


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Shadow(Trace):
    """The rays that cross one defect, as flat indices into projections of `shape`.

    `lengths` is each ray's path through it in px, and `shares` the part of the ray's path through
    all defects that this is. `points` (n, 3) fill or outline the defect. `outline`, `lower` and
    `upper` are those of the defect as it is seen along z.
    """

    shape: tuple[int, int, int]
    rays: Ints
    lengths: Floats
    shares: Floats
    points: Floats

    def __repr__(self) -> str:
        return f"Shadow({self.kind}, {len(self.rays)} rays)"

    @classmethod
    def of(
        cls,
        kind: Kind,
        points: Floats,
        geometry: ConeBeam,
        rays: Ints,
        lengths: Floats,
        shares: Floats | float = 1.0,
        score: float = 1.0,
    ) -> Self:
        outline = cv2.convexHull(points[:, :2].astype(np.float32))[:, 0].astype(float)
        flat = Trace.from_outline(kind, outline, geometry, score)
        return cls(
            **vars(flat),
            shape=geometry.projections_shape,
            rays=rays,
            lengths=lengths,
            shares=np.broadcast_to(shares, rays.shape),
            points=points,
        )

    def mask(self, columns: int) -> Mask:
        """(views, rows, columns): the rays whose centre line crosses the defect."""
        mask = np.zeros(self.shape, dtype=bool)
        mask.ravel()[self.rays] = True
        return mask


def measure_in_space(
    kind: Kind, points: Floats, centre: Floats, volume_px3: float, contrast: float = float("nan")
) -> Defect:
    """Return the defect that `points` (n, 3) outline. Its radius is that of the equal ball."""
    _, sides, _ = cv2.minAreaRect(points[:, :2].astype(np.float32))
    x, y, z = centre.tolist()
    return Defect(
        kind=kind,
        x_px=x,
        y_px=y,
        z_px=z,
        radius_px=float(np.cbrt(3 / 4 / np.pi * volume_px3)),
        length_px=max(sides),
        width_px=min(sides),
        contrast=float(contrast),
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class ConeDetections(Detections):
    """The defects of one cone-beam scan, each with its shadow."""

    geometry: ConeBeam  # type: ignore[assignment]
    traces: tuple[Shadow, ...] = ()

    def mask(self) -> Mask:
        """(views, rows, columns): the rays that cross any defect."""
        mask = np.zeros(self.geometry.projections_shape, dtype=bool)
        for shadow in self.traces:
            mask.ravel()[shadow.rays] = True
        return mask
