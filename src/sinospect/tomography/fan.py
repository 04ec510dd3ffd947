"""The fan beam on a flat detector, and its rebinning to parallel rays."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.tomography.geometry import Geometry, ParallelBeam


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FanBeam(Geometry):
    """The source is `source_px` from the axis. One px is a detector pixel scaled to the axis."""

    source_px: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.source_px > self.reach:
            raise InputError(
                f"a source {self.source_px:.3g} px from the axis lies within the field of view; "
                "give the distances and the pixel size all in mm"
            )

    def trace(self, points: ArrayLike) -> Floats:
        points = np.asarray(points)
        depth = points @ (self.normals[:, ::-1] * (-1, 1)).T
        return self.center + points @ self.normals.T * self.source_px / (self.source_px + depth)

    def _slopes(self, across: Floats, z: Floats) -> tuple[Floats, Floats]:
        return across / self.source_px, np.zeros_like(z)


def to_parallel(sinogram: Floats, fan: FanBeam) -> tuple[Floats, ParallelBeam]:
    """Resort the rays into parallel views, with the same px and the axis on the same column.

    A scan short of a full turn loses half the fan's angle at either end.
    """
    angles = fan.angles_rad % (2 * np.pi)
    order = np.argsort(angles, kind="stable")
    gaps = np.diff(angles[order], prepend=angles[order[-1]] - 2 * np.pi)
    order = np.roll(order, -gaps.argmax())
    turned = (angles[order] - angles[order[0]]) % (2 * np.pi)
    slant = np.arcsin((np.arange(fan.columns) - fan.center) / fan.source_px)
    if gaps.max() <= 2 * np.sort(gaps)[-2]:
        parallel = turned
        wanted = (parallel[:, None] + slant) % (2 * np.pi)
        order, turned = np.append(order, order[0]), np.append(turned, 2 * np.pi)
    else:
        parallel = turned[(turned + slant[0] >= 0) & (turned + slant[-1] <= turned[-1])]
        wanted = parallel[:, None] + slant
    if len(parallel) < 2:
        raise InputError(
            f"an arc of {np.rad2deg(turned[-1]):.3g}° is no wider than the fan; check --angles"
        )
    views = np.interp(wanted, turned, np.arange(len(turned))).astype(np.float32)
    columns = np.broadcast_to(fan.center + fan.source_px * np.tan(slant), views.shape)
    rebinned = cv2.remap(
        np.asarray(sinogram[order], dtype=np.float32),
        np.ascontiguousarray(columns, dtype=np.float32),
        views,
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    first = angles[order[0]]
    return rebinned, ParallelBeam(
        angles_rad=first + parallel, columns=fan.columns, center=fan.center
    )
