"""Cone-beam reconstruction (Feldkamp, Davis and Kress, J. Opt. Soc. Am. A 1(6), 1984)."""

from typing import Any

import cv2
import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints
from sinospect.errors import InputError
from sinospect.parallel.threads import run_in_blocks, thread_map
from sinospect.tomography.backprojection import ramp_filter
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import Grid
from sinospect.tomography.lanes import LANES
from sinospect.tomography.stretching import add_stretched, stretch_margin

SLAB = 4 * LANES
"""The most slices that are backprojected together."""
_TILE, _VIEWS_AT_ONCE = 8, 32


def fdk(
    projections: Any,
    geometry: ConeBeam,
    grid: Grid | None = None,
    rows: range | None = None,
    blur: float = 0.0,
) -> Floats:
    """Reconstruct attenuation per px from the line integrals of a cone-beam scan.

    Full turns, short scans and offset detectors are weighted as the geometry requires.

    Args:
        projections: Line integrals (views, rows, columns).
        geometry: How they were taken.
        grid: The pixels of each slice. By default one for each column, about the axis.
        rows: The z of the slices, one px apart. By default one for each detector row.
        blur: The σ, in px, of a Gaussian that softens the ramp filter.

    Returns:
        float32 (z, y, x), which is 0 beyond `geometry.field_radius`. Beyond
        `geometry.seen_radius(z)`, the part is taken to go on as in the detector's last row.

    Example:
        >>> geometry = ConeBeam.evenly(views=90, rows=32, columns=48, source_px=150)
        >>> fdk(np.zeros(geometry.projections_shape), geometry).shape
        (32, 48, 48)
    """
    if tuple(projections.shape) != geometry.projections_shape:
        raise InputError(f"projections of shape {projections.shape} do not fit {geometry}")
    grid = grid or Grid.centred(geometry.columns, geometry.columns)
    rows = range(geometry.rows) if rows is None else rows
    prefilter = Prefilter(geometry, blur)
    filtered = np.empty(prefilter.upright.projections_shape, np.float32)

    def fill(view: int) -> None:
        filtered[view] = prefilter(projections[view], view)

    list(thread_map(fill, range(geometry.views)))
    return backproject_cone(filtered, 0, geometry, grid, rows)


class Prefilter:
    """FDK's work on each projection: it is set upright, weighted and ramp-filtered.

    The result lies on the detector `upright`, and is scaled by the number of views.
    """

    def __init__(self, geometry: ConeBeam, blur: float = 0.0) -> None:
        self.geometry, self.upright, self.blur = geometry, geometry.upright(), blur
        across = np.arange(self.upright.columns) - self.upright.center
        along = np.arange(geometry.rows)[:, None] - geometry.center_row
        secant = np.sqrt(1 + (across**2 + along**2) / geometry.source_px**2)
        self._cosines = (1 / secant).astype(np.float32)
        self._shares = (geometry.redundancy(across) * geometry.views).astype(np.float32)

    def __call__(self, integrals: Floats, view: int) -> Floats:
        image = self.geometry.resample(integrals, self.upright)
        image *= self._cosines
        image *= self._shares[view]
        return ramp_filter(image, self.blur)


def rows_needed(geometry: ConeBeam, slices: range) -> range:
    """Return the rows of the upright detector that some slices fall on."""
    lowest, highest = _span(geometry, slices)
    first, last = np.clip([lowest, highest + 1], 0, geometry.rows - 1).astype(int)
    return range(first, last + 1)


def _scales(geometry: ConeBeam) -> Floats:
    """Return the least and the greatest magnification in the field."""
    return geometry.source_px / (geometry.source_px + np.array([1, -1]) * geometry.field_radius)


def _span(geometry: ConeBeam, slices: range) -> tuple[float, float]:
    heights = np.array([slices[0], slices[-1]]) - geometry.center_row
    places = geometry.center_row + np.outer(_scales(geometry), heights)
    return places.min(), places.max()


