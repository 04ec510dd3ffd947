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

_LEAF = 8
_ONE_OWNER, _START, _STOP, _CHILD = range(6, 10)
"""A node is its box, its one owner or _MIXED, its runs, and the first of its two children or 0."""
_MIXED = -2
_NEAR_PX = 32.0
_LOOK_AHEAD = 128
_Box = tuple[int, int, int, int, int, int]


def least_distances(
    defects: Sequence[Ints], targets: Sequence[Ints], count: int, spacing: Spacing
) -> Floats:
    """Return how near each of `count` owners comes to a target run that it does not own.

    Both are tables of runs, slab after slab. Distances are between the centres of voxels, and
    infinite where there is no such run.
    """
    squares, sides = (
        np.full(count, np.inf),
        (float(spacing[0]), float(spacing[1]), float(spacing[2])),
    )
    spans = [(table[:, Z].min(), table[:, Z].max()) for table in defects]
    # With many slabs, a short search settles most defects before far slabs are looked at.
    for reach in (_NEAR_PX, np.inf)[len(targets) == 1 :]:
        if not (unsettled := np.isinf(squares)).any():
            break
        best = np.where(unsettled, reach**2, 0.0)
        for target in targets:
            order = np.argsort(keys := _z_order(target))
            runs = target.take(order, axis=0)
            nodes = _tree(runs, keys[order])
            for index, (first, last) in enumerate(spans):
                if max(nodes[0, 0] - last, first - nodes[0, 3]) * sides[0] < reach:
                    _search(defects[index], runs, nodes, sides, best)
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
def _tree(runs: Ints, keys: Ints) -> Ints:
    """Split the sorted runs at the highest bit in which their keys differ, again and again."""
    nodes, count, index = np.empty((2 * len(runs), 10), np.int32), 1, 0
    nodes[0, _START], nodes[0, _STOP] = 0, len(runs)
    while index < count:
        start, stop = nodes[index, _START], nodes[index, _STOP]
        nodes[index, _CHILD] = 0
        if stop - start > _LEAF and keys[start] != keys[stop - 1]:
            bit = 0
            while (keys[start] ^ keys[stop - 1]) >> (bit + 1):
                bit += 1
            middle = start + np.searchsorted(keys[start:stop], keys[stop - 1] >> bit << bit)
            nodes[index, _CHILD] = count
            nodes[count, _START], nodes[count, _STOP] = start, middle
            nodes[count + 1, _START], nodes[count + 1, _STOP] = middle, stop
            count += 2
        index += 1
    for index in range(count - 1, -1, -1):
        node, child = nodes[index], nodes[index, _CHILD]
        node[:3], node[3:6], node[_ONE_OWNER] = 2**30, 0, runs[node[_START], OWNER]
        for k in range(child, child + 2) if child else range(node[_START], node[_STOP]):
            box = _node_box(nodes, k) if child else _run_box(runs, k)
            if (nodes[k, _ONE_OWNER] if child else runs[k, OWNER]) != node[_ONE_OWNER]:
                node[_ONE_OWNER] = _MIXED
            for axis in range(3):
                node[axis] = min(node[axis], box[axis])
                node[axis + 3] = max(node[axis + 3], box[axis + 3])
    return nodes[:count]


@njit(nogil=True, cache=True)
def _run_box(runs: Ints, k: int) -> _Box:
    return runs[k, Z], runs[k, ROW], runs[k, FIRST], runs[k, Z], runs[k, ROW], runs[k, LAST]


@njit(nogil=True, cache=True)
def _node_box(nodes: Ints, k: int) -> _Box:
    return nodes[k, 0], nodes[k, 1], nodes[k, 2], nodes[k, 3], nodes[k, 4], nodes[k, 5]


@njit(nogil=True, cache=True)
def _square(one: _Box, other: _Box, sides: Spacing) -> float:
    z = max(one[0] - other[3], other[0] - one[3], 0) * sides[0]
    y = max(one[1] - other[4], other[1] - one[4], 0) * sides[1]
    x = max(one[2] - other[5], other[2] - one[5], 0) * sides[2]
    return z * z + y * y + x * x


@njit(nogil=True, cache=True)
def _search(queries: Ints, runs: Ints, nodes: Ints, sides: Spacing, best: Floats) -> None:
    """Lower each owner's `best` squared distance, visiting the nearer child of a node first."""
    waiting, bounds = np.empty(66, np.int64), np.empty(66)
    for query in range(len(queries)):
        owner, box = queries[query, OWNER], _run_box(queries, query)
        least, top, nearest = best[owner], 1, -1
        waiting[0], bounds[0] = 0, 0.0
        while top:
            top -= 1
            node = waiting[top]
            if bounds[top] >= least or nodes[node, _ONE_OWNER] == owner:
                continue
            child = nodes[node, _CHILD]
            if child:
                one = _square(box, _node_box(nodes, child), sides)
                other = _square(box, _node_box(nodes, child + 1), sides)
                waiting[top], bounds[top] = child + (other > one), max(one, other)
                waiting[top + 1], bounds[top + 1] = child + (other <= one), min(one, other)
                top += 2
                continue
            for k in range(nodes[node, _START], nodes[node, _STOP]):
                square = _square(box, _run_box(runs, k), sides)
                if square < least and runs[k, OWNER] != owner:
                    least, nearest = square, k
        # The defect's next runs may be nearer still to that run, which cuts their searches short.
        for k in range(query + 1, min(query + _LOOK_AHEAD, len(queries))):
            if nearest < 0 or queries[k, OWNER] != owner:
                break
            least = min(least, _square(_run_box(queries, k), _run_box(runs, nearest), sides))
        best[owner] = least
