"""The measured rays of a parallel or a fan beam, as a linear map of a slice.

This is Joseph's projector (IEEE Trans. Med. Imaging 1(3), 1982) with its exact transpose. Each
view is resampled so that its rays cross the middle row, or column, of the slice one cell apart.
Neighbouring rays then meet neighbouring cells, and both directions run in the vector lanes.
No ray is interpolated between views, so a fan keeps its whole arc, however few its views.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
from llvmlite import ir
from numba import njit, types
from scipy import fft

from sinospect.arrays import Floats, Ints, Mask
from sinospect.detection.incomplete.directions import coverage, source_px
from sinospect.tomography.geometry import Geometry, Grid, ParallelBeam
from sinospect.tomography.lanes import LANES, instruction, splat
from sinospect.tomography.rebinning import blur_along

_PAD = 2 * LANES
_VIEW_STEP_CELLS = 2.5
"""Views are averaged until the rim of the field moves this far from one to the next."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Rays:
    """The line integrals `measured` (views, rays), through the round `field` of a square `grid`.

    `seen` is 1 for the rays that reach the detector, and 0 for the rest. Each is the mean of about
    `averaged` readings. `response` is the spectrum of each view's weighting.
    """

    grid: Grid
    field: Floats
    measured: Floats
    seen: Floats
    averaged: float
    response: Floats
    _lengths: Floats
    _steep: Mask
    _courses: Floats
    _spans: Ints

    @classmethod
    def of(cls, sinogram: Floats, geometry: Geometry, radius: float, cells: int) -> Self:
        """Resample a scan for a field of `radius` px that is `cells` across."""
        step, source, views = 2 * radius / cells, source_px(geometry), geometry.views
        width_rad = _VIEW_STEP_CELLS * step / geometry.reach
        sinogram, geometry = _merge_views(sinogram, geometry, width_rad)
        cos, sin = geometry.normals.T[:, :, None]
        steep = np.abs(cos) >= np.abs(sin)
        # The detector's direction, along a line of cells and across from one line to the next.
        along, across = np.where(steep, cos, -sin), np.where(steep, -sin, cos)
        slope, spread = -across / along, np.where(steep, -1, 1) / (along * source)

        widest = radius / (np.abs(along) - np.abs(across) * radius / source).min()
        count = fft.next_fast_len(int(2 * min(widest, 4 * radius) / step) + 2 * _PAD, real=True)
        places = (np.arange(count) - (count - 1) / 2) * step
        nearness = np.maximum(1 - spread * along * across * places, 1e-3)
        columns = (geometry.center + places * along / nearness).astype(np.float32)
        seen = (columns >= 0) & (columns <= geometry.columns - 1)
        seen[:, :_PAD] = seen[:, -_PAD:] = False
        rows = np.indices(columns.shape, np.float32)[0]
        measured = cv2.remap(blur_along(sinogram, 0.35 * step), columns, rows, cv2.INTER_LINEAR)

        grid, lines = Grid.centred(cells, cells, step), np.arange(cells) - (cells - 1) / 2
        strides = 1 + spread * lines * step
        starts = _PAD + (cells - 1) / 2 + slope * lines - (count - 1) / 2 * strides
        chords = np.sqrt((cells / 2) ** 2 - lines**2)[:, None] * (-1, 1)
        return cls(
            grid=grid,
            field=(np.hypot(grid.x, grid.y) < radius - step).astype(np.float32),
            measured=measured * seen,
            seen=seen.astype(np.float32),
            averaged=views / geometry.views * max(1, 1.25 * step),
            response=_ramp(geometry, np.abs(along), count, cells),
            _lengths=(np.hypot(1, slope + spread * places) * seen).astype(np.float32),
            _steep=steep[:, 0],
            _courses=np.stack([starts, strides], axis=-1).astype(np.float32),
            _spans=np.ceil((cells - 1) / 2 + chords).astype(np.intp) + _PAD,
        )

    def project(self, image: Floats) -> Floats:
        """Return the line integrals, in cells, of a float32 image that is 0 outside the field."""
        lines, sums = self._lines(), np.zeros_like(self.measured)
        lines[0, :, _PAD:-_PAD], lines[1, :, _PAD:-_PAD] = cv2.transpose(image), image
        _project(lines, self._steep, self._courses, self._spans, sums)
        return sums * self._lengths

    def backproject(self, values: Floats) -> Floats:
        """Apply the transpose of `project`."""
        lines = self._lines()
        _backproject(lines, self._steep, self._courses, self._spans, values * self._lengths)
        return (cv2.transpose(lines[0, :, _PAD:-_PAD]) + lines[1, :, _PAD:-_PAD]) * self.field

    def weigh(self, values: Floats) -> Floats:
        """Ramp-filter each view, and ignore its offset, as the open beam may drift."""
        spectrum = fft.rfft(_levelled(values, self.seen))
        spectrum *= self.response
        return _levelled(fft.irfft(spectrum, values.shape[1], overwrite_x=True), self.seen)

    def shown(self, image: Floats) -> Floats:
        """Return as much of an image as these rays show: all of it, if they are complete."""
        return self.backproject(self.weigh(self.project(image)))

    def _lines(self) -> Floats:
        return np.zeros((2, self.grid.rows, self.grid.rows + 2 * _PAD), np.float32)


