"""Stripes, which become rings: what a column adds to every view.

Faulty columns and specks are mended first. What remains is the uneven gain of all columns. It is
estimated at five scales from the views in which no trace passes, and a Wiener filter takes out as
much of it as is not likely to be the part's own. So a scan without stripes is left as it is.
"""

from functools import lru_cache

import cv2
import numpy as np
from numba import njit
from scipy import fft

from sinospect.arrays import Floats
from sinospect.scans.columns import mend_columns
from sinospect.scans.specks import speck_offsets

_SCALES_PX = (1.0, 2.0, 4.0, 8.0, 16.0)
_BLOCKS, _FEWEST_VIEWS = 16, 12
_STRETCH = 96
"""The number of columns over which the strength of the stripes is taken to be even."""
_LONG_ARC_RAD = np.deg2rad(110)


def remove_stripes(sinogram: Floats, center: float | None, arc_rad: float) -> int:
    """Mend a float32 sinogram in place, and return the number of faulty columns.

    The views are in the order of their angles. Without a `center`, which tells stripes from what
    is concentric with the axis, only the faulty columns are mended.
    """
    if len(sinogram) < _FEWEST_VIEWS:
        return 0
    long_arc = arc_rad > _LONG_ARC_RAD
    blocks = block_means(sinogram, 2 * _BLOCKS)
    faulty = mend_columns(sinogram, blocks, center, long_arc and len(blocks) == 2 * _BLOCKS)
    if center is not None:
        blocks = block_means(sinogram if faulty else blocks, _BLOCKS)
        specks = speck_offsets(blocks, center) if long_arc else 0
        offsets = _gain_offsets(blocks - specks, center, long_arc)
        offsets[0] += specks
        if offsets[1:].any():
            sinogram -= _trends(len(sinogram)).T @ offsets
        elif offsets.any():
            sinogram -= offsets[0]
    return faulty


def block_means(sinogram: Floats, count: int) -> Floats:
    """Return the means of `count` equal groups of views, or the views if they are fewer."""
    if len(sinogram) <= count:
        return sinogram.copy()
    starts = np.arange(count) * len(sinogram) // count
    sizes = np.diff(starts, append=len(sinogram)).astype(np.float32)
    return _sums(np.ascontiguousarray(sinogram), starts) / sizes[:, None]


@njit(nogil=True, cache=True, fastmath=True)
def _sums(sinogram: Floats, starts: Floats) -> Floats:
    """This is four times as fast as `np.add.reduceat`."""
    sums, block = np.zeros((len(starts), sinogram.shape[1]), np.float32), 0
    for view in range(len(sinogram)):
        block += block + 1 < len(starts) and view == starts[block + 1]
        for column in range(sinogram.shape[1]):
            sums[block, column] += sinogram[view, column]
    return sums


@lru_cache(maxsize=8)
def _trends(count: int) -> Floats:
    """(3, count): how a stripe may change during the scan, as when the beam drifts."""
    times = (2 * np.arange(count) + 1) / count - 1
    return np.polynomial.legendre.legvander(times, 2).T.astype(np.float32, order="C")


@lru_cache(maxsize=8)
def _bands(length: int) -> Floats:
    """The response of each scale. None responds to a cubic, such as a round part's dome."""
    omega = np.pi * np.arange(length) / length
    passed = (1 - np.exp(-0.5 * np.outer((0, *_SCALES_PX), omega) ** 2)) ** 2
    return np.diff(passed, axis=0).astype(np.float32)[:, None]


