"""The search of a whole scan, slab by slab, so that memory does not grow with its height."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise

import numpy as np
from tqdm import tqdm

from sinospect.arrays import Floats
from sinospect.defects.region import Findings, Region
from sinospect.detection.search import SHARP_STAGES, STAGES, Judge, Searched, search
from sinospect.inspection.stitching import MARGIN, Slab, stitched, without
from sinospect.parallel.spreading import spread
from sinospect.scans.prepared import Prepared
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import Grid
from sinospect.tomography.lanes import LANES
from sinospect.tomography.outlines import area, outlines_above_zero
from sinospect.volumes.spool import SliceSpool
from sinospect.volumes.volume import Volume

_MOST_OUTLINED, _LEAST_OUTLINED_PX2 = 100, 60
_VOXELS = 2**23
_MOST_VOXELS_AT_ONCE = 2**25


def search_scan(scan: Prepared, judge: Judge, min_score: float, progress: bool = False) -> Findings:
    """Reconstruct and search every row in use, and join what the slabs share."""
    depth, plane = len(scan.used), scan.grid.rows * scan.grid.columns
    cores = _cores(depth, plane)
    stages = SHARP_STAGES if scan.rippled else STAGES
    find = partial(search, judge=judge, min_score=min_score, stages=stages)
    if len(cores) == 1:
        (slices,) = spread(operator.call, [scan.slab(scan.used)])
        (found,) = spread(find, [_as_seen(slices, scan, 0)])
        regions = found.regions if depth > 1 else _outlined(found.regions, scan.grid)
        return _findings(regions, [found], Volume.of(found.part), Volume.of(slices))

    most = max(1, _MOST_VOXELS_AT_ONCE // (plane * (len(cores[0]) + 2 * MARGIN)))
    greys, parts, slabs = SliceSpool(), SliceSpool(), list[Slab]()

    def blocks() -> Iterator[Floats]:
        jobs = (scan.slab(scan.used[core.start : core.stop]) for core in cores)
        for core, block in zip(cores, spread(operator.call, jobs, most), strict=True):
            greys.extend(block)
            yield _as_seen(block, scan, core.start)

    with tqdm(total=depth, unit="row", delay=1, disable=not progress) as bar:
        for core, found in zip(cores, spread(find, _with_margins(blocks()), most), strict=True):
            slabs.append(slab := Slab.of(found, core))
            parts.extend(found.part[core.start - slab.first :][: len(core)])
            bar.update(len(core))
    regions, bores = stitched(slabs)
    part = replace(parts.volume, page=partial(without, bores, parts.volume))
    return _findings(regions, slabs, part, greys.volume)


def _outlined(regions: list[Region], grid: Grid) -> list[Region]:
    """Give the larger defects of a slice a border between the pixels, if it holds their area."""
    regions = sorted(regions, key=lambda region: -region.mask.size)
    for index, region in enumerate(regions[:_MOST_OUTLINED]):
        if region.share is None or region.size < _LEAST_OUTLINED_PX2:
            continue
        box = grid.crop(*region.box[1:])
        wider = replace(box, left=box.left - 1, top=box.top + 1)
        outlines = outlines_above_zero(np.pad(region.share[0], 1) - 0.5, wider, speck=0)
        if len(outlines) == 1 and abs(area(outlines[0]) / region.size - 1) < 0.03:
            regions[index] = replace(region, outline=outlines[0])
    return regions


def _cores(depth: int, plane: int) -> list[range]:
    """Share the slices out evenly, in whole vectors of the kernels, with no sliver at the end."""
    count = -(-depth // max(_VOXELS // plane, LANES))
    size = -(-depth // (count * LANES)) * LANES
    return [range(a, b) for a, b in pairwise([*range(0, max(depth - MARGIN, 1), size), depth])]


def _findings(
    regions: Sequence[Region], slabs: Sequence[Searched | Slab], part: Volume, slices: Volume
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
        yield np.concatenate([*above, block, *([] if following is None else [following[:MARGIN]])])
        above = [block[-MARGIN:]]
