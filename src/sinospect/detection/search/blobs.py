"""Faint candidates: the extremes of differences of smoothings, none of which crosses an edge."""

from dataclasses import dataclass
from itertools import accumulate

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.detection.search.filters import local_scatter, smoothed_within, widened
from sinospect.detection.search.groups import Groups, flooded, peaks
from sinospect.detection.search.pyramid import noise_of
from sinospect.tomography.outlines import disc

_RADII = (1, 2, 4, 8, 16, 32)
BLURS = np.sqrt(0.4 + np.cumsum([radius * (radius + 1) / 3 for radius in _RADII]))
"""The deviation of each smoothing, in voxels."""
_CUPPING_WIDTHS = (7, 19, 51, 135)
_LEAST_HEIGHT = 3.6
_CLEAR_HEIGHT = 10
"""From this many deviations on, a blob's border shows under the next finer smoothing."""


@dataclass(frozen=True, eq=False)
class Blobs:
    """Each blob's voxels, its signed height over the local scatter, its scale and its amplitude.

    `forms` is by how many times it stands out more against a wider smoothing.
    """

    groups: Groups
    heights: Floats
    scales: Ints
    amplitudes: Floats
    forms: Floats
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


def without_cupping(grey: Floats, solid: Mask, free: Mask) -> Floats:
    """Take out what grows with the air nearby, as beam hardening and scatter do.

    Blurs of the part's mask are fitted to the slopes of the grey, which no edge enters.
    """
    blurs = np.empty((len(_CUPPING_WIDTHS), *grey.shape), np.float32)
    for z, image in enumerate(solid):
        for width, out in zip(_CUPPING_WIDTHS, blurs[:, z], strict=True):
            once = cv2.blur(
                image.astype(np.float32), (width, width), borderType=cv2.BORDER_CONSTANT
            )
            cv2.blur(once, (width, width), out, borderType=cv2.BORDER_CONSTANT)
    starts = np.flatnonzero(free)
    starts = starts[:: 1 + len(starts) // 12_000]
    ends = np.minimum(starts + np.array([[3], [3 * grey.shape[2]]]), grey.size - 1)
    pairs = np.array([np.tile(starts, 2), ends.ravel()])[:, free.take(ends.ravel())]
    if pairs.shape[1] < 200:
        return grey
    blurs = blurs.reshape(len(blurs), -1)
    slopes, rises = (
        np.subtract(*np.moveaxis(a.take(pairs, -1), -2, 0)) for a in (blurs, grey.ravel())
    )
    normal = (slopes @ slopes.T).astype(float)
    ridge = np.diag(1e-3 * normal.diagonal() + 1e-3)
    weights = np.linalg.solve(normal + ridge, slopes @ rises).astype(np.float32)
    cupping = np.einsum("k,kv->v", weights, blurs)
    return grey - (cupping - cupping[starts].mean()).reshape(grey.shape)


def find_blobs(grey: Floats, free: Mask, known: Mask, least_scatter: float) -> Blobs:
    """A blob that peaks on a `known` defect is only what is left of that."""
    smoothed = list(accumulate(_RADII, lambda v, r: smoothed_within(v, free, r), initial=grey))
    found, heights, scales, amplitudes, forms = [], [], [], [], []
    for scale, blur in enumerate(BLURS[:-1]):
        finer, fine, coarse = smoothed[scale : scale + 3]
        band, cell = fine - coarse, int(max(14, 4 * blur))
        scatter = np.maximum(local_scatter(band, free, cell), np.float32(least_scatter))
        seeds, signed = peaks(band, free & ~known, scatter, cell, _LEAST_HEIGHT)
        most = int(80 * blur**2 * min(len(grey), 7 * blur))
        clear = abs(signed) > _CLEAR_HEIGHT
        for chosen, grey_of, share in ((clear, finer, 0.5), (~clear, fine, 0.4)):
            if chosen.any():
                floors = share * band.take(seeds[chosen])
                groups, grew = flooded(grey_of - coarse, free, seeds[chosen], floors, most)
                found.append(groups)
                heights += signed[chosen][grew].tolist()
                amplitudes += abs(floors[grew] / share).tolist()
                at, wider = seeds[chosen][grew], smoothed[min(scale + 3, len(_RADII))]
                forms += ((fine.take(at) - wider.take(at)) / band.take(at)).tolist()
                scales += [scale] * len(groups)
    groups = Groups.of_many(found, grey.shape)
    return Blobs(
        groups,
        np.array(heights),
        np.array(scales, int),
        np.array(amplitudes),
        np.clip(forms, 0.5, 4),
        smoothed[1:],
    )
