"""Telling enclosed voids from outside air, one slab at a time."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from sinospect.arrays import Ints, Mask
from sinospect.parallel.threads import thread_map
from sinospect.volumes.pieces import Pieces, connected
from sinospect.volumes.runs import painted, tabled
from sinospect.volumes.spool import Spool
from sinospect.volumes.volume import Volume

AIR, MATERIAL, VOID = range(3)
MOST_LISTED = 200_000
_SLAB_VOXELS = 2**19
_AT_SIDE, _AT_END = 1, 2


class _Slabs:
    """Each slab's runs, their regions, and each region's void by its serial number (air: −1)."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self.depth = max(1, _SLAB_VOXELS // ((shape[1] + 2) * (shape[2] + 2)))
        self.runs, self.regions, self.serials_backwards = Spool(), Spool(), Spool()

    def _framed_shape(self, index: int) -> tuple[int, int, int]:
        depth, height, width = self._shape
        return min(self.depth, depth - index * self.depth), height + 2, width + 2

    def labels(self, index: int) -> Ints:
        values = np.where(self.serials_backwards[-1 - index] < 0, AIR, VOID).astype(np.uint8)
        shape = self._framed_shape(index)
        return painted(self.runs[index], values.take(self.regions[index]), MATERIAL, shape)

    def tables(self, serials: Ints | None) -> Iterator[Ints]:
        """Yield each slab's runs of the voids `serials`, which own them in turn, or of the air."""
        wanted = np.array([-1]) if serials is None else serials
        order = np.argsort(wanted)
        known, owners = np.r_[wanted[order], -2], np.r_[order - (serials is None), -2]
        for index in range(len(self.runs)):
            found = self.serials_backwards[-1 - index]
            nearest = np.searchsorted(known[:-1], found)
            owned = np.where(known[nearest] == found, owners[nearest], -2).take(self.regions[index])
            kept, corner = np.flatnonzero(owned > -2), (index * self.depth, 0, 0)
            runs = self.runs[index].take(kept, axis=0)
            yield tabled(runs, self._framed_shape(index), owned[kept], corner)


@dataclass(frozen=True, kw_only=True, repr=False)
class Regions:
    """`labels` are AIR, MATERIAL or VOID, and `counts` holds the voxels of each.

    `voxels` has the sizes of the largest MOST_LISTED of the `void_count` voids, largest first.
    `cut_cavities` counts the regions that are air only because they touch the first or the last
    slice. `material_at_sides` says whether the part reaches the edge of any slice.
    """

    labels: Volume
    counts: tuple[int, int, int]
    void_count: int
    voxels: Ints
    cut_cavities: int
    material_at_sides: bool
    _serials: Ints
    _slabs: _Slabs

    def __repr__(self) -> str:
        return f"Regions({self.void_count} voids in {self.labels.shape})"

    def void_runs(self) -> Iterator[Ints]:
        """Yield the table of each slab's runs in the listed voids, which own them from 0."""
        return self._slabs.tables(self._serials)

    def air_runs(self) -> Iterator[Ints]:
        """Yield the table of each slab's runs in the air, whose owner is −1."""
        return self._slabs.tables(None)


class _Voids:
    """Numbers the voids as they end, and keeps the sizes of the largest."""

    def __init__(self) -> None:
        self.count = self.voxels = self.cut = self._held = 0
        self._kept: list[Ints] = []

    def add(self, voxels: Ints, faces: Ints, ends: Mask | bool) -> Ints:
        """Return the serial number of each region, or −1 if it is no void that `ends` here."""
        is_void = ends & (faces == 0)
        self.cut += int(np.count_nonzero(ends & (faces == _AT_END)))
        serials = np.where(is_void, self.count + is_void.cumsum() - 1, -1)
        self._kept.append(np.stack([serials[is_void], voxels[is_void]]))
        self.count += int(is_void.sum())
        self.voxels += int(voxels[is_void].sum())
        self._held += int(is_void.sum())
        if self._held > 4 * MOST_LISTED:
            self._kept, self._held = [self.largest()], MOST_LISTED
        return serials

    def largest(self) -> Ints:
        """Return (2, voids): serial numbers and voxels."""
        kept = np.concatenate(self._kept, axis=1)
        return kept[:, np.argsort(-kept[1], kind="stable")[:MOST_LISTED]]


