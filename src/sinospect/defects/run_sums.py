"""The sizes, moments, bounds and surfaces of defects, summed over their runs.

One pass serves every defect at once, where scikit-image's `regionprops` needs the whole label
volume in memory, and works on one region at a time.
"""

import itertools
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints
from sinospect.defects.voxels import Voxels
from sinospect.volumes.runs import FIRST, LAST, OWNER, ROW, Z
from sinospect.volumes.volume import Spacing


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Moments:
    """Each array has a row for each defect. Axes are (slice, row, column).

    `centres`, `low` and `high` are in voxels. `covariances` (n, 3, 3) and `surfaces` (in a slice,
    perimeters) are in px. `sections` counts the voxels in the fullest slice.
    """

    voxels: Floats
    centres: Floats
    covariances: Floats
    surfaces: Floats
    sections: Floats
    low: Ints
    high: Ints

    @classmethod
    def of(cls, voxels: Voxels) -> Self:
        count, spacing = voxels.count, np.array(voxels.spacing)
        steps, weights = _crofton_weights(voxels.spacing, voxels.solid)
        sums, (surfaces, sections) = np.zeros((count, 4, 4)), np.zeros((2, count))
        low, high = np.full((count, 3), 2**30), np.full((count, 3), -1)
        before = np.empty((0, 5), np.int32)
        for table in voxels.defects:
            # The slice before the slab is not summed again, but it hides some of the surface.
            runs, first = by_owner(np.concatenate([before, table])), table[:, Z].min()
            _add_sums(runs, first, sums, sections, low, high)
            _add_surfaces(runs, first, np.array(voxels.shape) + 2, steps, weights, surfaces)
            before = table[table[:, Z] == table[:, Z].max()]
        means = sums / sums[:, 3:, 3:]
        centres = means[:, 3, :3]
        spreads = means[:, :3, :3] - centres[:, :, None] * centres[:, None] + np.eye(3) / 12
        return cls(
            voxels=sums[:, 3, 3],
            centres=centres,
            covariances=spreads * spacing * spacing[:, None],
            surfaces=surfaces,
            sections=sections,
            low=low,
            high=high,
        )


@njit(nogil=True, cache=True)
def centre_of(weights: Floats) -> tuple[float, float, float]:
    """Return the (slice, row, column) of the centre of mass, or NaN if there is no mass."""
    z = row = column = total = 0.0
    for place, weight in np.ndenumerate(weights):
        z, row, column = z + weight * place[0], row + weight * place[1], column + weight * place[2]
        total += weight
    total = total if total > 0 else np.nan
    return z / total, row / total, column / total


def by_owner(table: Ints) -> Ints:
    return table.take(np.argsort(table[:, OWNER], kind="stable"), axis=0)


@cache
def even_directions(count: int, solid: bool) -> Floats:
    """Return unit vectors (count, 3) spread over half the sphere, or over the plane z = 0."""
    index = np.arange(count)
    z = (index + 0.5) / count * solid
    ring = np.sqrt(1 - z**2) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * index)
    return np.stack([z, ring.real, ring.imag], axis=1)


@cache
def _crofton_weights(spacing: Spacing, solid: bool) -> tuple[Ints, Floats]:
    """Return the steps (z, y, x) to earlier neighbours, and the surface of a chord along each.

    By Crofton's formula, a surface is four times (an outline, π times) the mean area of the
    shadow that it casts, counted once for each chord.
    """
    steps = np.array(list(itertools.product((-1, 0, 1), repeat=3)))[0 if solid else 9 : 13]
    vectors = steps * np.array(spacing)
    lengths = np.linalg.norm(vectors, axis=1)
    # Each step stands for the directions that are nearest to it.
    nearest = (np.abs(even_directions(4000, solid) @ vectors.T) / lengths).argmax(axis=1)
    shares = np.bincount(nearest, minlength=len(vectors)) / len(nearest)
    return steps, shares / lengths * np.prod(spacing) * (4 if solid else np.pi)


@njit(nogil=True, cache=True)
def _add_sums(
    runs: Ints, first: int, sums: Floats, sections: Floats, low: Ints, high: Ints
) -> None:
    """Add to `sums` the products of (z, row, column, 1) with each other, over all voxels."""
    section = 0
    for k in range(len(runs)):
        owner, length = runs[k, OWNER], runs[k, LAST] - runs[k, FIRST] + 1
        if runs[k, Z] < first:
            continue
        middle = (runs[k, FIRST] + runs[k, LAST]) / 2
        place = (float(runs[k, Z]), float(runs[k, ROW]), middle, 1.0)
        for one in range(4):
            for other in range(4):
                sums[owner, one, other] += length * place[one] * place[other]
        sums[owner, 2, 2] += length * (length * length - 1) / 12
        goes_on = k > 0 and runs[k - 1, OWNER] == owner and runs[k - 1, Z] == runs[k, Z]
        section = section * goes_on + length
        sections[owner] = max(sections[owner], section)
        for axis in range(3):
            low[owner, axis] = min(low[owner, axis], runs[k, Z + axis])
            high[owner, axis] = max(high[owner, axis], runs[k, Z + axis + axis // 2])


@njit(nogil=True, cache=True)
def _add_surfaces(
    runs: Ints, first: int, shape: Ints, steps: Ints, weights: Floats, surfaces: Floats
) -> None:
    """A chord starts at each voxel whose neighbour, one step back, is not of the same defect."""
    starts, stops = np.empty(len(runs), np.int64), np.empty(len(runs), np.int64)
    for k in range(len(runs)):
        line = ((runs[k, OWNER] * shape[0] + runs[k, Z]) * shape[1] + runs[k, ROW]) * shape[2]
        starts[k], stops[k] = line + runs[k, FIRST], line + runs[k, LAST] + 1
    for index in range(len(steps)):
        step, near = (steps[index, 0] * shape[1] + steps[index, 1]) * shape[2] + steps[index, 2], 0
        for k in range(len(runs)):
            if runs[k, Z] < first:
                continue
            start, stop = starts[k] + step, stops[k] + step
            while stops[near] <= start:
                near += 1
            chords, other = stop - start, near
            while other <= k and starts[other] < stop:
                chords -= min(stop, stops[other]) - max(start, starts[other])
                other += 1
            surfaces[runs[k, OWNER]] += weights[index] * chords
