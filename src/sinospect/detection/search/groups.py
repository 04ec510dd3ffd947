"""Many sets of voxels at once, and the ways to grow them."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Self

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints, Mask

Shape = tuple[int, ...]


class Groups:
    """Group k is `voxels[starts[k] : starts[k + 1]]`, as flat indices into an array of `shape`.

    `owners` is the group of each entry of `voxels`.
    """

    def __init__(self, voxels: Ints, starts: Ints, shape: tuple[int, ...]) -> None:
        self.voxels, self.starts, self.shape = voxels, starts, shape
        self.sizes = starts[1:] - starts[:-1]

    @cached_property
    def owners(self) -> Ints:
        return np.arange(len(self)).repeat(self.sizes)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def of_sizes(cls, voxels: Ints, sizes: Ints, shape: tuple[int, ...]) -> Self:
        starts = np.zeros(len(sizes) + 1, np.intp)
        starts[1:] = np.cumsum(sizes)
        return cls(voxels, starts, shape)

    @classmethod
    def of_many(cls, several: Sequence[Self], shape: tuple[int, ...]) -> Self:
        voxels = np.concatenate([np.zeros(0, int), *(each.voxels for each in several)])
        return cls.of_sizes(voxels, np.concatenate([[], *(each.sizes for each in several)]), shape)

    def sums(self, values: Floats) -> Floats:
        """Add up a value for each entry of `voxels`, group by group."""
        sums, filled = np.zeros(len(self)), self.sizes > 0
        sums[filled] = np.add.reduceat(values, self.starts[:-1][filled], dtype=float)
        return sums

    def chosen(self, groups: Mask) -> Self:
        if groups.all():
            return self
        return self.of_sizes(self.voxels[groups.repeat(self.sizes)], self.sizes[groups], self.shape)

    def at_full_size(self, binning: int, shape: tuple[int, ...]) -> Ints:
        """Return a voxel of the unbinned array of `shape` from the middle of each of `voxels`."""
        if binning == 1:
            return self.voxels
        return _enlarged(self.voxels, self.shape, binning, shape)

    def kept(self, entries: Mask) -> Self:
        """Return the same groups with only some of their voxels."""
        return self.of_sizes(self.voxels[entries], self.sums(entries), self.shape)

    def grown(self, radius: float) -> tuple[Self, Mask, Mask]:
        """Return each group with all voxels within `radius` of it.

        The masks say which entries are the group's own, and which lie that near to its border.
        """
        offsets = _ball(radius, flat=self.shape[0] == 1)
        starts, stamps = np.zeros_like(self.starts), np.zeros(self.shape, np.uint8)
        room = min(len(self.voxels) * len(offsets), len(self.voxels) + 4 * stamps.size)
        voxels, flags = np.empty(room, np.intp), np.empty(room, np.uint8)
        _grow(self.voxels, self.starts, offsets, stamps, voxels, starts, flags)
        flags = flags[: starts[-1]]
        return type(self)(voxels[: starts[-1]], starts, self.shape), flags & 1 > 0, flags > 1


@cache
def _ball(radius: float, flat: bool) -> Ints:
    span = np.arange(-int(radius), int(radius) + 1)
    offsets = np.stack(np.meshgrid([0] if flat else span, span, span, indexing="ij"), -1)
    return offsets[np.square(offsets).sum(axis=-1) <= radius**2]


@njit(nogil=True, cache=True)
def place(voxel: int, shape: Shape) -> tuple[int, int, int]:
    line = voxel // shape[2]
    z = line // shape[1]
    return z, line - z * shape[1], voxel - line * shape[2]


@njit(nogil=True, cache=True)
def clamped(z: int, y: int, x: int, shape: Shape) -> int:
    """Return the flat index of the nearest voxel of the array."""
    z, y = min(max(z, 0), shape[0] - 1), min(max(y, 0), shape[1] - 1)
    return (z * shape[1] + y) * shape[2] + min(max(x, 0), shape[2] - 1)


@njit(nogil=True, cache=True)
def _enlarged(voxels: Ints, shape: Shape, binning: int, full: Shape) -> Ints:
    enlarged, half = np.empty_like(voxels), binning // 2
    for k in range(len(voxels)):
        z, y, x = place(voxels[k], shape)
        enlarged[k] = clamped(z * binning + half, y * binning + half, x * binning + half, full)
    return enlarged


FACES = np.array([(0, 0, -1), (0, 0, 1), (0, -1, 0), (0, 1, 0), (-1, 0, 0), (1, 0, 0)])


@njit(nogil=True, cache=True)
def is_deep(marks: Ints, voxel: int, shape: Shape) -> bool:
    """Say, cheaply, whether a voxel's neighbours by its faces all have the lowest bit set."""
    line, plane = shape[2], shape[1] * shape[2]
    if not line <= voxel < len(marks) - line:
        return False
    above = voxel - plane if voxel >= plane else voxel
    below = voxel + plane if voxel + plane < len(marks) else voxel
    around = marks[voxel - 1] & marks[voxel + 1] & marks[voxel - line] & marks[voxel + line]
    return bool(around & marks[above] & marks[below] & 1)


