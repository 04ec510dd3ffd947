"""The faults of single pixels and columns, which would become rings in a cone beam's slices.

A fault stays put while the part turns. So does whatever is round and lies on the axis, but that
shows on both sides of the axis alike, and is either strong or does not matter.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats, Mask
from sinospect.scans.blemishes import fill_gaps
from sinospect.scans.cone_survey import scatter
from sinospect.tomography.cone import ConeBeam

_ACROSS, _ALONG = (1.0, 2.5, 6.0), (1.0, 3.0, 12.0)
"""The σ, in pixels, that part the bands of detail along a row and along a column."""
_BESIDE = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32) / 4
_FEWEST_VIEWS, _WIDEST_BAND = 24, 16


class Faults(NamedTuple):
    """Each pixel's offset in the logarithm, and the pixels that are beyond mending.

    If the gains are `scattered` throughout, faint rings remain after the offsets are taken out.
    """

    offsets: Floats
    stuck: Mask
    scattered: bool


def pixel_faults(means: Floats, geometry: ConeBeam, span: float) -> Faults:
    """Find the faults of a detector.

    `means` (stretches, rows, columns) holds the mean projection of each stretch of the scan.
    `span` is the attenuation of the part's thick places.
    """
    mirror = _Mirror(geometry)
    _, stuck = _outliers(means, mirror, span)
    if geometry.views < _FEWEST_VIEWS:
        return Faults(np.zeros_like(means[0]), stuck, scattered=False)
    means, turns = np.stack([fill_gaps(each, stuck) for each in means]), geometry.arc_rad > np.pi
    steps = _steps(means, mirror) if turns else 0
    means -= steps
    excess, _ = _outliers(means, mirror, span)
    means -= excess
    pattern, scattered = _pattern(means, mirror if turns else None, span)
    return Faults(steps + _agreed(excess)[0] + pattern, stuck, scattered)


def _outliers(means: Floats, mirror: "_Mirror", span: float) -> tuple[Floats, Mask]:
    """Return how far faulty pixels stand out in each mean, and those that do so very far."""
    excess = np.stack([each - cv2.medianBlur(each, 5) for each in means])
    typical, size = _agreed(excess)[0], _ranked(np.abs(excess))[len(means) // 4]
    opposite = mirror(cv2.dilate(size, np.ones((3, 3), np.uint8)), 0)
    lone, noise = np.abs(cv2.filter2D(typical, -1, _BESIDE)) < 0.2 * size, scatter(typical[::3])
    outlying = (size > max(5 * noise, 0.01 * span)) & ((opposite < 0.4 * size) | lone)
    return excess * outlying, outlying & (size > max(20 * noise, 0.1 * span))


def _steps(means: Floats, mirror: "_Mirror") -> Floats:
    """Return (columns,): the offsets of whole columns that begin and end abruptly."""
    rises = np.diff(means, axis=2, prepend=means[:, :, :1])
    typical, spread = _agreed(rises - np.stack([cv2.medianBlur(each, 5) for each in rises]))
    jumps, (low, high) = np.median(typical, axis=0), np.quantile(typical, [0.2, 0.8], axis=0)
    opposite = np.median(mirror(cv2.dilate(np.abs(typical), np.ones((1, 3), np.uint8)), 0), axis=0)
    least = np.maximum.reduce([2 * opposite, high - low, np.median(spread, axis=0)])
    jumps *= np.abs(jumps) > np.maximum(least, 5 * scatter(jumps))
    offsets = np.cumsum(jumps)[None]
    return (offsets - ndimage.median_filter(offsets, (1, _WIDEST_BAND * 2 + 1), mode="nearest"))[0]


def _pattern(means: Floats, mirror: "_Mirror | None", span: float) -> tuple[Floats, bool]:
    """Split the means into bands of detail, and take of each the share that is not the part's.

    Also say whether the gains scatter by more than the noise. That scatter is taken out of the
    finest detail only, as in coarser detail the part's own traces outweigh it.
    """
    pattern, scattered = np.zeros(means.shape[1:], np.float32), False
    for tall, strip in zip((*_ALONG, _ALONG[-1]), _bands(means, _ALONG, axis=1), strict=True):
        for wide, band in zip(_ACROSS, _bands(strip, _ACROSS, axis=2), strict=False):
            typical, spread = _agreed(band)
            window = tuple(2 * round(1.5 * each) + 1 for each in (wide, tall))
            power, unrest = (cv2.blur(each * each, window) for each in (typical, spread))
            share = np.zeros_like(power)
            if mirror:
                opposite = mirror(cv2.dilate(power, np.ones((3, 5), np.uint8)), np.inf)
                share = np.clip(power / (4 * np.maximum(opposite, unrest) + 1e-30) - 1, 0, 1)
            if wide == _ACROSS[0]:
                one, other = band[::2].mean(axis=0), band[1::2].mean(axis=0)
                # Second differences are blind to the part's curvature, and 3 times the scatter.
                rough = np.diff([one + other, one - other], 2) / 2
                whole, noise = ((scatter(each[::3]) / 3) ** 2 for each in rough)
                if whole > 2 * noise + (5e-5 * span) ** 2:
                    scattered = True
                    share = np.maximum(
                        share, (whole - noise) / np.maximum(whole, power - 5 * whole)
                    )
            pattern += share * typical
    return pattern, scattered


def _bands(images: Floats, sigmas: tuple[float, ...], axis: int) -> Iterator[Floats]:
    """Yield the images' detail along an axis, from the finest, and last what remains."""

    def blurred(sigma: float) -> Floats:
        taps = 2 * round(3 * sigma) + 1
        size = (taps, 1) if axis == 2 else (1, taps)
        return np.stack([cv2.GaussianBlur(each, size, sigma, sigmaY=sigma) for each in images])

    coarser = images
    for finer, coarser in pairwise(images if not each else blurred(each) for each in (0, *sigmas)):
        yield finer - coarser
    yield coarser


def _ranked(images: Floats) -> list[Floats]:
    """Sort along the first axis, which is so short that np.sort is several times as slow."""
    ranked = list(images)
    for turn in range(len(ranked)):
        for k in range(turn % 2, len(ranked) - 1, 2):
            ranked[k : k + 2] = np.minimum(*ranked[k : k + 2]), np.maximum(*ranked[k : k + 2])
    return ranked


def _agreed(images: Floats) -> tuple[Floats, Floats]:
    """Return the mean of the middle half of the images' values, and their range."""
    middle = _ranked(images)[len(images) // 4 : len(images) - len(images) // 4]
    return sum(middle[1:], middle[0]) / len(middle), middle[-1] - middle[0]


class _Mirror:
    """Looks up each pixel's opposite about the axis."""

    def __init__(self, geometry: ConeBeam) -> None:
        across, z = geometry.to_axis_plane(
            *np.meshgrid(range(geometry.columns), range(geometry.rows))
        )
        columns, rows = (each.round().astype(int) for each in geometry.to_detector(-across, z))
        self.off = (columns < 0) | (columns >= geometry.columns)
        self.places = np.ravel_multi_index((rows, columns), columns.shape, mode="clip")

    def __call__(self, image: Floats, off: float) -> Floats:
        return np.where(self.off, np.float32(off), image.take(self.places))