def _merge_views(sinogram: Floats, geometry: Geometry, width_rad: float) -> tuple[Floats, Geometry]:
    """Average each run of views that spans about `width_rad`."""
    order = np.argsort(angles := geometry.angles_rad % (2 * np.pi), kind="stable")
    angles, starts, start = angles[order], [], 0
    ends = angles.searchsorted(angles + width_rad - np.median(np.diff(angles)) / 2)
    while start < len(angles):
        starts.append(start)
        start = max(ends[start], start + 1)
    counts = np.diff(starts, append=len(angles))
    means = np.add.reduceat(sinogram[order], starts) / counts[:, None]
    merged = replace(geometry, angles_rad=np.add.reduceat(angles, starts) / counts)
    return means.astype(np.float32), merged


def _ramp(geometry: Geometry, spacing: Floats, count: int, cells: int) -> Floats:
    """Return FBP's filter for each view, but level where neighbouring views no longer overlap."""
    directions, covered = coverage(geometry)
    gap = covered / directions
    parallel = ParallelBeam(angles_rad=geometry.angles_rad, columns=1, center=0)
    weights = np.minimum(parallel.view_weights_rad, gap)[:, None] * spacing
    frequency = np.maximum(fft.rfftfreq(count) / spacing, 0.5 / cells)
    return (weights * frequency / np.hypot(1, 0.8 * frequency * gap * cells)).astype(np.float32)


@njit(nogil=True, cache=True, fastmath=True)
def _levelled(values: Floats, seen: Floats) -> Floats:
    result = np.empty_like(values)
    for view in range(len(values)):
        total = count = np.float32(0)
        for ray in range(values.shape[1]):
            total += values[view, ray] * seen[view, ray]
            count += seen[view, ray]
        mean = total / max(count, np.float32(1))
        for ray in range(values.shape[1]):
            result[view, ray] = (values[view, ray] - mean) * seen[view, ray]
    return result


@njit(nogil=True, cache=True, fastmath=True)
def _project(lines: Floats, steep: Mask, courses: Floats, spans: Ints, sums: Floats) -> None:
    """In each view, ray k crosses each line of cells at `start + k * stride`."""
    for view in range(len(sums)):
        cells, target = lines[int(steep[view])], sums[view]
        for line in range(len(cells)):
            start, stride = courses[view, line, 0], courses[view, line, 1]
            first = max(0, int((spans[line, 0] - 1 - start) / stride)) // LANES * LANES
            stop = min(len(target) - LANES, int((spans[line, 1] - start) / stride) + 1)
            _add_resampled(target, first, stop, cells[line], start, stride, np.float32(1))


@njit(nogil=True, cache=True, fastmath=True)
def _backproject(lines: Floats, steep: Mask, courses: Floats, spans: Ints, values: Floats) -> None:
    for line in range(lines.shape[1]):
        first, stop = spans[line, 0], spans[line, 1]
        for view in range(len(values)):
            start, stride = courses[view, line, 0], courses[view, line, 1]
            target, inverse = lines[int(steep[view]), line], np.float32(1) / stride
            _add_resampled(target, first, stop, values[view], -start * inverse, inverse, stride)


@njit(nogil=True, cache=True, fastmath=True, inline="always")
def _add_resampled(
    target: Floats, first: int, stop: int, source: Floats, start: Any, stride: Any, sharpness: Any
) -> None:
    """Add to `target[k]` the `source` about `start + k * stride`, under a tent of that slope."""
    drift = stride - np.float32(1)
    taps = int(np.ceil((LANES - 1) * abs(drift) + 2 / sharpness))
    behind = np.float32(min(0, (LANES - 1) * drift) - 1 / sharpness + 1)
    for index in range(first, stop, LANES):
        place = start + np.float32(index) * stride
        nearest = max(0, int(place + behind))
        for tap in range(nearest, min(nearest + taps, len(source) - LANES)):
            off = (place - np.float32(tap)) * sharpness
            add_tent(target, index, source, tap, off, drift * sharpness)


@instruction
def add_tent(_: Any, target: Any, index: Any, source: Any, tap: Any, off: Any, step: Any) -> Any:
    """Add LANES values of `source` to `target`, the kth times max(0, 1 − |off + k * step|)."""
    floats = ir.VectorType(ir.FloatType(), LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(array: int) -> Any:
            data = context.make_array(signature.args[array])(
                context, builder, arguments[array]
            ).data
            return builder.bitcast(builder.gep(data, [arguments[array + 1]]), floats.as_pointer())

        def larger(one: Any, other: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", one, other), one, other)

        first, stride = (splat(builder, value, LANES) for value in arguments[4:])
        away = builder.fadd(first, builder.fmul(stride, floats(list(range(LANES)))))
        weight = builder.fsub(floats([1] * LANES), larger(away, builder.fneg(away)))
        added = builder.fmul(
            larger(weight, floats(None)), builder.load(address(2), align=4), flags=("contract",)
        )
        total = builder.fadd(builder.load(address(0), align=4), added, flags=("contract",))
        builder.store(total, address(0), align=4)

    return types.void(target, types.intp, source, types.intp, *[types.float32] * 2), generate