@dataclass(frozen=True)
class _Front:
    """The regions that cross a slab: that of each of its `pieces`, and what is known of each.

    `faces` is _AT_SIDE if it reaches the edge of a slice, else _AT_END if it lies in the first
    or the last slice, else 0.
    """

    pieces: Pieces | None
    regions: Ints
    voxels: Ints
    faces: Ints

    def advanced(self, pieces: Pieces, top: bool, bottom: bool) -> tuple["_Front", Ints]:
        """Return the next slab's front, and what each region became in it, or −1 if it ended."""
        own, theirs = pieces.meeting(self.pieces) if self.pieces else np.zeros((2, 0), int)
        count = len(pieces.voxels)
        groups, _ = connected(count + len(self.voxels), own, count + self.regions[theirs])
        regions, became = groups[:count], groups[count:]
        goes_on = became <= regions.max(initial=-1)
        parts = np.r_[regions, became[goes_on]]
        voxels = np.bincount(parts, np.r_[pieces.voxels, self.voxels[goes_on]]).astype(np.int64)
        faces = np.zeros(len(voxels), np.int8)
        at_end, at_side = pieces.slab.at_faces(top, bottom)
        for face, runs in ((_AT_END, at_end), (_AT_SIDE, at_side)):
            faces[regions[pieces.of_runs[runs]]] = face
            faces[became[goes_on & (self.faces == face)]] = face
        return _Front(pieces, regions, voxels, faces), np.where(goes_on, became, -1)


def find_regions(empty: Iterable[Mask], like: Volume) -> Regions:
    """Label the slices of a mask of what is not material, which has the shape of `like`.

    Voxels are joined by their faces. A region that reaches a face of the volume (an edge of an
    image) is air. Memory holds only the regions that cross the present slab.
    """
    slabs, voids, slices = _Slabs(like.shape), _Voids(), iter(empty)
    front, total = _Front(None, np.zeros(0, int), np.zeros(0, int), np.zeros(0, np.int8)), 0
    endings, successors, at_sides = Spool(), Spool(), False
    batches = iter(lambda: list(itertools.islice(slices, slabs.depth)), [])
    for index, pieces in enumerate(thread_map(Pieces.of, batches, most=2)):
        top, bottom = (len(like) > 1 and index == z // slabs.depth for z in (0, len(like) - 1))
        before, (front, became) = front, front.advanced(pieces, top, bottom)
        endings.append(voids.add(before.voxels, before.faces, became < 0))
        at_sides |= pieces.slab.off_at_sides
        successors.append(became)
        slabs.runs.append(pieces.slab.runs)
        slabs.regions.append(front.regions.astype(np.int32)[pieces.of_runs])
        total += int(pieces.voxels.sum())
    # Whether a region is a void is known only where it ends, so that is passed back up.
    serials = voids.add(front.voxels, front.faces, True)
    for index in reversed(range(len(endings))):
        slabs.serials_backwards.append(serials)
        became = successors[index]
        serials = np.where(became < 0, endings[index], np.r_[serials, -1][became])
    labels = lru_cache(1)(slabs.labels)

    def page(z: int) -> Ints:
        return labels(z // slabs.depth)[z % slabs.depth].copy()

    listed, voxels = voids.largest()
    return Regions(
        labels=replace(like, dtype=np.dtype(np.uint8), page=page),
        counts=(total - voids.voxels, like.size - total, voids.voxels),
        void_count=voids.count,
        voxels=voxels,
        cut_cavities=voids.cut,
        material_at_sides=at_sides,
        _serials=listed,
        _slabs=slabs,
    )
