"""Joining what overlapping slabs have found into the defects of the whole volume."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from sinospect.arrays import Ints, Mask
from sinospect.defects.region import Region
from sinospect.defects.stacking import joined
from sinospect.detection.search import Searched
from sinospect.volumes.volume import Volume

MARGIN = 6
"""The slices beyond its core that a slab sees on each side."""


@dataclass(frozen=True, eq=False)
class Slab:
    """What reaches a slab's `core`, placed in the whole volume. It saw from slice `first` on.

    `ends` is the part in the first and in the last slice of the core.
    """

    core: range
    first: int
    regions: list[Region]
    cavities: list[Region]
    ends: Mask
    detectable_diameter_px: float | None

    @classmethod
    def of(cls, found: Searched, core: range) -> Self:
        first = max(0, core.start - MARGIN)

        def placed(regions: list[Region]) -> list[Region]:
            moved = (replace(r, corner=(r.corner[0] + first, *r.corner[1:])) for r in regions)
            return [region for region in moved if _within(region, core).any()]

        ends = found.part[[core[0] - first, core[-1] - first]]
        regions, cavities = placed(found.regions), placed(found.cut_cavities)
        return cls(core, first, regions, cavities, ends, found.detectable_diameter_px)


def stitched(slabs: Sequence[Slab]) -> tuple[list[Region], list[Region]]:
    """Return the defects, and the bores: cavities that open to the air in another slab."""
    cavities, wholes = _joined(slabs, [slab.cavities for slab in slabs])
    opened = [
        any(_is_air(cavity, z, part) for z, part in _beyond(slabs, index))
        for index, slab in enumerate(slabs)
        for cavity in slab.cavities
    ]
    bores = [cavities[k] for k in np.unique(wholes[np.array(opened, bool)])]
    regions, _ = _joined(slabs, [slab.regions for slab in slabs])
    return [region for region in regions if not any(_lies_in(region, b) for b in bores)], bores


def without(bores: Sequence[Region], part: Volume, z: int) -> Mask:
    """Return a slice of the part, less the bores."""
    page = part.page(z)
    for bore in bores:
        page[bore.box[1:]] &= ~_within(bore, range(z, z + 1)).any(axis=0)
    return page


def _within(region: Region, slices: range) -> Mask:
    top = region.corner[0]
    return region.mask[max(slices.start - top, 0) : max(slices.stop - top, 0)]


def _beyond(slabs: Sequence[Slab], index: int) -> list[tuple[int, Mask]]:
    """Return the slices just outside a slab's core, with the part as its neighbours saw it."""
    above = [(slab.core[-1], slab.ends[1]) for slab in slabs[max(index - 1, 0) : index]]
    return above + [(slab.core[0], slab.ends[0]) for slab in slabs[index + 1 : index + 2]]


def _is_air(cavity: Region, z: int, part: Mask) -> bool:
    section = _within(cavity, range(z, z + 1)).any(axis=0)
    return bool(np.count_nonzero(section & ~part[cavity.box[1:]]) > np.count_nonzero(section) / 2)


def _lies_in(region: Region, bore: Region) -> bool:
    shared = [
        (max(ours.start, theirs.start), min(ours.stop, theirs.stop))
        for ours, theirs in zip(region.box, bore.box, strict=True)
    ]
    if region.kind != "void" or any(start >= stop for start, stop in shared):
        return False
    ours, theirs = (
        each.mask[tuple(slice(a - c, b - c) for (a, b), c in zip(shared, each.corner, strict=True))]
        for each in (region, bore)
    )
    return bool(np.count_nonzero(ours & theirs) > np.count_nonzero(region.mask) / 2)


def _joined(slabs: Sequence[Slab], pieces: list[list[Region]]) -> tuple[list[Region], Ints]:
    starts, pairs = np.cumsum([0, *map(len, pieces)]), [np.zeros((2, 0), int)]
    for index, (upper, lower) in enumerate(pairwise(pieces)):
        seam, plane = slabs[index].core.stop, slabs[index].ends.shape[1:]
        same = _same(upper, lower, range(seam - MARGIN, seam + MARGIN), plane)
        pairs.append(same + starts[index : index + 2, None])
    return joined([piece for each in pieces for piece in each], np.concatenate(pairs, axis=1))


def _same(upper: list[Region], lower: list[Region], shared: range, plane: tuple[int, ...]) -> Ints:
    """Return (2, n): the regions of two slabs that are one in the slices that both have seen."""
    pairs = []
    for kind in ("void", "inclusion"):
        numbers, sizes = np.zeros((len(shared), *plane), np.int32), {}
        for regions in (upper, lower):
            # Small regions go last, so that none is hidden by one that holds it.
            for number, region in sorted(enumerate(regions, 1), key=lambda r: -r[1].mask.size):
                mask = _within(region, shared)
                if region.kind != kind or not (size := np.count_nonzero(mask)):
                    continue
                top = max(region.corner[0] - shared.start, 0)
                window = numbers[top : top + len(mask), *region.box[1:]]
                if regions is upper:
                    window[mask], sizes[number] = number, size
                    continue
                for other, count in zip(*np.unique(window[mask], return_counts=True), strict=True):
                    if other and count > 0.1 * max(size, sizes[other]):
                        pairs.append((other - 1, number - 1))
    return np.array(pairs, int).reshape(-1, 2).T
