"""The regions that a closed, sharp edge encloses, of any size and shape.

They are nodes of the component tree: the connected sets above, or below, each rung of a ladder of
grey levels (Najman and Couprie, IEEE Trans. Image Process. 15(11), 2006). Rungs are a few noise
deviations apart, so a row falls into few runs, and the tree is built on those: over 50 times as
fast as scikit-image's `max_tree`. Of the nodes that lie on one edge, the steepest stands for it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints, Mask
from sinospect.detection.search.groups import Groups

_SIZE, _FACES, _DROP, _SOFT, _OPEN, _RUNS = range(6)
_SAME_EDGE_PX = 3.0
_MOST_RUNGS = 250


def ladder(low: float, high: float, step: float, ratio: float) -> Floats:
    """Return grey levels from `low` to `high`: `step` apart near 0, and by `ratio` beyond."""
    ends = np.arcsinh(np.array([low, high]) * ratio / step)
    spacing = max(ratio, np.ptp(ends) / _MOST_RUNGS)
    rungs = np.arange(np.floor(ends[0] / spacing), np.ceil(ends[1] / spacing)) + 0.5
    return np.sinh(rungs * spacing) * step / ratio


@dataclass(frozen=True, eq=False)
class Terraces:
    """A volume as runs of one rung each. Run k is the voxels `bounds[k]` to `bounds[k + 1]`.

    `links` (2, n) pairs the runs that touch. `sums` holds for each run what adds up over a set of
    them. Faces that it shares with higher runs count for it, and those with lower ones against.
    """

    shape: tuple[int, ...]
    rungs: Floats
    bounds: Ints
    levels: Ints
    links: Ints
    sums: Floats

    @classmethod
    def of(cls, volume: Floats, rungs: Floats, noise: float = 0.0) -> Self:
        slack = 0.35 * np.gradient(rungs) if len(rungs) > 1 else np.zeros(len(rungs))
        lows, highs = np.r_[-np.inf, rungs - slack], np.r_[rungs + slack, np.inf]
        lines = volume.reshape(-1, volume.shape[2])
        bounds, levels = np.empty(volume.size + 1, np.intp), np.empty(volume.size, np.uint8)
        firsts = np.zeros(len(lines) + 1, np.intp)
        _find_runs(lines, np.r_[rungs, np.inf], lows, highs, bounds, levels, firsts)
        count = firsts[-1]
        bounds, levels = bounds[: count + 1].copy(), levels[:count].copy()
        links, sums = np.empty((2, 5 * count), np.int32), np.zeros((count, 6))
        used = _link_runs(volume, noise, bounds, levels, firsts, links, sums)
        return cls(volume.shape, rungs, bounds, levels, links[:, :used], sums)

    def tree(self, sign: int) -> "Tree":
        """Return the tree of bright (`sign` = 1) or of dark (-1) regions."""
        levels = self.levels if sign < 0 else np.uint8(len(self.rungs)) - self.levels
        one, other = levels.take(self.links)
        (runs, run_ends), (links, link_ends) = map(_by_rung, (levels, np.maximum(one, other)))
        links, sums = self.links.take(links, axis=1), self.sums.copy()
        if sign > 0:
            sums[:, _FACES:_OPEN] *= -1
        nodes, places = np.empty((len(runs), 4), np.intp), np.empty(len(runs), np.intp)
        totals = np.empty_like(sums)
        scratch = np.full((4, len(runs)), -1, np.int32)
        scratch[0] = np.arange(len(runs))
        count = _join(runs, links, run_ends, link_ends, scratch, sums, nodes, totals, places)
        parents, rungs, offsets = (nodes[:count, k].copy() for k in range(3))
        rungs = np.minimum(rungs, len(self.rungs) - 1)
        thresholds = (self.rungs if sign < 0 else self.rungs[::-1])[rungs]
        return Tree(self, parents, thresholds, totals[:count], offsets, places)


@dataclass(frozen=True, eq=False)
class Tree:
    """Node k holds the runs `places[offsets[k]:]`, as many as its sums say. Children come first."""

    terraces: Terraces
    parents: Ints
    thresholds: Floats
    sums: Floats
    offsets: Ints
    places: Ints

    @property
    def sizes(self) -> Floats:
        return self.sums[:, _SIZE]

    @property
    def faces(self) -> Floats:
        return np.maximum(self.sums[:, _FACES], 1)

    @property
    def steepness(self) -> Floats:
        """The mean step in grey across each node's faces."""
        return self.sums[:, _DROP] / self.faces

    @property
    def softness(self) -> Floats:
        """The share of each node's faces, within slices, where the grey hardly changes."""
        return self.sums[:, _SOFT] / self.faces

    @property
    def is_open(self) -> Mask:
        """Whether each node reaches the border of its slices."""
        return self.sums[:, _OPEN] > 0

    def steepest(self) -> Mask:
        """Return the nodes that are steeper than any other on the same edge.

        Two regions, and the one that they merge into, are three edges.
        """
        best = self.parents >= 0
        branches = np.bincount(self.parents[best & (self.sizes >= 4)], minlength=len(best))
        outwards = np.where(branches[self.parents] > 1, -1, self.parents)
        _steepest(outwards, self.sizes.copy(), self.faces, self.steepness, best)
        return best

    def holding(self, voxels: Ints) -> Ints:
        """Return how many of some voxels each node holds."""
        runs = self.terraces.bounds.searchsorted(voxels, "right") - 1
        before = np.r_[0, np.bincount(runs, minlength=len(self.places))[self.places].cumsum()]
        return before[self.offsets + self.sums[:, _RUNS].astype(np.intp)] - before[self.offsets]

    def _runs(self, nodes: Mask) -> tuple[Ints, Ints]:
        runs = self.places[_ranges(self.offsets[nodes], self.sums[nodes, _RUNS].astype(np.intp))]
        bounds = self.terraces.bounds
        return runs, bounds[runs + 1] - bounds[runs]

    def groups(self, nodes: Mask) -> Groups:
        runs, lengths = self._runs(nodes)
        voxels = _ranges(self.terraces.bounds[runs], lengths)
        return Groups.of_sizes(voxels, self.sizes[nodes], self.terraces.shape)

    def mask(self, nodes: Mask) -> Mask:
        """Return the voxels that lie in any of the nodes."""
        chosen = np.zeros(len(self.places), bool)
        chosen[self._runs(nodes)[0]] = True
        return chosen.repeat(np.diff(self.terraces.bounds)).reshape(self.terraces.shape)


