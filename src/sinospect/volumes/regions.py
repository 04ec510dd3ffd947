"""Telling enclosed voids from outside air, and measuring them, one slab at a time."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.parallel.threads import thread_map
from sinospect.volumes import surfaces
from sinospect.volumes.pieces import Pieces, connected
from sinospect.volumes.runs import painted
from sinospect.volumes.spool import Spool
from sinospect.volumes.volume import Spacing, Volume

AIR, MATERIAL, VOID = range(3)
MOST_LISTED = 200_000
_SLAB_VOXELS = 2**19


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

    def sums(self, serials: Ints, spacing: Spacing) -> Floats:
        """Return (4, voids): the sums of z, y and x, and the surfaces, of the voids `serials`."""
        chords = surfaces.crofton_weights(spacing, flat=self._shape[0] == 1)
        order, totals = np.argsort(serials), np.zeros((4, len(serials)))
        known, columns = np.r_[serials[order], -2], np.r_[order, -1]

        def listed_runs(index: int, first: int = 0) -> tuple[Ints, Ints]:
            found, runs = self.serials_backwards[-1 - index], self.runs[index]
            nearest = np.searchsorted(known[:-1], found)
            voids = np.where(known[nearest] == found, columns[nearest], -1)[self.regions[index]]
            kept = np.flatnonzero((voids >= 0) & (runs[:, 0] >= first))
            return runs.take(kept, axis=0), voids[kept]

        def measure(index: int) -> tuple[Ints, Floats]:
            shape, (runs, voids) = self._framed_shape(index), listed_runs(index)
            if not len(runs):
                return voids, np.zeros((4, 0))
            if index:
                plane = shape[1] * shape[2]
                before, voids_before = listed_runs(index - 1, (self.depth - 1) * plane)
                runs, voids = np.r_[before - self.depth * plane, runs], np.r_[voids_before, voids]
            return surfaces.run_sums(runs, voids, shape, index * self.depth, *chords)

        for voids, sums in thread_map(measure, range(len(self.runs)), most=4):
            totals[:, voids] += sums
        return totals


@dataclass(frozen=True, kw_only=True)
class Regions:
    """`labels` are AIR, MATERIAL or VOID, and `counts` holds the voxels of each.

    The rest describes the largest MOST_LISTED of the `void_count` voids, largest first: their
    voxels, centres (z, row, column), and sphericity (in an image, circularity).
    """

    labels: Volume
    counts: tuple[int, int, int]
    void_count: int
    voxels: Ints
    _serials: Ints = field(repr=False)
    _slabs: _Slabs = field(repr=False)

    @property
    def centres(self) -> Floats:
        return (self._sums[:3] / self.voxels).T

    @property
    def sphericity(self) -> Floats:
        return surfaces.sphericity(self.voxels, self._sums[3], self._spacing, len(self.labels) == 1)

    @property
    def _spacing(self) -> Spacing:
        return self.labels.voxel_mm or (1.0, 1.0, 1.0)

    @cached_property
    def _sums(self) -> Floats:
        return self._slabs.sums(self._serials, self._spacing)


class _Voids:
    """Numbers the voids as they end, and keeps the sizes of the largest."""

    def __init__(self) -> None:
        self.count = self.voxels = self._held = 0
        self._kept: list[Ints] = []

    def add(self, voxels: Ints, is_void: Mask) -> Ints:
        """Return the serial number of each region, or −1 if it is no void that ends here."""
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
    """The regions that cross a slab: that of each of its `pieces`, and what is known of each."""

    pieces: Pieces | None
    regions: Ints
    voxels: Ints
    is_open: Mask

    def advanced(self, pieces: Pieces, top: bool, bottom: bool) -> tuple["_Front", Ints]:
        """Return the next slab's front, and what each region became in it, or −1 if it ended."""
        own, theirs = pieces.meeting(self.pieces) if self.pieces else np.zeros((2, 0), int)
        count = len(pieces.voxels)
        groups, _ = connected(count + len(self.voxels), own, count + self.regions[theirs])
        regions, became = groups[:count], groups[count:]
        goes_on = became <= regions.max(initial=-1)
        parts = np.r_[regions, became[goes_on]]
        voxels = np.bincount(parts, np.r_[pieces.voxels, self.voxels[goes_on]]).astype(np.int64)
        is_open = np.zeros(len(voxels), bool)
        is_open[regions[pieces.of_runs[pieces.slab.at_faces(top, bottom)]]] = True
        is_open[became[goes_on & self.is_open]] = True
        return _Front(pieces, regions, voxels, is_open), np.where(goes_on, became, -1)


def find_regions(empty: Iterable[Mask], like: Volume) -> Regions:
    """Label the slices of a mask of what is not material, which has the shape of `like`.

    Voxels are joined by their faces. A region that reaches a face of the volume (an edge of an
    image) is air. Memory holds only the regions that cross the present slab.
    """
    slabs, voids, slices = _Slabs(like.shape), _Voids(), iter(empty)
    front, total = _Front(None, np.zeros(0, int), np.zeros(0, int), np.zeros(0, bool)), 0
    endings, successors = Spool(), Spool()
    batches = iter(lambda: list(itertools.islice(slices, slabs.depth)), [])
    for index, pieces in enumerate(thread_map(Pieces.of, batches, most=2)):
        top, bottom = (len(like) > 1 and index == z // slabs.depth for z in (0, len(like) - 1))
        before, (front, became) = front, front.advanced(pieces, top, bottom)
        endings.append(voids.add(before.voxels, (became < 0) & ~before.is_open))
        successors.append(became)
        slabs.runs.append(pieces.slab.runs)
        slabs.regions.append(front.regions.astype(np.int32)[pieces.of_runs])
        total += int(pieces.voxels.sum())
    # Whether a region is a void is known only where it ends, so that is passed back up.
    serials = voids.add(front.voxels, ~front.is_open)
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
        _serials=listed,
        _slabs=slabs,
    )
