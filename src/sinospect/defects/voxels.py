"""The defects of a scan or a volume, and the air round its part, as runs of voxels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.defects.region import Region
from sinospect.volumes.runs import FIRST, LAST, OWNER, ROW, Z, batched, framed, runs_of, tabled
from sinospect.volumes.spool import Spool
from sinospect.volumes.volume import Spacing, Volume

_SLAB_VOXELS = 2**22


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Voxels:
    """All that the measures need, in memory that does not grow with the volume.

    Attributes:
        shape: (slices, rows, columns).
        solid: Whether it is a volume, and not a single slice.
        corner: The (z, y, x) in px of the first voxel. y falls as the row grows.
        voxel_mm: The voxel's sides along (z, y, x), if they are known.
        count: The number of defects, whose owners are 0 to `count` − 1.
        defects: Tables of runs (see `volumes.runs`) of one slab of slices after another. Each
            owner's runs are in raster order.
        air: The same of what lies outside the part, whose owner is −1.
        part_voxels: For each slice, the size of the part with its defects.
        field_px: For each slice, the radius about the axis within which the scan shows anything.
        offset: The row and the column of the first voxel, in the slices that it was cropped from.
    """

    shape: tuple[int, ...]
    solid: bool
    corner: tuple[float, float, float]
    voxel_mm: Spacing | None
    count: int
    defects: Sequence[Ints]
    air: Sequence[Ints]
    part_voxels: Ints
    field_px: Floats
    offset: tuple[int, int] = (0, 0)

    @classmethod
    def of(
        cls,
        regions: Sequence[Region],
        part: Volume,
        *,
        solid: bool,
        corner: tuple[float, float, float],
        voxel_mm: Spacing | None,
        field_px: Floats,
    ) -> Self:
        """Take the regions, in their order, and read the mask of the part once."""
        own = (_tables(each.mask, k, each.corner) for k, each in enumerate(regions))
        tables = [table for each in own for table in each]
        air, part_voxels = air_and_part(_tables(part, -1, (0, 0, 0), inverted=True), part.shape)
        return cls(
            shape=part.shape,
            solid=solid,
            corner=corner,
            voxel_mm=voxel_mm,
            count=len(regions),
            defects=[np.concatenate(tables)] if tables else [],
            air=Spool(filter(len, (_within(field_px, table, corner) for table in air))),
            part_voxels=part_voxels,
            field_px=field_px,
        )

    @property
    def spacing(self) -> Spacing:
        """The voxel's sides in px, of which its side along x is one."""
        z, y, x = self.voxel_mm or (1.0, 1.0, 1.0)
        return z / x if self.solid else 1.0, y / x, 1.0

    @cached_property
    def by_slice(self) -> Sequence[Ints]:
        """The defects' runs in each slice."""
        return Spool(self._slices())

    def _slices(self) -> Iterator[Ints]:
        z = 0
        for table in self.defects:
            table = table[np.argsort(table[:, Z], kind="stable")]
            last = int(table[-1, Z])
            yield from np.split(table, table[:, Z].searchsorted(np.arange(z, last) + 1))
            z = last + 1
        yield from [np.empty((0, 5), np.int32)] * (self.shape[0] - z)

    def labels(self) -> Volume:
        """Return each defect's number from 1, and 0 elsewhere. Of two, the later one shows."""
        dtype = np.dtype(np.uint16 if self.count < 2**16 else np.uint32)

        def page(z: int) -> Ints:
            return painted_owners(self.by_slice[z], self.shape[1:], dtype)

        return Volume(shape=self.shape, dtype=dtype, page=page, voxel_mm=self.voxel_mm)


def air_and_part(tables: Iterable[Ints], shape: tuple[int, ...]) -> tuple[Spool, Ints]:
    """Return the runs of air in batches, and the voxels in each slice that are not air."""
    air, part = Spool(), np.full(shape[0], shape[1] * shape[2])
    for table in batched(tables):
        air.append(table)
        part -= np.bincount(table[:, Z], lengths(table), shape[0]).astype(int)
    return air, part


def lengths(table: Ints) -> Ints:
    return table[:, LAST] - table[:, FIRST] + 1


def painted_owners(table: Ints, plane: tuple[int, ...], dtype: np.dtype) -> Ints:
    """Return a slice in which each run holds its owner plus one."""
    page, counts = np.zeros(plane, dtype), lengths(table)
    starts = table[:, ROW] * plane[1] + table[:, FIRST] - (counts.cumsum() - counts)
    page.ravel()[starts.repeat(counts) + np.arange(counts.sum())] = (table[:, OWNER] + 1).repeat(
        counts
    )
    return page


def _within(field_px: Floats, table: Ints, corner: tuple[float, float, float]) -> Ints:
    """Cut runs down to the field of view, since what lies beyond it need not be air."""
    room = field_px[table[:, Z]] ** 2 - (corner[1] - table[:, ROW]) ** 2
    half = np.sqrt(room.clip(0))
    table[:, FIRST] = np.maximum(table[:, FIRST], np.ceil(-half - corner[2]))
    table[:, LAST] = np.minimum(table[:, LAST], np.floor(half - corner[2]))
    return table[(room > 0) & (table[:, FIRST] <= table[:, LAST])]


def _tables(
    mask: Mask | Volume, owner: int, corner: tuple[int, int, int], inverted: bool = False
) -> Iterator[Ints]:
    depth, height, width = mask.shape
    step = max(1, _SLAB_VOXELS // (height * width))
    for z in range(0, depth, step):
        some = mask[z : z + step]
        slab = framed(np.logical_not(some) if inverted else some)
        yield tabled(runs_of(slab), slab.shape, owner, (corner[0] + z, *corner[1:]))