def _gain_offsets(blocks: Floats, center: float, long_arc: bool) -> Floats:
    """Return the stripes (3, columns), as the coefficients of `_trends`."""
    columns, margin = blocks.shape[1], 32
    after = fft.next_fast_len(columns + 2 * margin, real=True) - columns - margin
    ends = np.clip(np.arange(-margin, columns + after), 0, columns - 1)
    opposite = np.clip(2 * ends - np.arange(-margin, columns + after), 0, columns - 1)
    padded = 2 * blocks[:, ends] - blocks[:, opposite]
    details = fft.idct(fft.dct(padded) * _bands(padded.shape[1]), overwrite_x=True)
    details = np.ascontiguousarray(details[..., margin : margin + columns])
    typical = np.sort(details, axis=1)[:, (len(blocks) - 1) // 2 : len(blocks) // 2 + 1].mean(1)
    unrest = np.square(details - typical[:, None])
    for scale, each in zip(_SCALES_PX, unrest, strict=True):
        cv2.blur(each, (int(3 * scale) | 1, 1), each)
    calm = np.sort(unrest, axis=1)[:, len(blocks) // 2]
    fitted, errors = _fit(details, unrest, calm, _trends(len(blocks)))

    energy = np.square(fitted)
    for scale, *pair in zip(_SCALES_PX, energy, errors, strict=True):
        for each in pair:
            cv2.blur(each, (int(4 * scale) | 1, 1), each)
    # What is concentric with the axis is mirrored across it, and stripes are not.
    place = 2 * center - np.arange(columns)
    seen = (place >= 0) & (place <= columns - 1)
    lone = fitted.copy()
    lone[:, 0, seen] = (fitted[:, 0] - _read_at(fitted[:, 0], place))[:, seen] / np.sqrt(2)
    usual = _stripe_variance(np.square(lone), errors)
    usual[:, 1:] *= long_arc

    excess = np.maximum(energy - 4 * (usual + errors), 0)
    return (fitted * usual / (usual + excess + errors / 2 + 1e-35)).sum(axis=0).astype(np.float32)


def _read_at(lines: Floats, places: Floats) -> Floats:
    below = np.clip(places.astype(int), 0, lines.shape[-1] - 2)
    share = (places - below).astype(np.float32)
    return lines[..., below] * (1 - share) + lines[..., below + 1] * share


def _stripe_variance(squares: Floats, errors: Floats) -> Floats:
    """Return the variance of the stripes about each column, for each scale and trend."""
    columns = squares.shape[-1]
    count = max(1, columns // _STRETCH)
    width = columns // count
    found, chance = (
        np.sort(each[..., : count * width].reshape(*each.shape[:2], count, width))[..., width // 2]
        for each in (squares / 0.455, errors)
    )
    # A coarse scale has few values to a stretch, so it takes the stretches' median.
    overall, overall_chance = (
        np.sort(each)[..., (count - 1) // 2, None] for each in (found, chance)
    )
    variance = np.minimum(np.maximum(found, overall), 4 * overall) - np.maximum(
        chance, overall_chance
    )
    variance = np.maximum(variance, 0)
    variance[2:] = np.maximum(overall - overall_chance, 0)[2:]
    variance *= overall > np.array([[1.5], [3], [3]], np.float32) * overall_chance
    variance[2] = np.minimum(variance[2], 6 * variance[:2].max(axis=0))
    variance[3:] = np.minimum(variance[3:], variance[:3].max(axis=0))
    return cv2.resize(variance.reshape(-1, count), (columns, variance.size // count)).reshape(
        squares.shape
    )


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _fit(details: Floats, unrest: Floats, calm: Floats, trends: Floats) -> tuple[Floats, Floats]:
    """Fit the trends to the blocks in which each column is calm, one trend after another.

    Returns their coefficients (scales, trends, columns) and the variances of those.
    """
    scales, blocks, columns = details.shape
    fitted = np.zeros((scales, len(trends), columns), np.float32)
    errors, norms = np.zeros_like(fitted), np.zeros_like(fitted[0])
    weights, tiny = np.empty((blocks, columns), np.float32), np.float32(1e-35)
    for scale in range(scales):
        rest, norms[:] = details[scale], tiny
        for k in range(blocks):
            for c in range(columns):
                share = (2 * calm[scale, c] + tiny) / (unrest[scale, k, c] + tiny)
                weights[k, c] = min(share, np.float32(1)) ** 2
        for order in range(len(trends)):
            found, norm = fitted[scale, order], norms[order]
            for k in range(blocks):
                for c in range(columns):
                    found[c] += weights[k, c] * trends[order, k] * rest[k, c]
                    norm[c] += weights[k, c] * trends[order, k] ** 2
            found /= norm
            for k in range(blocks):
                for c in range(columns):
                    rest[k, c] -= found[c] * trends[order, k]
        for order in range(len(trends)):
            error, norm = errors[scale, order], norms[order]
            for k in range(blocks):
                for c in range(columns):
                    error[c] += (weights[k, c] * trends[order, k] * rest[k, c] / norm[c]) ** 2
    return fitted, errors * np.float32(blocks / (blocks - len(trends)))
