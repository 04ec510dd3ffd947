"""The exact two-label minimum cut of a pixel grid with 8 neighbours."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from sinospect.arrays import Floats, Ints, Mask

_ALL, _HEAD, _TAIL = slice(None), slice(None, -1), slice(1, None)
NEIGHBOURS = (
    ((_ALL, _HEAD), (_ALL, _TAIL)),
    ((_HEAD, _ALL), (_TAIL, _ALL)),
    ((_HEAD, _HEAD), (_TAIL, _TAIL)),
    ((_HEAD, _TAIL), (_TAIL, _HEAD)),
)
"""The two ends of the links across, down, and along each diagonal."""

_STEPS_IN_ONE = 256  # the solver takes whole numbers


class Graph:
    """The `free` pixels and the `links` between neighbours. Any other pixel is in the set if `on`.

    Each cut goes on from the flow of the last (Kohli and Torr, 2005), so like cuts are quick.
    """

    def __init__(self, free: Mask, on: Mask, links: list[Floats]) -> None:
        self._free, self._on = free, on & ~free
        count = np.count_nonzero(free)
        number = np.zeros(free.shape, np.int32)
        number[free] = np.arange(count)
        side = self._on.astype(np.int8) - (~free & ~on)
        pulls, edges = np.zeros(free.shape, np.float32), []
        for (a, b), link in zip(NEIGHBOURS, links, strict=True):
            both = free[a] & free[b]
            pulls[a] += link * side[b]
            pulls[b] += link * side[a]
            edges.append((number[a][both], number[b][both], link[both]))
        tails, heads, sizes = map(np.concatenate, zip(*edges, strict=True))
        one_way = sparse.csr_array((_steps(sizes), (tails, heads)), shape=(count + 2, count + 2))
        self._spare, self._pulls, self._given = one_way + one_way.T, pulls[free], 0 * number[free]
        self._certain = 1 + 2 * sum(link.max(initial=0) for link in links)

    def cut(self, gain: Floats) -> Mask:
        """Return the set with the most `gain`, which may be infinite, less the links it cuts."""
        wanted = _steps(np.clip(gain[self._free] + self._pulls, -self._certain, self._certain))
        change, self._given = wanted - self._given, wanted
        source, sink = len(change), len(change) + 1
        pixels, gaining = np.arange(len(change), dtype=np.int32), change > 0
        ends = np.where(gaining, source, pixels), np.where(gaining, pixels, sink)
        graph = self._spare + sparse.csr_array((np.abs(change), ends), shape=self._spare.shape)
        self._spare = graph - maximum_flow(graph, source, sink).flow
        reached = np.zeros(sink + 1, bool)
        reached[breadth_first_order(self._spare > 0, source, return_predecessors=False)] = True
        chosen = self._on.copy()
        chosen[self._free] = reached[:source]
        return chosen


def _steps(values: Floats) -> Ints:
    return np.rint(values * _STEPS_IN_ONE).astype(np.int32)
