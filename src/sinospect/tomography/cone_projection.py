"""Cone-beam projection by Joseph's method (IEEE Trans. Med. Imaging 1(3), 1982)."""

from dataclasses import replace

import cv2
import numpy as np
from numba import njit

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.parallel.threads import thread_map
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import Grid
from sinospect.tomography.lanes import LANES
from sinospect.tomography.stretching import add_stretched, stretch_margin

_RAYS_AT_ONCE = 16


def project_cone(
    volume: Floats, geometry: ConeBeam, grid: Grid | None = None, first_z: float = 0.0
) -> Floats:
    """Return the line integrals, in px, of a volume in a cone beam.

    Args:
        volume: Attenuation per px, (z, y, x). There is air all round it.
        geometry: The views and the detector.
        grid: The pixels of each slice. By default they are 1 px wide, about the axis.
        first_z: The z of the first slice. The others follow one px apart.

    Returns:
        float32 (views, rows, columns).

    Example:
        >>> geometry = ConeBeam.evenly(views=4, rows=9, columns=21, source_px=100)
        >>> float(project_cone(np.ones((9, 10, 10)), geometry)[0, 4, 10].round(3))
        10.0
    """
    volume = np.asarray(volume, dtype=np.float32)
    if volume.ndim != 3:
        raise InputError(f"expected a volume (z, y, x), not the shape {volume.shape}")
    grid = grid or Grid.centred(*volume.shape[1:])
    radius = np.hypot(np.abs(grid.x).max() + grid.step, np.abs(grid.y).max() + grid.step)
    if not radius < geometry.source_px:
        raise InputError(f"the source, {geometry.source_px:g} px from the axis, is in the volume")
    # A column of an upright detector is a vertical fan, whose rays all cross the same lines in z.
    height = max(geometry.center_row, geometry.rows - geometry.center_row)
    spare = int(np.hypot(height, geometry.reach) * abs(geometry.roll_rad) + 3)
    spare *= geometry.roll_rad != 0
    upright = replace(
        geometry,
        roll_rad=0.0,
        rows=-(-(geometry.rows + 2 * spare) // LANES) * LANES,
        columns=geometry.columns + 2 * spare,
        center=geometry.center + spare,
        center_row=geometry.center_row + spare,
    )
    steps = 1 + np.array([-radius, radius]) / geometry.source_px
    heights = np.arange(upright.rows) - upright.center_row
    reached = geometry.center_row - first_z + np.outer(steps, heights[[0, -1]])
    margin = stretch_margin(steps[1]) + 1
    before = max(0, margin - int(reached.min()))
    after = max(0, int(reached.max()) + margin - len(volume) + 1)
    lines = np.pad(volume.transpose(1, 2, 0), ((1, 1), (1, 1), (before, after)))
    # Rays step through the slices' rows, or through their columns, whichever they cross more of.
    tables = [np.ascontiguousarray(each) for each in (lines, lines.swapaxes(0, 1))]
    rise = np.array([geometry.center_row - first_z + before, heights[0]])
    slopes = (
        heights / np.hypot(geometry.source_px, np.arange(upright.columns) - upright.center)[:, None]
    )
    secants = np.sqrt(1 + slopes**2).astype(np.float32)
    projections = np.empty(geometry.projections_shape, np.float32)

    def fill(view: int) -> None:
        cos, sin = geometry.normals[view]
        points, directions = (each[0, :, :2] for each in upright.rays(view, [upright.center_row]))
        depths = directions @ (-sin, cos) / geometry.source_px
        places, strides = grid.to_pixels(points) + 1, directions / (grid.step, -grid.step)
        sums = np.zeros((upright.columns, upright.rows), np.float32)
        steep = np.abs(strides[:, 1]) >= np.abs(strides[:, 0])
        for table, chosen, (sideways, onwards) in zip(
            tables, (steep, ~steep), ((0, 1), (1, 0)), strict=True
        ):
            length = 1 / strides[chosen, onwards]
            way = -places[chosen, onwards] * length
            origins = places[chosen, sideways] + way * strides[chosen, sideways]
            rays = [
                origins,
                strides[chosen, sideways] * length,
                1 + way * depths[chosen],
                length * depths[chosen],
                np.abs(length),
            ]
            _sum_planes(table, np.flatnonzero(chosen), np.stack(rays, axis=1), rise, sums)
        projections[view] = upright.resample(cv2.transpose(sums * secants), geometry)

    list(thread_map(fill, range(geometry.views)))
    return projections


@njit(nogil=True, cache=True, fastmath=True)
def _sum_planes(table: Floats, columns: Floats, rays: Floats, rise: Floats, sums: Floats) -> None:
    """In plane p, a fan lies at `origin + p * across`, with its rays `step + p * growth` apart."""
    planes, width, depth = table.shape
    lines = table.reshape(-1, depth)
    for first in range(0, len(rays), _RAYS_AT_ONCE):
        for plane in range(1, planes - 1):
            for ray in range(first, min(first + _RAYS_AT_ONCE, len(rays))):
                place = rays[ray, 0] + plane * rays[ray, 1]
                if 0 <= place < width - 1:
                    step, left = rays[ray, 2] + plane * rays[ray, 3], int(place)
                    right = (place - left) * rays[ray, 4]
                    shares = np.float32(rays[ray, 4] - right), np.float32(right)
                    start = rise[0] + step * rise[1]
                    add_stretched(
                        sums, columns[ray], lines, plane * width + left, shares, start, step
                    )
