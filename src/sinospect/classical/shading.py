"""What the default MRF learns from a few slices: the material's level, the noise and the blur."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Self

import cv2
import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.classical.fields import CELLS, Cells
from sinospect.classical.global_thresholds import otsu
from sinospect.parallel.threads import thread_map
from sinospect.volumes.blocks import spread_depths
from sinospect.volumes.histogram import Histogram, median, quantiles
from sinospect.volumes.volume import Volume

SMOOTHINGS_PX = (0.0, 0.7, 1.0, 1.4, 2.0)
_PILOT = 2  # the smoothing that tells the phases apart
_MOST_POINTS = 2**19
_WIDEST_EDGE_PX = 16


def smooth(image: np.ndarray, sigma_px: float) -> np.ndarray:
    if not sigma_px:
        return image
    kernel = cv2.getGaussianKernel(2 * int(2.5 * sigma_px + 0.5) + 1, sigma_px, cv2.CV_32F)
    return cv2.sepFilter2D(image, -1, kernel, kernel, borderType=cv2.BORDER_REFLECT)


def spread(values: Floats) -> float:
    """Return the deviation of a Gaussian peak, from whichever flank has the lighter tail."""
    low, middle, high = quantiles(values, 0.1587, 0.5, 0.8413)
    flanks = [flank for flank in (middle - low, high - middle) if flank > 0]
    return float(min(flanks, default=0))


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Every `step`-th pixel of the slices `depths`, under each smoothing of SMOOTHINGS_PX.

    `slope` and `top` are the steepest slope and the brightest value nearby, in the `pilot`.
    """

    depths: list[int]
    step: int
    smoothed: Floats
    slope: Floats
    top: Floats

    @classmethod
    def of(cls, volume: Volume, histogram: Histogram) -> Self:
        depths = spread_depths(len(volume), int(np.clip(len(volume) // 8, 16, 32)))
        step = int(np.ceil(np.sqrt(volume.size / len(volume) * len(depths) / _MOST_POINTS)))
        last = len(volume) - 1
        triples = ([volume[min(max(z + dz, 0), last)] for dz in (-1, 0, 1)] for z in depths)
        stack = np.stack(
            list(thread_map(partial(_layers, step, histogram), triples, most=2)), axis=1
        )
        return cls(depths=depths, step=step, smoothed=stack[:-2], slope=stack[-2], top=stack[-1])

    @property
    def pilot(self) -> Floats:
        return self.smoothed[_PILOT]


def _layers(step: int, histogram: Histogram, slices: list[np.ndarray]) -> Floats:
    """Return the middle of three slices as a Sample has it: smoothed, then its slope and top."""
    above, image, below = map(histogram.tamed, slices)
    blend, layers = image / 2 + above / 4 + below / 4, [image[::step, ::step]]
    pilot = smooth(blend, SMOOTHINGS_PX[_PILOT])
    for sigma in SMOOTHINGS_PX[1:]:
        smoothed = pilot if sigma == SMOOTHINGS_PX[_PILOT] else smooth(blend, sigma)
        layers.append(smoothed[::step, ::step].copy())
    unit = histogram.width  # in which no square can overflow
    dx, dy = (cv2.Sobel(pilot, -1, *order, scale=1 / 8 / unit) for order in ((1, 0), (0, 1)))
    slope = cv2.magnitude(dx, dy) * unit
    for values, side in ((slope, step + 2), (pilot, 5)):
        layers.append(cv2.dilate(values, np.ones((side, side), np.uint8))[::step, ::step])
    return np.stack(layers)


@dataclass(frozen=True, kw_only=True)
class Phases:
    """The darkest phase and the one above it. `edge_px` is the σ of the step between them."""

    threshold: float
    contrast: float
    edge_px: float


def split_phases(sample: Sample, within: Mask | None = None) -> Phases | None:
    """Return Otsu's split, or None where it only cuts through noise or smooth shading."""
    within = np.ones(sample.pilot.shape, bool) if within is None else within
    grey = sample.pilot[within]
    low, high = quantiles(grey, 1e-4, 1 - 1e-4)
    if not high - low > 1e-4 * max(abs(low), abs(high)):
        return None
    bins = Histogram(np.zeros(256), low, (high - low) / 256)
    is_dark = sample.pilot <= otsu(replace(bins, counts=bins.count(grey)))
    dark, bright = sample.pilot[is_dark & within], sample.pilot[~is_dark & within]
    (lowest, low), (high, highest) = (
        quantiles(dark, 0.16, 0.5),
        quantiles(bright, 0.5, 0.84),
    )
    contrast, middle = high - low, (low + high) / 2
    steepness = _slope_at(sample, middle, within)
    quiet = min(median(sample.slope[within & side]) for side in (is_dark, ~is_dark))
    # The halves of one Gaussian peak are 1.8 of their outer flanks apart. Two phases are much
    # farther apart than that, or at least meet at an edge that is steeper than noise.
    apart = contrast / max(min(low - lowest, highest - high), 1e-6 * contrast)
    if apart < 2.2 or (apart < 8 and steepness - 1.1 * quiet < contrast / 2.5 / _WIDEST_EDGE_PX):
        return None
    if len(dark) > 2 * len(bright) and (lower := split_phases(sample, is_dark & within)):
        # The bright class is only inclusions, if the dark one holds a larger body than they.
        body = np.abs(dark - lower.threshold - lower.contrast / 2) < lower.contrast / 8
        if body.sum() > len(bright) and lower.contrast > contrast / 8:
            return lower
    edge_px = min(contrast / 2.5 / steepness, _WIDEST_EDGE_PX) if steepness else 1.0
    return Phases(threshold=middle, contrast=contrast, edge_px=edge_px)


def _slope_at(sample: Sample, level: float, within: Mask) -> float:
    """Return the typical slope between neighbouring points on either side of a grey level."""
    slopes = []
    for axis in (1, 2):
        above, slope, used = (
            each.swapaxes(0, axis) for each in (sample.pilot > level, sample.slope, within)
        )
        crossing = (above[1:] != above[:-1]) & used[1:] & used[:-1]
        slopes.append(np.maximum(slope[1:][crossing], slope[:-1][crossing]))
    found = np.concatenate(slopes)
    return median(found) if found.size else 0.0


@dataclass(frozen=True, kw_only=True)
class Shading:
    """The material's grey level, on cells of `cell_px` in the slices `depths`.

    `contrast` is its height above air; without `air`, the range of the smoothed grey values.
    Material is `bulky` if most of it lies clear of its surface.
    `noise` is the material's deviation from it under each of SMOOTHINGS_PX, where that is high.
    """

    level: Floats
    depths: list[int]
    cell_px: int
    origin_px: float
    air: bool
    bulky: bool
    contrast: float
    edge_px: float
    noise: list[float]

    @classmethod
    def of(cls, sample: Sample) -> Self:
        grey = sample.pilot
        phases = split_phases(sample)
        contrast = phases.contrast if phases else float(np.ptp(grey))
        material = grey > phases.threshold if phases else np.ones(grey.shape, bool)
        drop = sample.top - grey
        plateau = material & (drop <= max(contrast / 8, 2.5 * quantiles(drop[material], 0.3)[0]))
        cells = Cells(material, sample.step)
        level, plain = cells.field(grey, plateau, CELLS // 5), plateau
        # The level may creep along smooth shading, but cannot step into a hole or an inclusion.
        # Thin walls differ in level by partial volume, which it should not follow.
        bulky = np.mean(drop[material] < contrast / 4) > 0.7 or not phases
        for reach in (CELLS // 5, 3, 2, 1, 1) if bulky else (CELLS // 2,):
            residual = grey - cells.at_points(level)
            limit = max(contrast / 12, 3 * spread(residual[plain]))
            typical = median(residual[plateau])
            plain = plateau & (residual >= min(-limit, typical))
            plain &= residual <= max(1.5 * limit, residual[plain].min())
            level = cells.field(grey, plain, reach)
        residuals = sample.smoothed - cells.at_points(level)
        local = cells.at_points(cells.field(np.abs(residuals[0]), plain, 4))[plain]
        typical, high = quantiles(local, 0.5, 0.97)
        unevenness = min(high / typical, 2.0) if typical > 0 else 1.0
        return cls(
            level=level,
            depths=sample.depths,
            cell_px=cells.side * sample.step,
            origin_px=(cells.side - 1) / 2 * sample.step,
            air=phases is not None,
            bulky=bool(bulky),
            contrast=contrast,
            edge_px=phases.edge_px if phases else 2.0,
            noise=[unevenness * spread(each[plain]) for each in residuals],
        )

    def levels(self, origin: tuple[int, ...], shape: tuple[int, ...]) -> Iterator[Floats]:
        """Yield the level in each slice of the box of `shape` that starts at `origin`."""
        down, across = (
            _interpolation((first + np.arange(size) - self.origin_px) / self.cell_px, cells)
            for first, size, cells in zip(origin[1:], shape[1:], self.level.shape[1:], strict=True)
        )
        plane = lru_cache(2)(lambda index: down @ self.level[index] @ across.T)
        last = len(self.depths) - 1
        for place in np.interp(origin[0] + np.arange(shape[0]), self.depths, np.arange(last + 1)):
            index, part = int(place), place % 1
            yield cv2.addWeighted(plane(index), 1 - part, plane(min(index + 1, last)), part, 0)


def _interpolation(positions: Floats, count: int) -> Floats:
    """Return the matrix that interpolates `count` values linearly at the positions."""
    distances = np.clip(positions, 0, count - 1)[:, None] - np.arange(count)
    return np.maximum(1 - np.abs(distances), 0).astype(np.float32)