def backproject_cone(
    filtered: Any, first_row: int, geometry: ConeBeam, grid: Grid, slices: range
) -> Floats:
    """Smear `Prefilter`'s projections back onto the slices at z = `slices`.

    `filtered[view]` holds `rows_needed` or more, from `first_row` on.
    """
    if slices.step != 1:
        raise InputError(f"the slices must lie one px apart, not {slices.step}")
    volume = np.zeros((len(slices), *grid.shape), np.float32)
    inside = np.hypot(grid.x, grid.y) <= geometry.field_radius
    # Voxels that lie together read the same few columns, which then stay in the cache.
    down, right = np.nonzero(inside)
    order = np.lexsort((right // _TILE, down // _TILE))
    down, right = down[order], right[order]
    x, y = grid.x[0, right].astype(np.float32), grid.y[down, 0].astype(np.float32)
    for start in range(0, len(slices), SLAB):
        part = slices[start : start + SLAB]
        sums = _slab(filtered, first_row, geometry, x, y, part)
        _scatter(
            sums, down * grid.columns + right, volume[start : start + SLAB].reshape(len(part), -1)
        )
    return volume


def _slab(
    filtered: Any, first_row: int, geometry: ConeBeam, x: Floats, y: Floats, slices: range
) -> Floats:
    """Return (voxels, z), with z rounded up to whole vectors."""
    depth = -(-len(slices) // LANES) * LANES
    lowest, highest = _span(geometry, range(slices.start, slices.start + depth))
    margin, needed = stretch_margin(_scales(geometry)[1]), rows_needed(geometry, slices)
    top = min(int(np.floor(lowest)) - margin, needed.start)
    bottom = max(int(highest) + margin + 1, needed.stop)
    upright, sums = geometry.upright(), _aligned_zeros((len(x), depth))
    lines = np.empty((_VIEWS_AT_ONCE, upright.columns, bottom - top), np.float32)
    place = geometry.source_px, upright.center, geometry.center_row - top
    numbers = np.array([*place, slices.start - geometry.center_row, 1 / geometry.views], np.float32)
    for start in range(0, geometry.views, _VIEWS_AT_ONCE):
        normals = geometry.normals[start : start + _VIEWS_AT_ONCE].astype(np.float32)
        for index in range(len(normals)):
            rows = filtered[start + index][needed.start - first_row : needed.stop - first_row]
            padding = needed.start - top, bottom - needed.stop, 0, 0
            padded = cv2.copyMakeBorder(
                np.asarray(rows, np.float32), *padding, cv2.BORDER_REPLICATE
            )
            cv2.transpose(padded, lines[index])

        def smear(block: slice, normals: Floats = normals) -> None:
            _smear(
                lines.reshape(-1, bottom - top), normals, numbers, x[block], y[block], sums[block]
            )

        run_in_blocks(smear, len(x), 64 * _TILE**2, work=sums.size * len(normals) / LANES)
    return sums


def _aligned_zeros(shape: tuple[int, int]) -> Floats:
    """Return float32 zeros whose vectors each lie within one cache line."""
    values = np.zeros(shape[0] * shape[1] + LANES, np.float32)
    first = -values.ctypes.data // 4 % LANES
    return values[first : first + shape[0] * shape[1]].reshape(shape)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _smear(
    lines: Floats, normals: Floats, numbers: Floats, x: Floats, y: Floats, sums: Floats
) -> None:
    """`lines` holds each view's columns in turn. A voxel's row grows by `scale` with each z."""
    source, center, center_row, height, weight = numbers
    columns, count = len(lines) // _VIEWS_AT_ONCE, _TILE**2
    scales, rights = np.empty(count, np.float32), np.empty(count, np.float32)
    wholes = np.empty(count, np.float32)
    lefts = np.empty(count, np.int32)
    for first in range(0, len(x), count):
        xs, ys = x[first : first + count], y[first : first + count]
        for view in range(len(normals)):
            cos, sin = normals[view, 0], normals[view, 1]
            for k in range(len(xs)):
                scale = source / (source - xs[k] * sin + ys[k] * cos)
                column = center + scale * (xs[k] * cos + ys[k] * sin)
                lefts[k], scales[k], wholes[k] = np.int32(column), scale, weight * scale * scale
                rights[k] = wholes[k] * (column - np.float32(np.int32(column)))
            for k in range(len(xs)):
                shares, start = (wholes[k] - rights[k], rights[k]), center_row + scales[k] * height
                add_stretched(
                    sums, first + k, lines, view * columns + lefts[k], shares, start, scales[k]
                )


@njit(nogil=True, cache=True)
def _scatter(sums: Floats, places: Ints, slices: Floats) -> None:
    for first in range(0, len(places), _TILE**2):
        for z in range(len(slices)):
            for k in range(first, min(first + _TILE**2, len(places))):
                slices[z, places[k]] = sums[k, z]
