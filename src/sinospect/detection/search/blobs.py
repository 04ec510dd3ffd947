"""Faint candidates: the extremes of differences of smoothings, none of which crosses an edge."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.detection.search.filters import local_scatter, smoothed_within, widened
from sinospect.detection.search.groups import Groups, flooded, peaks
from sinospect.detection.search.pyramid import noise_of
from sinospect.tomography.outlines import disc

_RADII = (1, 2, 4, 8, 16, 32)
BLURS = np.sqrt(0.4 + np.cumsum([radius * (radius + 1) / 3 for radius in _RADII]))
"""The deviation of each smoothing, in voxels."""
_LEAST_HEIGHT = 3.6
_CLEAR_HEIGHT = 10
"""From this many deviations on, a blob's border shows under the next finer smoothing."""


@dataclass(frozen=True, eq=False)
class Blobs:
    """Each blob's voxels, its signed height over the local scatter, its scale and its amplitude."""

    groups: Groups
    heights: Floats
    scales: Ints
    amplitudes: Floats
    smoothed: list[Floats]


def between_edges(grey: Floats, solid: Mask, level: float) -> Mask:
    """Return the solid voxels that lie clear of any step of a fifth of their grey or more."""
    squares = np.zeros_like(grey)
    for axis in range(3):
        if grey.shape[axis] > 2:
            line, total = np.moveaxis(grey, axis, 0), np.moveaxis(squares, axis, 0)
            total[1:-1] += np.square(line[2:] - line[:-2])
    least = np.maximum(np.float32(9 * noise_of(grey, level)), np.float32(0.14) * grey)
    return ~widened((squares > least * least) | ~solid, disc(1))


def find_blobs(grey: Floats, free: Mask, least_scatter: float) -> Blobs:
    smoothed = list(accumulate(_RADII, lambda v, r: smoothed_within(v, free, r), initial=grey))
    found, heights, scales, amplitudes = [], [], [], []
    for scale, blur in enumerate(BLURS[:-1]):
        finer, fine, coarse = smoothed[scale : scale + 3]
        band, cell = fine - coarse, int(max(14, 4 * blur))
        scatter = np.maximum(local_scatter(band, free, cell), np.float32(least_scatter))
        seeds, signed = peaks(band, free, scatter, cell, _LEAST_HEIGHT)
        most = int(80 * blur**2 * min(len(grey), 7 * blur))
        clear = abs(signed) > _CLEAR_HEIGHT
        for chosen, grey_of, share in ((clear, finer, 0.5), (~clear, fine, 0.4)):
            if chosen.any():
                floors = share * band.take(seeds[chosen])
                groups, grew = flooded(grey_of - coarse, free, seeds[chosen], floors, most)
                found.append(groups)
                heights += signed[chosen][grew].tolist()
                amplitudes += abs(floors[grew] / share).tolist()
                scales += [scale] * len(groups)
    groups = Groups.of_many(found, grey.shape)
    return Blobs(
        groups, np.array(heights), np.array(scales, int), np.array(amplitudes), smoothed[1:]
    )