def _ranges(starts: Ints, lengths: Ints) -> Ints:
    return np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)


@njit(nogil=True, cache=True)
def _by_rung(rungs: Ints) -> tuple[Ints, Ints]:
    """Return a stable order and where each rung ends in it, three times as fast as NumPy."""
    order, ends = np.empty(len(rungs), np.intp), np.zeros(257, np.intp)
    for rung in rungs:
        ends[rung + 1] += 1
    for rung in range(256):
        ends[rung + 1] += ends[rung]
    for index, rung in enumerate(rungs):
        order[ends[rung]] = index
        ends[rung] += 1
    return order, ends[:256]


@njit(nogil=True, cache=True)
def _find_runs(
    lines: Floats,
    rungs: Floats,
    lows: Floats,
    highs: Floats,
    bounds: Ints,
    levels: Ints,
    firsts: Ints,
) -> None:
    """A run goes on until the grey is well past a rung, so that noise seldom breaks it."""
    count = level = 0
    for number in range(len(lines)):
        low, high, line = np.inf, np.inf, lines[number]
        for x in range(len(line)):
            if not low <= line[x] <= high:
                while line[x] > rungs[level]:
                    level += 1
                while level and line[x] <= rungs[level - 1]:
                    level -= 1
                low, high = lows[level], highs[level]
                bounds[count], levels[count] = number * len(line) + x, level
                count += 1
        firsts[number + 1] = count
    bounds[count] = lines.size


