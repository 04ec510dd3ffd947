"""A mask as runs: the places, in raster order, at which it turns on and off.

Each slice gets a frame of one voxel that is off. No run then passes from row to row, and the
step to any neighbour is one fixed number of places.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from sinospect.arrays import Ints, Mask

OWNER, Z, ROW, FIRST, LAST = range(5)
"""The columns of a table of runs: its region, slice and row, and its first and last column."""
_RUNS_IN_A_BATCH = 2**21


def framed(slices: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    height, width = slices[0].shape
    slab = np.zeros((len(slices), height + 2, width + 2), slices[0].dtype)
    for z, page in enumerate(slices):
        slab[z, 1:-1, 1:-1] = page
    return slab


def runs_of(slab: Mask) -> Ints:
    """Return (runs, 2): the first place of each run in a framed mask, and its last plus one."""
    line = slab.ravel()
    return (np.flatnonzero(line[1:] != line[:-1]) + 1).astype(np.int32).reshape(-1, 2)


def painted(runs: Ints, values: Ints, between: int, shape: tuple[int, ...]) -> Ints:
    """Return the uint8 slab, of the framed `shape` less its frame, with a value in each run."""
    stretches = np.full(2 * len(runs) + 1, between, np.uint8)
    stretches[1::2] = values
    lengths = np.diff(runs.ravel(), prepend=0, append=math.prod(shape))
    return stretches.repeat(lengths).reshape(shape)[:, 1:-1, 1:-1]


def tabled(
    runs: Ints, shape: tuple[int, ...], owners: Ints | int, corner: tuple[int, int, int]
) -> Ints:
    """Return the int32 table (runs, 5) of a slab of the framed `shape` that starts at `corner`."""
    lines, first = np.divmod(runs[:, 0], shape[2])
    table = np.empty((len(runs), 5), np.int32)
    table[:, OWNER], table[:, FIRST] = owners, first
    table[:, Z], table[:, ROW] = np.divmod(lines, shape[1])
    table[:, LAST] = first + runs[:, 1] - runs[:, 0]
    z, row, column = corner
    table += np.array([0, z, row - 1, column - 1, column - 2], np.int32)
    return table


def batched(tables: Iterable[Ints]) -> Iterator[Ints]:
    """Join tables of runs into a few of bounded size, none of them empty."""
    held, count = [], 0
    for table in tables:
        held.append(table)
        count += len(table)
        if count >= _RUNS_IN_A_BATCH:
            yield np.concatenate(held)
            held, count = [], 0
    if count:
        yield np.concatenate(held)
