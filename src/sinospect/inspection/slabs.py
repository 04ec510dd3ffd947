"""The search of a whole scan, slab by slab, so that memory does not grow with its height."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise

import numpy as np
from tqdm import tqdm

from sinospect.arrays import Floats, Mask
from sinospect.defects.region import Findings, Region
from sinospect.defects.stacking import joined
from sinospect.detection.search import Judge, Searched, search
from sinospect.parallel.spreading import spread
from sinospect.scans.prepared import Prepared
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.lanes import LANES
from sinospect.volumes.spool import SliceSpool
from sinospect.volumes.volume import Volume

_MARGIN = 6
"""The slices that a slab shares with each neighbour."""
_VOXELS = 2**23
_MOST_VOXELS_AT_ONCE = 2**25


def search_scan(scan: Prepared, judge: Judge, min_score: float, progress: bool = False) -> Findings:
    """Reconstruct and search every row in use, and join what the slabs share."""
    depth, plane = len(scan.used), scan.grid.rows * scan.grid.columns
    cores = _cores(depth, plane)
    find = partial(search, judge=judge, min_score=min_score)
    if len(cores) == 1:
        (slices,) = spread(operator.call, [scan.slab(scan.used)])
        (found,) = spread(find, [_as_seen(slices, scan, 0)])
        return _findings(found.regions, [found], Volume.of(found.part), Volume.of(slices))

    most = max(1, _MOST_VOXELS_AT_ONCE // (plane * (len(cores[0]) + 2 * _MARGIN)))
    greys, parts, slabs = SliceSpool(), SliceSpool(), list[_Slab]()

    def blocks() -> Iterator[Floats]:
        jobs = (scan.slab(scan.used[core.start : core.stop]) for core in cores)
        for core, block in zip(cores, spread(operator.call, jobs, most), strict=True):
            greys.extend(block)
            yield _as_seen(block, scan, core.start)

    with tqdm(total=depth, unit="row", delay=1, disable=not progress) as bar:
        for core, found in zip(cores, spread(find, _with_margins(blocks()), most), strict=True):
            slabs.append(slab := _Slab.of(found, core))
            parts.extend(found.part[core.start - slab.first :][: len(core)])
            bar.update(len(core))
    regions, bores = _across_slabs(slabs)
    part = replace(parts.volume, page=partial(_without, bores, parts.volume))
    return _findings(regions, slabs, part, greys.volume)


def _cores(depth: int, plane: int) -> list[range]:
    """Share the slices out evenly, in whole vectors of the kernels, with no sliver at the end."""
    count = -(-depth // max(_VOXELS // plane, LANES))
    size = -(-depth // (count * LANES)) * LANES
    return [range(a, b) for a, b in pairwise([*range(0, max(depth - _MARGIN, 1), size), depth])]


def _findings(
    regions: Sequence[Region], slabs: "Sequence[Searched | _Slab]", part: Volume, slices: Volume
) -> Findings:
    limits = [slab.detectable_diameter_px for slab in slabs if slab.detectable_diameter_px]
    return Findings(
        regions=tuple(regions),
        part=part,
        slices=slices,
        doubts=() if limits else ("no part stands out from the noise in the reconstruction",),
        detectable_diameter_px=max(limits, default=None),
    )


def _as_seen(block: Floats, scan: Prepared, first: int) -> Floats:
    """Blank what a cone leaves unseen, and let the nearest slice stand in for an unread one."""
    rows = np.array(scan.used[first : first + len(block)])
    unread = np.isin(rows, scan.unread_rows)
    if unread.any() and not unread.all():
        read = np.flatnonzero(~unread)
        block = block[read[np.abs(np.arange(len(rows))[:, None] - read).argmin(axis=1)]]
    if isinstance(scan.geometry, ConeBeam):
        radii = scan.geometry.seen_radius(rows)[:, None, None]
        block = block * (np.hypot(scan.grid.x, scan.grid.y) <= radii)
    return block


def _with_margins(blocks: Iterable[Floats]) -> Iterator[Floats]:
    above: list[Floats] = []
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        yield np.concatenate([*above, block, *([] if following is None else [following[:_MARGIN]])])
        above = [block[-_MARGIN:]]


@dataclass(frozen=True, eq=False)
class _Slab:
    """The regions that reach a slab's `core`, and the part in the first and last slice of that."""

    core: range
    first: int
    regions: list[Region]
    ends: Mask
    detectable_diameter_px: float | None

    @classmethod
    def of(cls, found: Searched, core: range) -> "_Slab":
        first = max(0, core.start - _MARGIN)
        moved = (replace(r, corner=(r.corner[0] + first, *r.corner[1:])) for r in found.regions)
        regions = [region for region in moved if _within(region, core).any()]
        ends = found.part[[core[0] - first, core[-1] - first]]
        return cls(core, first, regions, ends, found.detectable_diameter_px)


def _within(region: Region, slices: range) -> Mask:
    top = region.corner[0]
    return region.mask[max(slices.start - top, 0) : max(slices.stop - top, 0)]


def _across_slabs(slabs: Sequence[_Slab]) -> tuple[list[Region], list[Region]]:
    """Return the defects, and the cavities that turn out to open to the air in another slab."""
    starts = np.cumsum([0, *(len(slab.regions) for slab in slabs)])
    pairs, opened = [np.zeros((2, 0), int)], []
    for index, (upper, lower) in enumerate(pairwise(slabs)):
        shared = range(lower.core.start - _MARGIN, lower.core.start + _MARGIN)
        pairs.append(_same(upper, lower, shared) + starts[index : index + 2, None])
        for slab, start, z, part in (
            (upper, starts[index], lower.core.start, lower.ends[0]),
            (lower, starts[index + 1], lower.core.start - 1, upper.ends[1]),
        ):
            for number, region in enumerate(slab.regions, start):
                section = _within(region, range(z, z + 1)).any(axis=0)
                outside = np.count_nonzero(section & ~part[region.box[1:]])
                if region.kind == "void" and outside > np.count_nonzero(section) / 2:
                    opened.append(number)
    pieces = [region for slab in slabs for region in slab.regions]
    regions, wholes = joined(pieces, np.concatenate(pairs, axis=1))
    bores = set(wholes[opened].tolist())
    return [r for k, r in enumerate(regions) if k not in bores], [regions[k] for k in bores]


def _same(upper: _Slab, lower: _Slab, shared: range) -> np.ndarray:
    """Return (2, n): the regions of two slabs that are one in the slices that both have seen."""
    pairs = []
    for kind in ("void", "inclusion"):
        numbers, sizes = np.zeros((len(shared), *upper.ends.shape[1:]), np.int32), {}
        for slab in (upper, lower):
            # Small regions go last, so that none is hidden by one that holds it.
            for number, region in sorted(enumerate(slab.regions, 1), key=lambda r: -r[1].mask.size):
                mask = _within(region, shared)
                if region.kind != kind or not (size := np.count_nonzero(mask)):
                    continue
                top = max(region.corner[0] - shared.start, 0)
                window = numbers[top : top + len(mask), *region.box[1:]]
                if slab is upper:
                    window[mask], sizes[number] = number, size
                    continue
                for other, count in zip(*np.unique(window[mask], return_counts=True), strict=True):
                    if other and count > 0.1 * max(size, sizes[other]):
                        pairs.append((other - 1, number - 1))
    return np.array(pairs, int).reshape(-1, 2).T


def _without(bores: Sequence[Region], part: Volume, z: int) -> Mask:
    page = part.page(z)
    for bore in bores:
        page[bore.box[1:]] &= ~_within(bore, range(z, z + 1)).any(axis=0)
    return page
