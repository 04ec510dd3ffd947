"""The grey levels of a sample's pores and of its lightest solid, from where the volume is flat."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import cv2
import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats
from sinospect.classical.shading import smooth, spread
from sinospect.volumes.blocks import spread_depths
from sinospect.volumes.histogram import Histogram, median, quantiles
from sinospect.volumes.volume import Volume

SMOOTHING_PX = 0.8
_MOST_POINTS = 2**18
_BINS = 192
_LEAST_SHARE = 0.1
"""Of the flat solid, for a level to count as the lightest material's."""


@dataclass(frozen=True, kw_only=True)
class Materials:
    """`solid` is the lightest material's level, and `noise` that of its voxels.

    `variation` is its deviation after smoothing, which rings and streaks add to. `denser` is the
    share of the solid that is brighter than any of that explains.
    """

    pore: float
    solid: float
    noise: float
    variation: float
    denser: float
    uneven: bool

    @property
    def contrast(self) -> float:
        return self.solid - self.pore

    @classmethod
    def of(cls, volume: Volume, histogram: Histogram) -> Self | None:
        """Return None if no solid shows a level of its own, as in a fine foam."""
        depths = spread_depths(len(volume), 10)
        step = int(np.ceil(np.sqrt(volume.size / len(volume) * len(depths) / _MOST_POINTS)))
        layers = [_layers(volume, histogram, z, step) for z in depths]
        raw, grey, relief = np.stack(layers, axis=1)
        lowest, highest = quantiles(grey, 2e-4, 1 - 2e-4)
        flat = relief <= 2 * quantiles(relief, 0.15)[0] + 0.03 * (highest - lowest)
        if not (levels := _levels(grey[flat], lowest, highest)):
            return None
        pore, solid = _pore_and_solid(levels, grey, flat, lowest)
        if solid is None:
            return None
        contrast = solid - pore
        own = flat & (np.abs(grey - solid) < contrast / 3)
        variation = spread(grey[own])
        is_solid = grey > pore + contrast / 2
        if variation > contrast / 7 or own.sum() < 0.01 * is_solid.sum():
            return None
        noise = spread((raw - grey)[own]) / _HIGH_PASS_GAIN[len(volume) > 1]
        white = noise * _LOW_PASS_GAIN[len(volume) > 1]
        bulky = np.mean(relief[is_solid] > contrast / 2) < 0.4
        return cls(
            pore=pore,
            solid=median(grey[own]),
            noise=noise,
            variation=variation,
            denser=float(np.mean(grey[is_solid] > solid + max(6 * variation, contrast / 5))),
            uneven=bool(bulky and variation > max(1.5 * white, contrast / 100)),
        )


# What is left of white noise in an image and in a volume, once smoothed or less its smoothing.
_LOW_PASS_GAIN, _HIGH_PASS_GAIN = (0.353, 0.216), (0.792, 0.893)


def smoothed(above: Floats, page: Floats, below: Floats) -> Floats:
    return smooth(page / 2 + above / 4 + below / 4, SMOOTHING_PX)


def _layers(volume: Volume, histogram: Histogram, z: int, step: int) -> Floats:
    """Return points of a slice: as they are, smoothed, and the range within 2 px of them."""
    depths = np.clip(z + np.arange(-3, 4), 0, len(volume) - 1).tolist()
    pages = [histogram.tamed(volume[depth]) for depth in depths]
    near = [smoothed(*pages[k : k + 3]) for k in (0, 2, 4)]
    square = np.ones((5, 5), np.uint8)
    relief = cv2.dilate(np.max(near, axis=0), square) - cv2.erode(np.min(near, axis=0), square)
    return np.stack([each[::step, ::step] for each in (pages[3], near[1], relief)])


def _levels(grey: Floats, lowest: float, highest: float) -> list[tuple[float, float]]:
    """Return each peak that a deep valley parts from any higher one, and its basin's count."""
    from scipy.signal import find_peaks  # slow to import

    if not highest > lowest:
        return []
    counts, edges = np.histogram(grey.clip(lowest, highest), _BINS, (lowest, highest))
    # The root of a count has the same noise, a half, whatever the count.
    roots = np.sqrt(np.pad(ndimage.gaussian_filter1d(counts.astype(float), 1.5), 1))
    tops, found = find_peaks(roots, prominence=1.5)
    tops = tops[found["prominences"] > 0.5 * roots[tops]] - 1
    valleys = [a + np.argmin(roots[a + 1 : b + 1]) for a, b in pairwise(tops)]
    basins = np.add.reduceat(counts, [0, *valleys])
    centres = (edges[tops] + edges[tops + 1]) / 2
    return list(zip(centres.tolist(), basins.tolist(), strict=False))


def _pore_and_solid(
    levels: list[tuple[float, float]], grey: Floats, flat: Floats, lowest: float
) -> tuple[float, float | None]:
    """The darkest level is that of pores, unless it is a matrix with small, darker pores in it."""
    first = levels[0][0]
    reach = (levels[1][0] if len(levels) > 1 else grey.max()) - first
    width = spread(grey[flat & (np.abs(grey - first) <= reach / 3)])
    corners = grey[:, :: max(1, grey.shape[1] - 1), :: max(1, grey.shape[2] - 1)]
    is_air = np.mean(corners < first + reach / 3) > 0.95 and len(levels) > 1
    if not is_air and first - lowest > max(8 * width, reach / 4):
        return lowest, first
    solids = levels[1:]
    total = sum(count for _, count in solids)
    return first, next((level for level, count in solids if count >= _LEAST_SHARE * total), None)
