"""Joining regions: pieces of one defect, or what a detector finds in one slice after another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.defects.region import Region
from sinospect.defects.traces import Detections
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import enclosed
from sinospect.volumes.pieces import connected

_ROWS_BRIDGED = 2
"""A defect that is missed in one row stays one defect."""
_LEAST_OVERLAP = 0.2
"""Rods that only touch side by side share too little to be joined."""
_MOST_SHARES = 2**25
"""A larger box keeps only its mask, which is then exact enough."""


def regions_of(found: Detections, grid: Grid, z: int = 0) -> list[Region]:
    """Return the defects of one sinogram as regions in slice `z` of the grid."""
    return [
        Region.from_outline(
            defect.kind,
            trace.border(found.geometry),
            grid,
            contrast=defect.contrast,
            score=defect.score,
            z=z,
        )
        for defect, trace in zip(found.defects, found.traces, strict=True)
    ]


def stack(sections: Sequence[Region]) -> list[Region]:
    """Join regions of single slices that are of one kind and overlap in neighbouring slices.

    A joined region scores the mean of its three best sections.
    """
    by_slice = defaultdict(list)
    for index, section in enumerate(sections):
        by_slice[section.corner[0], section.kind].append(index)
    low, high = _boxes(sections)
    links: list[tuple[int, int]] = []
    for index, section in enumerate(sections):
        for back in range(1, _ROWS_BRIDGED + 1):
            earlier = np.array(by_slice.get((section.corner[0] - back, section.kind), []), int)
            meet = (low[earlier] < high[index]) & (high[earlier] > low[index])
            touching = [
                k for k in earlier[meet[:, 1:].all(axis=1)] if _overlap(section, sections[k])
            ]
            links += [(index, other) for other in touching]
            if touching:
                break
    bodies, groups = joined(sections, np.array(links, int).reshape(-1, 2).T)
    scores = defaultdict(list)
    for group, section in zip(groups.tolist(), sections, strict=True):
        scores[group].append(section.score)
    return [_bridged(body, float(np.mean(sorted(scores[k])[-3:]))) for k, body in enumerate(bodies)]


def joined(regions: Sequence[Region], pairs: Ints) -> tuple[list[Region], Ints]:
    """Unite the regions that `pairs` (2, n) links. Also return which result each went into."""
    groups, count = connected(len(regions), *pairs)
    pieces: list[list[Region]] = [[] for _ in range(count)]
    for group, region in zip(groups.tolist(), regions, strict=True):
        pieces[group].append(region)
    return list(map(union, pieces)), groups


def union(pieces: Sequence[Region]) -> Region:
    """Return one region that holds the pieces, with the best of their scores."""
    if len(pieces) == 1:
        return pieces[0]
    low, high = _boxes(pieces)
    corner = low.min(axis=0)
    mask = np.zeros(high.max(axis=0) - corner, bool)
    share = np.zeros(mask.shape, np.float32) if mask.size <= _MOST_SHARES else None
    for piece, start, stop in zip(pieces, low - corner, high - corner, strict=True):
        box = tuple(map(slice, start, stop))
        mask[box] |= piece.mask
        if share is not None:
            own = piece.mask if piece.share is None else piece.share
            np.maximum(share[box], own, out=share[box])
    sizes = [piece.size for piece in pieces]
    return Region(
        kind=pieces[0].kind,
        corner=tuple(corner.tolist()),
        mask=mask,
        share=share,
        contrast=float(np.average([piece.contrast for piece in pieces], weights=sizes)),
        score=max(piece.score for piece in pieces),
    )


def part_of(image: Floats, regions: Iterable[Region] = ()) -> Mask:
    """Return the part in a reconstructed slice, with its holes and the slice's `regions` filled.

    Its border lies at half the material's median level. A slice of mere noise has no part.
    """
    smooth = cv2.GaussianBlur(np.asarray(image, np.float32), (0, 0), 1)
    some = smooth[::3, ::3]
    below = some[some < 0]  # air has no attenuation, so this is its noise
    noise = -1.48 * np.median(below) if below.size else 0.0
    bright = some[some > max(4 * noise, 0.05 * np.quantile(some, 0.995))]
    part = smooth > (np.median(bright) / 2 if bright.size > 0.002 * some.size else np.inf)
    for region in regions:
        part[region.box[1:]] |= region.mask[0]
    return part | enclosed(part)


def _boxes(regions: Sequence[Region]) -> tuple[Ints, Ints]:
    low = np.array([each.corner for each in regions], int).reshape(-1, 3)
    return low, low + np.array([each.mask.shape for each in regions], int).reshape(-1, 3)


def _overlap(one: Region, other: Region) -> bool:
    low, high = _boxes([one, other])
    first, second = (
        each.mask[0][tuple(map(slice, low.max(axis=0) - start, high.min(axis=0) - start))[1:]]
        for each, start in zip((one, other), low, strict=True)
    )
    return bool((first & second).sum() > _LEAST_OVERLAP * min(one.mask.sum(), other.mask.sum()))


def _bridged(body: Region, score: float) -> Region:
    """Fill, in place, the slices in which the defect was missed."""
    mask, share = body.mask, body.share
    for z in np.flatnonzero(~mask.any(axis=(1, 2))):
        mask[z] = mask[z - 1] & mask[z + 1]
        if share is not None:
            share[z] = (share[z - 1] + share[z + 1]) / 2
    return replace(body, score=score)
