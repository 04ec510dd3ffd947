"""Zingers and other outliers: spots that are in one to three views and in no other.

A trace, however thin, goes on in the views before and after. A crack seen edge-on flashes up
in one view, but only gathers what the next views hold more thinly. A zinger does neither.
"""

import cv2
import numpy as np
from numba import njit

from sinospect.arrays import Floats

_WIDEST, _LONGEST = 24, 3
"""The most columns and views of one zinger."""
_SIGNIFICANCE = 5.5


def remove_zingers(sinogram: Floats, drift_px: float) -> int:
    """Mend a finite float32 sinogram in place, and return how many pixels changed.

    The views are in the order of their angles, and a trace moves by at most `drift_px` from one
    to the next.
    """
    some = np.linspace(1, len(sinogram) - 2, 11).astype(int)
    bends = np.abs(sinogram[some] - (sinogram[some - 1] + sinogram[some + 1]) / 2)
    noise = 1.3 * cv2.blur(np.sort(bends, axis=0)[5:6], (15, 1))[0]
    low, high = np.sort(sinogram[some, ::4], axis=None)[[len(noise) // 20, -1 - len(noise) // 8]]
    limits = np.maximum(4 * noise, np.float32(0.012 * (high - low) + 1e-30))
    drift = min(drift_px, sinogram.shape[1] / 2)
    mended = _mend(sinogram, limits, drift)
    if mended > 20:  # where they touch, one zinger hides another
        mended += _mend(sinogram[::-1], limits, drift)
    return int(mended)


@njit(nogil=True, cache=True, fastmath=True, inline="always")
def _beyond(value: float, one: float, other: float) -> float:
    """Return how far a value lies outside the range of two others."""
    return value - max(min(one, other), min(value, max(one, other)))


@njit(nogil=True, cache=True, inline="always")
def _near(view: int, step: int, views: int) -> int:
    return view + step if 0 <= view + step < views else min(max(view - 2 * step, 0), views - 1)


@njit(nogil=True, cache=True, fastmath=True)
def _mend(sinogram: Floats, limits: Floats, drift: float) -> int:
    views, columns = sinogram.shape
    mended, excess = 0, np.empty(columns, np.float32)
    for view in range(views):
        # Earlier views are mended by now, so only the later ones may hold the same zinger.
        line, before = sinogram[view], sinogram[_near(view, -1, views)]
        for ahead in (1, _LONGEST):
            after, suspects = sinogram[_near(view, ahead, views)], 0
            least = np.float32(ahead**0.5)
            for k in range(columns):
                excess[k] = _beyond(line[k], before[k], after[k])
                suspects += abs(excess[k]) > least * limits[k]
            k = 0
            while suspects and k < columns:
                if abs(excess[k]) > least * limits[k]:
                    start, stop = _extent(excess, k)
                    if stop - start <= _WIDEST:
                        mended += _mend_spot(line, before, after, start, stop, drift, ahead)
                    k = stop
                else:
                    k += 1
    return mended


@njit(nogil=True, cache=True, fastmath=True)
def _extent(excess: Floats, column: int) -> tuple[int, int]:
    start, stop, peak = column, column + 1, excess[column]
    while stop < len(excess) and excess[stop] / peak > 0.2:
        peak, stop = peak * max(1, excess[stop] / peak), stop + 1
    while start > 0 and excess[start - 1] / peak > 0.2:
        start -= 1
    return start, stop


@njit(nogil=True, cache=True, fastmath=True)
def _mend_spot(
    line: Floats, before: Floats, after: Floats, start: int, stop: int, drift: float, ahead: int
) -> int:
    """Replace a run of columns by what the other views predict, if it is a zinger."""
    last, width, reach = len(line) - 1, stop - start, int(drift * ahead + 1.5)
    first = max(start - reach - 16, 0)
    span = slice(first, min(stop + reach + 16, last + 1))
    change = line[span] - (ahead * before[span] + after[span]) / np.float32(ahead + 1)
    a, b = start - first, stop - first
    around = np.concatenate((change[:a], change[b:]))
    if len(around) < 4:
        return 0
    level = np.median(around)
    change -= level
    height = change[a:b].mean()
    # Other zingers may lie near, so the largest changes count for less.
    sizes = np.abs(around - level)
    noise = 1.3 * np.minimum(sizes, 5 * np.median(sizes)).mean()
    if abs(height) * min(width, 2) ** 0.5 < _SIGNIFICANCE * noise or height == 0:
        return 0
    if change[max(a - reach, 0) : b + reach].sum() / (height * width) < 0.6:
        return 0
    own = _bump(line, start, stop) / height
    shifts = range(-min(reach, start), min(reach, last + 1 - stop) + 1)
    earlier = max([_bump(before, start + k, stop + k) / height for k in shifts])
    later = max([_bump(after, start + k, stop + k) / height for k in shifts])
    if own < 0.5 or min(earlier, later) > 0.35 * own or earlier > 0.7 * own:
        return 0
    line[start:stop] -= change[a:b]
    return width


@njit(nogil=True, cache=True, fastmath=True)
def _bump(line: Floats, start: int, stop: int) -> float:
    """Return how far the mean of a run stands above the columns on either side."""
    left = line[start - 1] if start else line[stop]
    right = line[stop] if stop < len(line) else left
    return line[start:stop].mean() - (left + right) / 2
