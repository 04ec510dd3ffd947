"""The connected regions of a mask, slab by slab. Voxels are joined by their faces."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sinospect.arrays import Ints, Mask
from sinospect.volumes.runs import framed, runs_of


@dataclass(frozen=True)
class Slab:
    """A framed mask of `shape` as one `line`, and its runs."""

    shape: tuple[int, ...]
    line: Mask
    runs: Ints

    @classmethod
    def of(cls, slices: Sequence[Mask]) -> Self:
        mask = framed(slices)
        return cls(mask.shape, mask.ravel(), runs_of(mask))

    @cached_property
    def _starts(self) -> Ints:
        return self.runs[:, 0].astype(int)

    def _is_on(self, places: Ints) -> Mask:
        return self.line.take(places, mode="clip")  # both ends are frame

    def _starting_in(self, other: Self, step: int) -> tuple[Ints, Ints]:
        """Return the runs whose start, `step` places on, is in a run of `other`, and those."""
        places, width = self._starts + step, self.shape[2]
        found = other._is_on(places)
        if other is not self or abs(step) != width:
            # Between slices, one link is enough for rows that follow each other.
            found &= ~(self._is_on(self._starts - width) & other._is_on(places - width))
        if not len(ours := np.flatnonzero(found)):
            return ours, ours
        # On rising places, interpolation is several times as fast as searchsorted.
        return ours, np.interp(places[ours], other._starts, np.arange(len(other.runs))).astype(int)

    def links(self, other: Self, step: int) -> Ints:
        """Return (2, links): runs, and those of `other` that they overlap, `step` places on."""
        return np.hstack([self._starting_in(other, step), other._starting_in(self, -step)[::-1]])

    def at_faces(self, top: bool, bottom: bool) -> tuple[Mask, Mask]:
        """Return whether each run lies in the `top` or `bottom`, and reaches its slice's edge."""
        depth, height, width = self.shape
        starts, stops = self.runs.T
        line = starts // width
        z, first = line // height, line * width
        row = line - z * height
        reach = (starts == first + 1) | (stops == first + width - 1) | (row == 1)
        return (top & (z == 0)) | (bottom & (z == depth - 1)), reach | (row == height - 2)

    @property
    def off_at_sides(self) -> bool:
        """Whether the mask is off anywhere on the edge of a slice."""
        mask = self.line.reshape(self.shape)[:, 1:-1, 1:-1]
        return not (mask[:, [0, -1]].all() and mask[:, :, [0, -1]].all())


@dataclass(frozen=True)
class Pieces:
    """The regions that a slab has on its own: the piece of each run, and the voxels of each."""

    slab: Slab
    of_runs: Ints
    voxels: Ints

    @classmethod
    def of(cls, slices: Sequence[Mask]) -> Self:
        slab = Slab.of(slices)
        depth, height, width = slab.shape
        links = [slab.links(slab, step) for step in (width, height * width)[:depth]]
        of_runs, _ = connected(len(slab.runs), *np.hstack(links))
        lengths = slab.runs[:, 1] - slab.runs[:, 0]
        return cls(slab, of_runs, np.bincount(of_runs, lengths).astype(np.int64))

    def meeting(self, before: Self) -> tuple[Ints, Ints]:
        """Return pairs of pieces that touch: one of this slab, and one of the slab `before`."""
        depth, height, width = before.slab.shape
        ours, theirs = self.slab.links(before.slab, (depth - 1) * height * width)
        return self.of_runs[ours], before.of_runs[theirs]


def connected(count: int, ones: Ints, others: Ints) -> tuple[Ints, int]:
    """Return the group of each node, and their number, given links from `ones` to `others`.

    Groups are numbered in the order of their first nodes. On the 300,000 runs of a foam, this is
    four times as fast as SciPy's `connected_components`.
    """
    if not len(ones):
        return np.arange(count), count
    roots = np.arange(count)
    np.minimum.at(roots, np.maximum(ones, others), np.minimum(ones, others))
    while (roots != (higher := roots.take(roots))).any():
        roots = higher
    numbers = (roots == np.arange(count)).cumsum() - 1
    trees = numbers.take(roots)
    ones, others = trees.take(ones), trees.take(others)
    apart = np.flatnonzero(ones != others)
    groups, count = connected(int(numbers[-1]) + 1, ones[apart], others[apart])
    return groups.take(trees), count
