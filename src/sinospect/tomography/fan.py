"""The fan beam on a flat detector, and its rebinning to parallel rays."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from sinospect.arrays import Floats, Ints
from sinospect.errors import InputError
from sinospect.tomography.geometry import WEDGE_STEPS, Geometry, ParallelBeam, usual_step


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

    Half the fan's angle is lost on either side of each missing wedge.
    """
    angles = fan.angles_rad % (2 * np.pi)
    order = np.argsort(angles, kind="stable")
    gaps = np.diff(angles[order], prepend=angles[order[-1]] - 2 * np.pi)
    order = np.roll(order, -gaps.argmax())
    turned = np.append((angles[order] - angles[order[0]]) % (2 * np.pi), 2 * np.pi)
    gaps = np.diff(turned)
    missing = gaps > WEDGE_STEPS * usual_step(gaps)
    missing[-1] |= gaps[-1] > 2 * gaps[:-1].max(initial=0)
    slant = np.arcsin((np.arange(fan.columns) - fan.center) / fan.source_px)
    parallel = turned[:-1]
    for start, gap in zip(turned[:-1][missing], gaps[missing], strict=True):
        into = (parallel + slant[-1] - start) % (2 * np.pi)
        parallel = parallel[into >= gap + slant[-1] - slant[0]]
    if len(parallel) < 2:
        raise InputError(
            f"an arc of {np.rad2deg(turned[-2]):.3g}° is no wider than the fan; check --angles"
        )
    columns = np.clip(fan.center + fan.source_px * np.tan(slant), 0, fan.columns - 1)
    views = np.ascontiguousarray(sinogram, dtype=np.float32)
    rebinned = _resorted(views, np.append(order, order[0]), turned, parallel, slant, columns)
    return rebinned, ParallelBeam(
        angles_rad=angles[order[0]] + parallel, columns=fan.columns, center=fan.center
    )


@njit(nogil=True, cache=True, fastmath=True)
def _resorted(
    sinogram: Floats, order: Ints, turned: Floats, wanted: Floats, slant: Floats, columns: Floats
) -> Floats:
    """Read `columns` at the angles `wanted + slant`. View `order[k]` is at `turned[k]`."""
    rebinned = np.empty((len(wanted), len(columns)), np.float32)
    lefts = np.minimum(columns.astype(np.int64), len(columns) - 2)
    for view in range(len(wanted)):
        k = -1
        for column, left in enumerate(lefts):
            angle = wanted[view] + slant[column]
            angle += 2 * np.pi if angle < 0 else -2 * np.pi if angle >= 2 * np.pi else 0
            if k < 0 or angle < turned[k]:
                k = max(np.searchsorted(turned, angle) - 1, 0)
            while k < len(turned) - 2 and angle >= turned[k + 1]:
                k += 1
            on = (angle - turned[k]) / max(turned[k + 1] - turned[k], 1e-12)
            across, one, other = columns[column] - left, order[k], order[k + 1]
            a = sinogram[one, left] + across * (sinogram[one, left + 1] - sinogram[one, left])
            b = sinogram[other, left] + across * (sinogram[other, left + 1] - sinogram[other, left])
            rebinned[view, column] = a + on * (b - a)
    return rebinned