@njit(nogil=True, cache=True)
def _grow(
    voxels: Ints, starts: Ints, offsets: Ints, scratch: Ints, grown: Ints, ends: Ints, flags: Ints
) -> None:
    """Flags: 1 for a voxel of the group itself, and 2 for one near its border."""
    shape, marks, count = scratch.shape, scratch.ravel(), 0
    for group in range(len(starts) - 1):
        own, first = voxels[starts[group] : starts[group + 1]], count
        room = len(grown) - (len(voxels) - starts[group + 1])
        for voxel in own:
            grown[count], marks[voxel] = voxel, 1
            count += 1
        for voxel in own:
            if is_deep(marks, voxel, shape):
                continue
            z, y, x = place(voxel, shape)
            for k in range(len(offsets)):
                near = clamped(z + offsets[k, 0], y + offsets[k, 1], x + offsets[k, 2], shape)
                if marks[near]:
                    marks[near] |= 2
                elif count < room:
                    grown[count], marks[near] = near, 2
                    count += 1
        for entry in range(first, count):
            flags[entry], marks[grown[entry]] = marks[grown[entry]], 0
        ends[group + 1] = count


def peaks(
    volume: Floats, valid: Mask, scatter: Floats, cell: int, least: float
) -> tuple[Ints, Floats]:
    """Return the valid extremes beyond `least` times the local scatter, the highest first.

    With each comes its signed height, in units of the scatter.
    """
    voxels, heights = np.empty(volume.size // 8 + 1, np.intp), np.empty(volume.size // 8 + 1)
    count = _find_peaks(volume, valid, scatter, cell, least, voxels, heights)
    order = np.argsort(-abs(heights[:count]))
    return voxels[order], heights[order]


@njit(nogil=True, cache=True)
def _find_peaks(
    volume: Floats,
    valid: Mask,
    scatter: Floats,
    cell: int,
    least: float,
    voxels: Ints,
    heights: Floats,
) -> int:
    shape, values, count = volume.shape, volume.ravel(), 0
    floors, high = np.empty(shape[2], np.float32), np.zeros(shape[2], np.bool_)
    for z in range(shape[0]):
        for y in range(shape[1]):
            line, usable, scatters = volume[z, y], valid[z, y], scatter[z // cell, y // cell]
            for i in range(0 if y % cell else len(scatters)):
                floors[i * cell : (i + 1) * cell] = least * scatters[i]
            some = False
            for x in range(shape[2]):
                high[x] = (abs(line[x]) > floors[x]) & usable[x]
                some |= high[x]
            for x in range(shape[2] if some else 0):
                if high[x] and count < len(voxels):
                    sign = 1 if line[x] > 0 else -1
                    for k in range(len(FACES)):
                        near = clamped(z + FACES[k, 0], y + FACES[k, 1], x + FACES[k, 2], shape)
                        if sign * line[x] < sign * values[near]:
                            break
                    else:
                        voxels[count] = clamped(z, y, x, shape)
                        heights[count] = line[x] / scatters[x // cell]
                        count += 1
    return count


def flooded(
    volume: Floats, valid: Mask, seeds: Ints, floors: Floats, most: int, ridge: int = 0
) -> tuple[Groups, Ints]:
    """Grow each seed, in turn, over the valid voxels beyond its signed floor, up to `most` voxels.

    With a `ridge`, a voxel also needs half the height of those that far off, so that a crack is
    followed at its own half-width however its depth varies. A seed that an earlier one reached is
    dropped. Return the groups, and the index of each one's seed.
    """
    voxels, sizes = np.empty(volume.size, np.intp), np.zeros(len(seeds), np.intp)
    neighbours = _ball(1.8 if ridge else 1, flat=len(volume) == 1)
    _flood(volume, valid.ravel().copy(), seeds, floors, most, ridge, neighbours, voxels, sizes)
    grew = np.flatnonzero(sizes)
    return Groups.of_sizes(voxels[: sizes.sum()], sizes[grew], volume.shape), grew


@njit(nogil=True, cache=True)
def _flood(
    volume: Floats,
    free: Mask,
    seeds: Ints,
    floors: Floats,
    most: int,
    ridge: int,
    neighbours: Ints,
    voxels: Ints,
    sizes: Ints,
) -> None:
    shape, values, count = volume.shape, volume.ravel(), 0
    for number, seed in enumerate(seeds):
        if not free[seed]:
            continue
        first = head = count
        voxels[count], free[seed], sign = seed, False, 1.0 if floors[number] > 0 else -1.0
        count += 1
        while head < count and count - first < most:
            z, y, x = place(voxels[head], shape)
            head += 1
            for dz, dy, dx in neighbours:
                near = clamped(z + dz, y + dy, x + dx, shape)
                height = sign * values[near]
                joins = free[near] and height > abs(floors[number])
                for k in range(len(FACES) if joins and ridge else 0):
                    u, v, w = z + dz + ridge * FACES[k, 0], y + dy + ridge * FACES[k, 1], x + dx
                    beside = values[clamped(u, v, w + ridge * FACES[k, 2], shape)]
                    joins &= 2 * height > sign * beside
                if joins:
                    voxels[count], free[near] = near, False
                    count += 1
        sizes[number] = count - first
