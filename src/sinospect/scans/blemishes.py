"""Hot and dead pixels, and stripes: faults one or two columns wide."""

import cv2
import numpy as np
from numba import njit

from sinospect.arrays import Floats, Mask
from sinospect.errors import InputError

_STUCK_SHARE = 0.15
"""A column that stands out in this share of the views is faulty. A trace moves on sooner."""


@njit(nogil=True, cache=True, fastmath=True)
def _above_median(sinogram: Floats, excess: Floats) -> None:
    """Write each pixel less the median of five columns, which follows edges and slopes."""
    for view in range(sinogram.shape[0]):
        row, out = sinogram[view], excess[view]
        for k in range(len(row) - 4):
            a, b, c, d, e = row[k], row[k + 1], row[k + 2], row[k + 3], row[k + 4]
            low, high = max(min(a, b), min(d, e)), min(max(a, b), max(d, e))
            out[k + 2] = c - max(min(low, high), min(max(low, high), c))


def _bridge(lines: Floats, missing: Mask) -> None:
    """Interpolate across each run of missing values, in each line that has any other."""
    width, flat = lines.shape[1], lines.reshape(-1)
    gaps = np.flatnonzero(missing)
    starts = (np.diff(gaps, prepend=-2) > 1) | (gaps % width == 0)
    before, after = gaps[starts] - 1, gaps[np.roll(starts, -1)] + 1
    # A run at an end of its line takes the one value beside it.
    from_start, to_end = before % width == width - 1, after % width == 0
    low = flat.take(np.where(from_start, after, before), mode="clip")
    high = flat.take(np.where(to_end, before, after), mode="clip")
    run = starts.cumsum() - 1
    gaps, run = (each[~(from_start & to_end)[run]] for each in (gaps, run))
    share = (gaps - before[run]) / (after - before)[run]
    flat[gaps] = low[run] + share * (high[run] - low[run])


def fill_gaps(sinogram: Floats, missing: Mask) -> Floats:
    """Interpolate the `missing` pixels along their view, and wholly missing views between views."""
    lost = missing.all(axis=1)
    if lost.all():
        raise InputError("the sinogram holds no usable value; check how it was saved")
    filled = np.array(sinogram, dtype=np.float32, order="C")
    _bridge(filled, missing)
    if lost.any():
        columns = filled.T.copy()
        _bridge(columns, np.tile(lost, (len(columns), 1)))
        filled = columns.T.copy()
    return filled


def remove_blemishes(sinogram: Floats, drift_px: float) -> tuple[Floats, int, int]:
    """Return the cleaned line integrals, and the numbers of outliers and of stripes removed.

    `drift_px` is the farthest that a trace moves from one view to the next.
    """
    sinogram = np.ascontiguousarray(sinogram, dtype=np.float32)
    some = sinogram[:: max(1, len(sinogram) // 16)]
    # A high quantile, because the noise behind the object is larger than in air.
    noise = float(np.quantile(np.abs(np.diff(some, 2, axis=1)), 0.75)) / 2.8
    scale = float(np.quantile(np.abs(some), 0.9))
    _above_median(sinogram, excess := np.zeros_like(sinogram))
    limit = max(7 * noise, 0.04 * scale)
    outliers = np.abs(excess) > limit
    if outliers.any():
        # A thin, dense wire stands out as well, but it goes on in the views before and after.
        width = 2 * int(drift_px + 1.5) + 1
        stuck = outliers.mean(axis=0) > _STUCK_SHARE
        size = np.abs(excess) * ~stuck
        near = cv2.dilate(size, np.ones((1, width), np.uint8))
        goes_on = np.zeros_like(outliers)
        goes_on[1:-1] = np.minimum(near[:-2], near[2:]) > 0.3 * size[1:-1]
        outliers &= ~goes_on | stuck
        sinogram = fill_gaps(sinogram, outliers)
        excess[outliers] = 0

    offsets = excess.mean(axis=0)
    spread = np.sqrt(np.einsum("vc,vc->c", excess, excess) / len(excess))
    # A stripe has one sign in most views, and a passing trace in only a few.
    stripes = np.abs(offsets) > np.maximum(5 / np.sqrt(len(excess)), 0.4) * spread
    stripes &= np.abs(offsets) > 1e-4 * scale
    if stripes.any():
        sinogram = sinogram - offsets * stripes
    return sinogram, int(np.count_nonzero(outliers)), int(np.count_nonzero(stripes))
