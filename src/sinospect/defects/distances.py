"""The least distance from each defect to the air, or to another defect.

A tree of bounding boxes over runs gives it exactly. A distance transform would have to visit and
hold every voxel of the volume, and could not leave out each defect's own voxels.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints
from sinospect.volumes.runs import FIRST, LAST, OWNER, ROW, Z
from sinospect.volumes.volume import Spacing

_LEAF = 4
_MIXED = -2
_NEAR_PX = 32.0


def least_distances(
    defects: Sequence[Ints], targets: Sequence[Ints], count: int, spacing: Spacing
) -> Floats:
    """Return how near each of `count` owners comes to a target run that it does not own.

    Both are tables of runs, slab after slab. Distances are between the centres of voxels, and
    infinite where there is no such run.
    """
    squares, sides = np.full(count, np.inf), np.array(spacing, float)
    spans = [(table[:, Z].min(), table[:, Z].max()) for table in defects]
    # With many slabs, a short search settles most defects before far slabs are looked at.
    for reach in (_NEAR_PX, np.inf)[len(targets) == 1 :]:
        if not (unsettled := np.isinf(squares)).any():
            break
        best = np.where(unsettled, reach**2, 0.0)
        for target in targets:
            runs = target.take(np.argsort(_z_order(target)), axis=0)
            owners, boxes = _tree(runs)
            for index, (first, last) in enumerate(spans):
                if max(boxes[1, 0] - last, first - boxes[1, 3]) * sides[0] < reach:
                    _search(defects[index], runs, owners, boxes, sides, best)
        squares = np.where(unsettled & (best < reach**2), best, squares)
    return np.sqrt(squares)


def _z_order(table: Ints) -> Ints:
    """Return Morton's key of each run's middle, which is close for runs that are close."""
    spread = _spread_bits(int(table[:, Z:].max()).bit_length())
    middle = (table[:, FIRST] + table[:, LAST]) >> 1
    return spread[table[:, Z]] << 2 | spread[table[:, ROW]] << 1 | spread[middle]


@cache
def _spread_bits(bits: int) -> Ints:
    numbers = np.arange(2**bits)
    return sum(((numbers >> bit & 1) << 3 * bit for bit in range(min(bits, 21))), numbers * 0)


@njit(nogil=True, cache=True)
def _tree(runs: Ints) -> tuple[Ints, Ints]:
    """Return each node's one owner or _MIXED, and its box. Node k's children are 2k and 2k + 1."""
    leaves = 1
    while leaves * _LEAF < len(runs):
        leaves *= 2
    owners, boxes = np.empty(2 * leaves, np.int32), np.empty((2 * leaves, 6), np.int32)
    for node in range(2 * leaves - 1, 0, -1):
        if node < leaves:
            one, other = 2 * node, 2 * node + 1
            owners[node] = owners[one] if owners[one] == owners[other] else _MIXED
            for axis in range(3):
                boxes[node, axis] = min(boxes[one, axis], boxes[other, axis])
                boxes[node, axis + 3] = max(boxes[one, axis + 3], boxes[other, axis + 3])
            continue
        for axis in range(3):  # an empty leaf is far from everything
            boxes[node, axis], boxes[node, axis + 3] = 2**30, -(2**30)
        start = (node - leaves) * _LEAF
        owners[node] = runs[min(start, len(runs) - 1), OWNER]
        for k in range(start, min(start + _LEAF, len(runs))):
            if runs[k, OWNER] != owners[node]:
                owners[node] = _MIXED
            for axis in range(3):
                boxes[node, axis] = min(boxes[node, axis], runs[k, Z + axis])
                boxes[node, axis + 3] = max(boxes[node, axis + 3], runs[k, Z + axis + axis // 2])
    return owners, boxes


@njit(nogil=True, cache=True, inline="always")
def _square(run: tuple[int, ...], box: tuple[int, ...], sides: Floats) -> float:
    z = max(box[0] - run[0], run[0] - box[3], 0) * sides[0]
    y = max(box[1] - run[1], run[1] - box[4], 0) * sides[1]
    x = max(box[2] - run[3], run[2] - box[5], 0) * sides[2]
    return z * z + y * y + x * x


@njit(nogil=True, cache=True)
def _search(
    queries: Ints, runs: Ints, owners: Ints, boxes: Ints, sides: Floats, best: Floats
) -> None:
    """Lower each owner's `best` squared distance, visiting the nearer child of a node first."""
    leaves, nodes, bounds = len(owners) // 2, np.empty(64, np.int64), np.empty(64)
    for query in queries:
        owner, run = query[OWNER], (query[Z], query[ROW], query[FIRST], query[LAST])
        least, top = best[owner], 1
        nodes[0], bounds[0] = 1, 0.0
        while top:
            top -= 1
            node = nodes[top]
            if bounds[top] >= least or owners[node] == owner:
                continue
            if node >= leaves:
                start = (node - leaves) * _LEAF
                for k in range(start, min(start + _LEAF, len(runs))):
                    if runs[k, OWNER] != owner:
                        z, row = runs[k, Z], runs[k, ROW]
                        box = (z, row, runs[k, FIRST], z, row, runs[k, LAST])
                        least = min(least, _square(run, box, sides))
                continue
            for side in range(2):
                k = 2 * node + side
                box = (boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3], boxes[k, 4], boxes[k, 5])
                nodes[top + side], bounds[top + side] = k, _square(run, box, sides)
            if bounds[top] < bounds[top + 1]:
                nodes[top], nodes[top + 1] = nodes[top + 1], nodes[top]
                bounds[top], bounds[top + 1] = bounds[top + 1], bounds[top]
            top += 2
        best[owner] = least
