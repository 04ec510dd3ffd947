"""Cutting a volume into overlapping blocks, and joining what a function makes of them."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from sinospect.parallel.spreading import spread
from sinospect.volumes.volume import Volume

Result = TypeVar("Result")

_SLAB_BYTES = 448 * 2**20
_PLAIN_SLAB_VOXELS = 2**21
_DEEPEST = 64
_TILE, _IMAGE_TILE = 320, 512


@dataclass(frozen=True)
class Block:
    """Parts of consecutive slices, starting at `origin` (z, y, x). Only `core` is kept."""

    pages: list[np.ndarray]
    origin: tuple[int, ...]
    core: tuple[slice, ...]


def _spans(size: int, step: int, halo: int) -> Iterator[tuple[slice, slice]]:
    """Yield each span with its halo, and where its core lies within that."""
    for start in range(0, size, step):
        first, stop = max(0, start - halo), min(size, start + step)
        yield slice(first, min(size, stop + halo)), slice(start - first, stop - first)


def blocks(volume: Volume, halo: tuple[int, int] | None, slab: int | None) -> Iterator[Block]:
    """Yield the tiles of each slab in turn, reading each slice once.

    `halo` is the overlap along z and within a slice. With None, a block is whole slices.
    """
    depth, *plane = volume.shape
    along, within = halo or (0, 0)
    if halo:
        held = _SLAB_BYTES // (math.prod(plane) * (volume.dtype.itemsize + 1))
        slab = slab or int(np.clip(held - 2 * along, 4, _DEEPEST))
    else:
        slab = slab or max(1, min(_PLAIN_SLAB_VOXELS // math.prod(plane), -(-depth // 2)))
    tile = _TILE if depth > 1 else _IMAGE_TILE
    steps = [math.ceil(size / math.ceil(size / tile)) if halo else size for size in plane]
    tiles = list(itertools.product(*map(_spans, plane, steps, (within, within))))
    pages: dict[int, np.ndarray] = {}
    for zs, z_core in _spans(depth, slab, along):
        pages = {z: page for z, page in pages.items() if z >= zs.start}
        pages |= {z: volume[z] for z in range(zs.start + len(pages), zs.stop)}
        for (ys, y_core), (xs, x_core) in tiles:
            parts = [page[ys, xs] for page in pages.values()]
            yield Block(parts, (zs.start, ys.start, xs.start), (z_core, y_core, x_core))


def map_slabs(function: Callable[[Block], Result], volume: Volume) -> Iterator[Result]:
    """Yield what `function`, which must pickle, makes of each slab of whole slices in turn."""
    return spread(function, blocks(volume, None, None), most=8)


class Joiner:
    """Puts the cores of blocks, given in the order of `blocks`, together into whole slices."""

    def __init__(self, plane: tuple[int, ...]) -> None:
        self._plane = plane
        self._row = self._column = 0

    def add(self, core: np.ndarray) -> list[np.ndarray]:
        """Return the slices that this core completes."""
        depth, height, width = core.shape
        if self._row == self._column == 0:
            self._slab = np.empty((depth, *self._plane), core.dtype)
        self._slab[:, self._row : self._row + height, self._column : self._column + width] = core
        self._column = (self._column + width) % self._plane[1]
        if self._column == 0:
            self._row = (self._row + height) % self._plane[0]
        return list(self._slab) if self._row == self._column == 0 else []


def spread_depths(depth: int, most: int) -> list[int]:
    """Return at most `most` slice numbers, each in the middle of an equal share of the volume."""
    count = min(depth, max(1, most))
    return [(2 * index + 1) * depth // (2 * count) for index in range(count)]
