"""Bringing every solid to one grey level, so that the histogram has only two phases.

Denser materials, rings and streaks all change the solid's level from place to place. A voxel
near a pore is scaled by the level of the solid beside it, which keeps its share of pore. Any
other voxel is wholly solid, and is given the lightest solid's level and noise.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache, reduce
from typing import Any

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.classical.porosity.estimate import Estimate, around
from sinospect.classical.porosity.materials import Materials, smoothed
from sinospect.classical.porosity.partial_volume import fit_partial_volume
from sinospect.classical.shading import smooth
from sinospect.volumes.histogram import Histogram
from sinospect.volumes.volume import Volume

_MOST_HELD = 2**26
_SIDE_WEIGHTS = np.exp(-0.5 * (np.arange(-4, 5) / 1.5) ** 2).astype(np.float32)


def levelled(
    volume: Volume, complete: Volume, histogram: Histogram, found: Materials, edge_px: float
) -> Volume:
    """`complete` is `volume` without NaN, and `edge_px` the σ of its edges."""
    depth = float(np.clip(5 * found.variation / found.contrast, 0.2, 0.5))
    reach = float(np.clip(1.3 * edge_px, 2, 6))
    radius = round(reach + 1.5 * edge_px) if found.denser else round(reach)
    width = 1.2 * max(1.0, reach / 2)

    def nearby(function: Callable[[int], Any], z: int, radius: int) -> list[Any]:
        return [function(min(max(z + k, 0), len(volume) - 1)) for k in range(-radius, radius + 1)]

    @lru_cache(2 * radius + 12)
    def grey(z: int) -> Floats:
        return histogram.tamed(complete[z])

    @lru_cache(2 * radius + 2)
    def height(z: int) -> Floats:
        """Above the lightest solid, in units of its contrast."""
        return (smoothed(*nearby(grey, z, 1)) - found.solid) / found.contrast

    @lru_cache(2 * radius + 2)
    def to_pore(z: int) -> Floats:
        """The squared distance within the slice."""
        clear = height(z) > -depth
        return cv2.distanceTransform(clear.view(np.uint8), cv2.DIST_L2, 5).clip(0, 99) ** 2

    @lru_cache(len(_SIDE_WEIGHTS) + 1)
    def pure(z: int) -> tuple[Floats, Floats]:
        """Where the slice is wholly solid, and its smoothed height and weight there."""
        squares = (each + (k - radius) ** 2 for k, each in enumerate(nearby(to_pore, z, radius)))
        # A denser solid's blur hides more of a pore, whose rim then reaches farther.
        hidden = 1.1 * edge_px * np.sqrt((height(z) - depth / 2).clip(0, 2))
        where = reduce(np.minimum, squares) > (reach + hidden) ** 2 + 1
        weight = where.astype(np.float32)
        both = cv2.merge([(grey(z) - np.float32(found.solid)) * weight, weight])
        return where, smooth(smooth(both, width), width)

    def page(z: int) -> np.ndarray:
        sums = np.tensordot(_SIDE_WEIGHTS, [both for _, both in nearby(pure, z, 4)], 1)
        above = np.maximum(sums[..., 0] / (sums[..., 1] + 1e-4), -found.contrast / 2)
        near = found.pore + (grey(z) - found.pore) / (1 + above / found.contrast)
        noise = np.random.default_rng(z).standard_normal(near.shape, dtype=np.float32)
        values = np.where(pure(z)[0], found.solid + found.noise * noise, near)
        return values if complete is volume else np.where(np.isfinite(volume[z]), values, np.nan)

    return replace(volume, dtype=np.dtype(np.float32), page=page)


def fit_levelled(histogram: Histogram, air: float | None, found: Materials) -> Estimate:
    """Fit the pores' level, and take the porosity from the mean, as the solid's level is known.

    Where two solids meet a pore, the scaling errs both ways. The mean cancels that, and the
    mixture, which has no place for voxels brighter than the solid, would not.
    """
    within = histogram.edges[:-1] <= found.solid + 4 * found.noise
    estimate = fit_partial_volume(replace(histogram, counts=histogram.counts * within), air)
    if estimate.levels is None:
        return estimate
    pore = estimate.levels[0]
    mean = float(histogram.counts @ histogram.centres) / histogram.total
    share = float(np.clip((found.solid - mean) / (found.solid - pore), 0, 1))
    moved, (low, high) = abs(share - estimate.porosity), estimate.interval
    halves = np.hypot([estimate.porosity - low, high - estimate.porosity], moved / 2 + 0.05 * share)
    return replace(
        estimate,
        porosity=share,
        interval=around(share, *halves),
        threshold=histogram.quantile(share),
        levels=(pore, found.solid),
    )


def held(volume: Volume) -> Volume:
    """Return a volume that is worked out only once, if it is small enough to keep."""
    return replace(volume, page=cache(volume.page)) if volume.size <= _MOST_HELD else volume
