"""Forward projection by Joseph's method (IEEE Trans. Med. Imaging 1(3), 1982)."""

from collections.abc import Callable

import numpy as np
from numba import njit

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.parallel.threads import run_in_blocks
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.lanes import LANES, add_between

Projector = Callable[[Floats, ParallelBeam], Floats]
"""Turns slices (n, rows, columns), centred on the axis, into sinograms (n, views, columns)."""

_VIEWS_IN_CACHE = 8
_FEWEST_SLICES_FOR_LANES = 3
_ONE = 1 << 32


def project(slices: Floats, geometry: ParallelBeam, grid: Grid | None = None) -> Floats:
    """Return the line integrals, in px, of one slice or of a stack (n, rows, columns).

    The slices lie on `grid`; by default they have 1 px pixels and the axis in their middle.
    The result is float32, (views, columns) for one slice and (n, views, columns) for a stack.
    """
    slices = np.asarray(slices, dtype=np.float32)
    if slices.ndim not in (2, 3):
        raise InputError(f"expected a slice or a stack of slices, not the shape {slices.shape}")
    if slices.ndim == 2:
        return project(slices[None], geometry, grid)[0]
    grid = grid or Grid.centred(*slices.shape[1:])
    sinograms = np.empty((len(slices), *geometry.shape), dtype=np.float32)
    for start in range(0, len(slices), LANES):
        group, out = slices[start : start + LANES], sinograms[start : start + LANES]
        if len(group) >= _FEWEST_SLICES_FOR_LANES:
            _project_group(group, geometry, grid, out)
        else:
            for index in range(len(group)):
                _project_group(group[index : index + 1], geometry, grid, out[index : index + 1])
    return sinograms


def _project_group(group: Floats, geometry: ParallelBeam, grid: Grid, out: Floats) -> None:
    """Project one slice, or up to LANES slices side by side in the vector lanes."""
    count = len(group)
    lanes = (LANES,) if count > 1 else ()
    cos, sin = geometry.normals.T
    corner = geometry.trace((grid.left, grid.top))
    steep = np.abs(cos) >= np.abs(sin)
    # A ray crosses each row once if it is steep, and each column once if it is not.
    for chosen, image, along, across in (
        (steep, group.transpose(1, 2, 0), cos * grid.step, -sin * grid.step),
        (~steep, group.transpose(2, 1, 0), -sin * grid.step, cos * grid.step),
    ):
        views = np.flatnonzero(chosen)
        if not views.size:
            continue
        lines = np.zeros((image.shape[0], image.shape[1] + 4, *lanes), dtype=np.float32)
        lines.reshape(*lines.shape[:2], -1)[:, 2:-2, :count] = image
        rays = np.stack([corner - 2 * along, across, along], axis=1)[views]

        def integrate(
            block: slice, lines: Floats = lines, rays: Floats = rays, views: np.ndarray = views
        ) -> None:
            sums = np.zeros((len(rays[block]), geometry.columns, *lanes), dtype=np.float32)
            _sum_lines(lines, rays[block], sums)
            length = (grid.step**2 / np.abs(rays[block, 2, None])).astype(np.float32)
            by_slice = sums.reshape(*sums.shape[:2], -1).transpose(2, 0, 1)
            out[:, views[block]] = by_slice[:count] * length

        block = _VIEWS_IN_CACHE if lanes else _VIEWS_IN_CACHE * LANES
        run_in_blocks(integrate, len(views), block, work=len(views) * lines.size)


@njit(nogil=True, cache=True, fastmath=True)
def _sum_lines(lines: Floats, rays: Floats, sums: Floats) -> None:
    """Sample k of line l falls on column `origin + l * across + k * along` of each view."""
    last_sample = lines.shape[1] - 1.5
    for number in range(lines.shape[0]):
        line = lines[number]
        for view in range(len(rays)):
            origin, across, along = rays[view, 0], rays[view, 1], rays[view, 2]
            origin += number * across
            one_end, other_end = origin + 0.5 * along, origin + last_sample * along
            first = max(0, int(np.ceil(min(one_end, other_end))))
            stop = min(sums.shape[1], int(np.floor(max(one_end, other_end))) + 1)
            position, stride = int((first - origin) / along * _ONE), int(_ONE / along)
            target = sums[view]
            for column in range(first, stop):
                fraction = np.float32(position & (_ONE - 1)) * np.float32(1 / _ONE)
                add_between(target, column, line, position >> 32, fraction)
                position += stride
