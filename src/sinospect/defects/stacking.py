"""From what a detector finds in one sinogram after another, to regions and a part's mask."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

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
    groups, count = connected(len(sections), *np.array(links, int).reshape(-1, 2).T)
    bodies: list[list[Region]] = [[] for _ in range(count)]
    for group, section in zip(groups, sections, strict=True):
        bodies[group].append(section)
    return list(map(_joined, bodies))


def part_of(image: Floats, regions: Iterable[Region] = ()) -> Mask:
    """Return the part in a reconstructed slice, with its holes and the slice's `regions` filled.

    Its border lies at half the material's commonest level. A slice of mere noise has no part.
    """
    smooth = cv2.GaussianBlur(np.asarray(image, np.float32), (0, 0), 1)
    some = smooth[::3, ::3]
    below = some[some < 0]  # air has no attenuation, so this is its noise
    noise = -1.48 * np.median(below) if below.size else 0.0
    bright = some[some > max(4 * noise, 0.05 * np.quantile(some, 0.995))]
    part = smooth > (np.median(bright) / 2 if bright.size > 0.002 * some.size else np.inf)
    for region in regions:
        part[_window(region, np.zeros(3, int))[1:]] |= region.mask[0]
    return part | enclosed(part)


def _boxes(regions: Sequence[Region]) -> tuple[Ints, Ints]:
    low = np.array([each.corner for each in regions], int).reshape(-1, 3)
    return low, low + np.array([each.mask.shape for each in regions], int).reshape(-1, 3)


def _window(region: Region, origin: Ints) -> tuple[slice, ...]:
    start = np.subtract(region.corner, origin)
    return tuple(map(slice, start, start + region.mask.shape))


def _overlap(one: Region, other: Region) -> bool:
    low, high = _boxes([one, other])
    first, second = (
        each.mask[0][tuple(map(slice, low.max(axis=0) - start, high.min(axis=0) - start))[1:]]
        for each, start in zip((one, other), low, strict=True)
    )
    return bool((first & second).sum() > _LEAST_OVERLAP * min(one.mask.sum(), other.mask.sum()))


def _joined(sections: list[Region]) -> Region:
    low, high = _boxes(sections)
    origin = low.min(axis=0)
    share = np.zeros(high.max(axis=0) - origin, np.float32)
    mask = np.zeros(share.shape, bool)
    for section in sections:
        window = _window(section, origin)
        mask[window] |= section.mask
        share[window] += section.mask if section.share is None else section.share
    for z in np.flatnonzero(~mask.any(axis=(1, 2))):
        share[z] = (share[z - 1] + share[z + 1]) / 2
        mask[z] = (share[z] > 0.5) | (mask[z - 1] & mask[z + 1])
    sizes = [section.size for section in sections]
    return Region(
        kind=sections[0].kind,
        corner=tuple(origin.tolist()),
        mask=mask,
        share=share.clip(max=1, out=share),
        contrast=float(np.average([section.contrast for section in sections], weights=sizes)),
        score=float(np.mean(sorted(section.score for section in sections)[-3:])),
    )
