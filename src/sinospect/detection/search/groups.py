"""Many sets of voxels at once, and the ways to grow them."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Groups:
    """Group k is `voxels[starts[k] : starts[k + 1]]`, as flat indices into an array of `shape`."""

    voxels: Ints
    starts: Ints
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def of_sizes(cls, voxels: Ints, sizes: Ints, shape: tuple[int, ...]) -> Self:
        return cls(voxels, np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp), shape)

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Ints:
        """The group of each entry of `voxels`."""
        return np.arange(len(self)).repeat(self.sizes)

    def sums(self, values: Floats) -> Floats:
        """Add up a value for each entry of `voxels`, group by group."""
        return np.bincount(self.owners, values, len(self))

    def chosen(self, groups: Mask) -> Self:
        return self.of_sizes(self.voxels[groups[self.owners]], self.sizes[groups], self.shape)

    def kept(self, entries: Mask) -> Self:
        """Return the same groups with only some of their voxels."""
        sizes = np.bincount(self.owners[entries], minlength=len(self))
        return self.of_sizes(self.voxels[entries], sizes, self.shape)

    def grown(self, radius: float) -> tuple[Self, Mask, Mask]:
        """Return each group with all voxels within `radius` of it.

        The masks say which entries are the group's own, and which lie that near to its border.
        """
        offsets = _ball(radius, flat=self.shape[0] == 1)
        starts, stamps = np.zeros_like(self.starts), np.zeros(self.shape, np.int32)
        room = min(len(self.voxels) * len(offsets), len(self.voxels) + 4 * stamps.size)
        voxels, flags = np.empty(room, np.intp), np.zeros(room, np.uint8)
        _grow(self.voxels, self.starts, offsets, stamps, voxels, starts, flags)
        flags = flags[: starts[-1]]
        return type(self)(voxels[: starts[-1]], starts, self.shape), flags < 2, flags > 0


@cache
def _ball(radius: float, flat: bool) -> Ints:
    span = np.arange(-int(radius), int(radius) + 1)
    offsets = np.stack(np.meshgrid([0] if flat else span, span, span, indexing="ij"), -1)
    return offsets[np.square(offsets).sum(axis=-1) <= radius**2]


@njit(nogil=True, cache=True)
def place(voxel: int, shape: tuple[int, int, int]) -> tuple[int, int, int]:
    line = voxel // shape[2]
    z = line // shape[1]
    return z, line - z * shape[1], voxel - line * shape[2]


@njit(nogil=True, cache=True)
def clamped(z: int, y: int, x: int, shape: tuple[int, int, int]) -> int:
    """Return the flat index of the nearest voxel of the array."""
    z, y = min(max(z, 0), shape[0] - 1), min(max(y, 0), shape[1] - 1)
    return (z * shape[1] + y) * shape[2] + min(max(x, 0), shape[2] - 1)


FACES = np.array([(0, 0, -1), (0, 0, 1), (0, -1, 0), (0, 1, 0), (-1, 0, 0), (1, 0, 0)])


@njit(nogil=True, cache=True)
def _grow(
    voxels: Ints, starts: Ints, offsets: Ints, stamps: Ints, grown: Ints, ends: Ints, flags: Ints
) -> None:
    """A stamp is one more than the voxel's latest entry in `grown`. Flags: 1 near, 2 outside."""
    shape, latest, count = stamps.shape, stamps.ravel(), 0
    for group in range(len(starts) - 1):
        first = count
        for voxel in voxels[starts[group] : starts[group + 1]]:
            grown[count] = voxel
            count += 1
            latest[voxel] = count
        own, room = count, len(grown) - (len(voxels) - starts[group + 1])
        for entry in range(first, own):
            z, y, x = place(grown[entry], shape)
            inner = True
            for dz, dy, dx in FACES:
                inner &= first < latest[clamped(z + dz, y + dy, x + dx, shape)] <= own
            for k in range(0 if inner else len(offsets)):
                near = clamped(z + offsets[k, 0], y + offsets[k, 1], x + offsets[k, 2], shape)
                if latest[near] > first:
                    flags[latest[near] - 1] |= 1
                elif count < room:
                    grown[count], flags[count] = near, 3
                    count += 1
                    latest[near] = count
        ends[group + 1] = count


def peaks(
    volume: Floats, valid: Mask, scatter: Floats, cell: int, least: float
) -> tuple[Ints, Floats]:
    """Return the valid extremes beyond `least` times the local scatter, and their signed heights."""
    above = np.flatnonzero((np.abs(volume) > least * scatter.min()) & valid)
    heights = np.zeros(len(above), np.float32)
    _heights(volume, above, scatter, cell, least, heights)
    return above[heights != 0], heights[heights != 0]


@njit(nogil=True, cache=True)
def _heights(
    volume: Floats, voxels: Ints, scatter: Floats, cell: int, least: float, heights: Floats
) -> None:
    values = volume.ravel()
    for k, voxel in enumerate(voxels):
        z, y, x = place(voxel, volume.shape)
        value = values[voxel]
        height = value / scatter[z // cell, y // cell, x // cell]
        extreme = abs(height) > least
        for dz, dy, dx in FACES:
            if extreme:
                extreme = (
                    value - values[clamped(z + dz, y + dy, x + dx, volume.shape)]
                ) * height >= 0
        heights[k] = height if extreme else 0


def flooded(
    volume: Floats, valid: Mask, seeds: Ints, floors: Floats, most: int, ridges: bool = False
) -> tuple[Groups, Ints]:
    """Grow each seed, in turn, over the valid voxels beyond its signed floor, up to `most` voxels.

    With `ridges`, a voxel also needs half the height of those near it, so that a crack is followed
    at its own half-width however its depth varies. A seed that an earlier one reached is dropped.
    Return the groups, and the index of each one's seed.
    """
    voxels, sizes = np.empty(volume.size, np.intp), np.zeros(len(seeds), np.intp)
    neighbours = _ball(1.8 if ridges else 1, flat=len(volume) == 1)
    _flood(volume, valid.ravel().copy(), seeds, floors, most, ridges, neighbours, voxels, sizes)
    grew = np.flatnonzero(sizes)
    return Groups.of_sizes(voxels[: sizes.sum()], sizes[grew], volume.shape), grew


@njit(nogil=True, cache=True)
def _flood(
    volume: Floats,
    free: Mask,
    seeds: Ints,
    floors: Floats,
    most: int,
    ridges: bool,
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
                for k in range(len(FACES) if joins and ridges else 0):
                    u, v, w = z + dz + 2 * FACES[k, 0], y + dy + 2 * FACES[k, 1], x + dx
                    beside = values[clamped(u, v, w + 2 * FACES[k, 2], shape)]
                    joins &= 2 * height > sign * beside
                if joins:
                    voxels[count], free[near] = near, False
                    count += 1
        sizes[number] = count - first