@njit(nogil=True, cache=True, fastmath=True)
def _link_runs(
    volume: Floats,
    noise: float,
    bounds: Ints,
    levels: Ints,
    firsts: Ints,
    links: Ints,
    sums: Floats,
) -> int:
    _, rows, columns = volume.shape
    values, count = volume.ravel(), 0
    for line in range(len(firsts) - 1):
        first, stop, y = firsts[line], firsts[line + 1], line % rows
        for run in range(first, stop):
            sums[run, _SIZE], sums[run, _RUNS] = bounds[run + 1] - bounds[run], 1
            sums[run, _OPEN] = run == first or run == stop - 1 or y == 0 or y == rows - 1
        for axis in range(3):  # the same line moved by a voxel, the line before, the slice before
            back, shift = (0, 1, rows)[axis], (1, columns, rows * columns)[axis]
            if line < back or (axis == 1 and y == 0):
                continue
            run, other = first, firsts[line - back]
            while run < stop:
                low = max(bounds[run], bounds[other] + shift)
                high = min(bounds[run + 1], bounds[other + 1] + shift)
                if run != other and low < high:
                    links[0, count], links[1, count] = run, other
                    count += 1
                if levels[run] != levels[other]:
                    rise = soft = 0.0
                    for voxel in range(low, high):
                        step = values[voxel - shift] - values[voxel]
                        rise += step
                        slight = max((values[voxel - shift] + values[voxel]) / 12, 1.5 * noise)
                        soft += axis < 2 and abs(step) < slight
                    sign = 1 if levels[run] < levels[other] else -1
                    for each, way in ((run, 1), (other, -1)):
                        sums[each, _FACES] += way * sign * max(high - low, 0)
                        sums[each, _DROP] += way * rise
                        sums[each, _SOFT] += way * sign * soft
                ends_first = bounds[run + 1] - (bounds[other + 1] + shift)
                run, other = run + (ends_first <= 0), other + (ends_first >= 0)
    return count


@njit(inline="always")
def _root(roots: Ints, run: int) -> int:
    root = np.intp(run)
    while roots[root] != root:
        roots[root] = roots[roots[root]]
        root = np.intp(roots[root])
    return int(root)


@njit(nogil=True, cache=True)
def _join(
    runs: Ints,
    links: Ints,
    run_ends: Ints,
    link_ends: Ints,
    scratch: Ints,
    sums: Floats,
    nodes: Ints,
    totals: Floats,
    places: Ints,
) -> int:
    """Fill `nodes` with (parent, rung, offset, a run), and return how many there are."""
    count = run_start = link_start = 0
    roots, latest, homes, ended = scratch[0], scratch[1], scratch[2], scratch[3]
    for rung in range(len(run_ends)):
        endings = 0
        for link in range(link_start, link_ends[rung]):
            one, other = _root(roots, links[0, link]), _root(roots, links[1, link])
            if one != other:
                if sums[one, _RUNS] < sums[other, _RUNS]:
                    one, other = other, one
                roots[other] = one
                for k in range(sums.shape[1]):
                    sums[one, k] += sums[other, k]
                for each in (one, other):
                    if latest[each] >= 0:
                        ended[endings], latest[each] = latest[each], -1
                        endings += 1
        for run in runs[run_start : run_ends[rung]]:
            root = _root(roots, run)
            if latest[root] < 0:
                latest[root], nodes[count, 0], nodes[count, 1], nodes[count, 3] = (
                    count,
                    -1,
                    rung,
                    root,
                )
                for k in range(sums.shape[1]):
                    totals[count, k] = sums[root, k]
                count += 1
            homes[run] = latest[root]
        for node in ended[:endings]:
            nodes[node, 0] = latest[_root(roots, nodes[node, 3])]
        run_start, link_start = run_ends[rung], link_ends[rung]
    _lay_out(nodes[:count], totals, homes, places)
    return count


@njit(nogil=True, cache=True)
def _lay_out(nodes: Ints, totals: Floats, homes: Ints, places: Ints) -> None:
    """Order the runs so that those of each node, with its descendants', follow each other."""
    free = np.zeros(len(nodes), np.intp)
    for node in range(len(nodes) - 1, -1, -1):
        parent = nodes[node, 0]
        if parent >= 0:
            free[node] = free[parent]
            free[parent] += int(totals[node, _RUNS])
        nodes[node, 2] = free[node]
    for run, home in enumerate(homes):
        places[free[home]] = run
        free[home] += 1


@njit(nogil=True, cache=True)
def _steepest(parents: Ints, sizes: Floats, faces: Floats, steepness: Floats, best: Mask) -> None:
    for inner_gives_way in (False, True):
        for node in range(len(parents)):
            outer = parents[node]
            while outer >= 0 and sizes[outer] - sizes[node] < _SAME_EDGE_PX * faces[node]:
                if inner_gives_way:
                    best[node] &= not (best[outer] and steepness[outer] >= steepness[node])
                elif steepness[node] > steepness[outer]:
                    best[outer] = False
                outer = parents[outer]
