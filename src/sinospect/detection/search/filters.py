"""Smoothing that keeps to one material, and the local scatter. Arrays are (slices, rows, columns)."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints, Mask

_TAPS, _STRIDE = 9, 2
_SAMPLES = 192


def by_slice(function: Callable[[np.ndarray], np.ndarray], volume: np.ndarray) -> np.ndarray:
    """Apply a function of an image to each slice."""
    if len(volume) == 1:
        return function(volume[0])[None]
    return np.stack([function(image) for image in volume])


def blur(volume: Floats, sigma: float) -> Floats:
    """Smooth with a Gaussian of σ = `sigma` voxels."""
    kernel = cv2.getGaussianKernel(2 * int(2.5 * sigma + 0.5) + 1, sigma, cv2.CV_32F)
    blurred = np.empty_like(volume)
    for image, out in zip(volume, blurred, strict=True):
        cv2.sepFilter2D(image, -1, kernel, kernel, out, borderType=cv2.BORDER_REFLECT)
    if len(volume) == 1:
        return blurred
    lines = blurred.reshape(len(volume), -1)
    return cv2.filter2D(lines, -1, kernel, borderType=cv2.BORDER_REFLECT).reshape(volume.shape)


def halved(volume: np.ndarray) -> np.ndarray:
    """Bin by two: the mean of values, or whether any voxel of a mask is set."""
    combine = np.logical_or if volume.dtype == bool else np.add
    for axis in range(3):
        if volume.shape[axis] % 2:
            volume = np.concatenate([volume, volume.take([-1], axis)], axis)
        even, odd = (volume[(slice(None),) * axis + (slice(k, None, 2),)] for k in (0, 1))
        volume = combine(even, odd)
    return volume if volume.dtype == bool else volume * np.float32(1 / 8)


def widened(mask: Mask, element: np.ndarray) -> Mask:
    """Dilate a mask by `element` in each slice, and as far across the slices."""
    wide = by_slice(lambda image: cv2.dilate(image, element), mask.view(np.uint8))
    if len(mask) > 1:
        wide = cv2.dilate(wide.reshape(len(mask), -1), np.ones((len(element), 1), np.uint8))
    return wide.reshape(mask.shape).view(bool)


def without_thin(volume: Floats) -> Floats:
    """Take out what is under about 8 voxels thick, and leave edges and slopes as they are.

    This is a running median along each axis in turn, some 50 times as fast as SciPy's.
    """
    reach = _TAPS // 2 * _STRIDE
    for axis in (2, 1, 0) if len(volume) > reach else (2, 1):
        widths = [(reach, reach) if each == axis else (0, 0) for each in range(3)]
        padded, outer = np.pad(volume, widths, "reflect"), int(np.prod(volume.shape[:axis]))
        volume = np.empty_like(volume)
        step = _STRIDE * int(np.prod(volume.shape[axis + 1 :]))
        _median_of_nine(padded.reshape(outer, -1), step, volume.reshape(outer, -1))
    return volume


@njit(nogil=True, cache=True, fastmath=True)
def _sorted(a: float, b: float, c: float) -> tuple[float, float, float]:
    low, high = min(a, b), max(a, b)
    return min(low, c), max(low, min(high, c)), max(high, c)


@njit(nogil=True, cache=True, fastmath=True)
def _median_of_nine(lines: Floats, step: int, medians: Floats) -> None:
    for number in range(len(lines)):
        line, out = lines[number], medians[number]
        a, b, c = line, line[step:], line[2 * step :]
        d, e, f = line[3 * step :], line[4 * step :], line[5 * step :]
        g, h, i = line[6 * step :], line[7 * step :], line[8 * step :]
        for k in range(len(out)):
            one, two = _sorted(a[k], b[k], c[k]), _sorted(d[k], e[k], f[k])
            three = _sorted(g[k], h[k], i[k])
            low, high = max(max(one[0], two[0]), three[0]), min(min(one[2], two[2]), three[2])
            out[k] = _sorted(low, _sorted(one[1], two[1], three[1])[1], high)[1]


def smoothed_within(volume: Floats, free: Mask, radius: int) -> Floats:
    """Average over `radius` voxels along each axis in turn, never past a voxel that is not `free`.

    Where the window is cut short, a fitted line takes the mean's place, so that cupping leaves no
    rim.
    """
    result = volume.copy()
    for axis in (2, 1, 0) if len(volume) > 1 else (2, 1):
        shape = int(np.prod(volume.shape[:axis])), volume.shape[axis], -1
        _fit_lines(result.reshape(shape), free.reshape(shape), radius)
    return result


@njit(nogil=True, cache=True, fastmath=True)
def _fit_lines(values: Floats, free: Mask, radius: int) -> None:
    length = values.shape[1]
    sums, moments = np.zeros(length + 1), np.zeros(length + 1)
    for outer in range(values.shape[0]):
        for inner in range(values.shape[2]):
            start = 0
            for stop in range(length + 1):
                if stop < length and free[outer, stop, inner]:
                    sums[stop + 1] = sums[stop] + values[outer, stop, inner]
                    moments[stop + 1] = moments[stop] + stop * values[outer, stop, inner]
                    continue
                for k in range(start, stop):
                    low, high = max(start, k - radius), min(stop, k + radius + 1)
                    count, total = high - low, sums[high] - sums[low]
                    if count == 2 * radius + 1:
                        values[outer, k, inner] = total * (1 / (2 * radius + 1))
                        continue
                    middle = (low + high - 1) / 2
                    # The added term damps the slope of a window too short to show one.
                    spread = count * (count * count - 1) / 12 + 40
                    slope = (moments[high] - moments[low] - middle * total) / spread
                    values[outer, k, inner] = total / count + slope * (k - middle)
                start = stop + 1


@cache
def _even_points() -> Floats:
    """(samples, 3) points spread evenly over -1..1, by Roberts's low-discrepancy sequence."""
    return (np.arange(1, _SAMPLES + 1)[:, None] * 1.2207440846 ** -np.arange(1.0, 4)) % 1 * 2 - 1


def local_scatter(volume: Floats, valid: Mask, cell: int) -> Floats:
    """Return the robust deviation about 0 of the valid voxels near each cube of side `cell`.

    It takes in noise, streaks and texture alike. Cubes with few valid voxels get the median.
    """
    scatter = np.zeros([-(-size // cell) for size in volume.shape], np.float32)
    _scatter(volume, valid, cell, np.rint(_even_points() * 1.5 * cell).astype(np.intp), scatter)
    known = scatter > 0
    return np.where(known, scatter, np.median(scatter[known]) if known.any() else np.inf)


@njit(nogil=True, cache=True, fastmath=True)
def _scatter(volume: Floats, valid: Mask, cell: int, offsets: Ints, scatter: Floats) -> None:
    slices, rows, columns = volume.shape
    sizes = np.empty(len(offsets), np.float32)
    for k, j, i in np.ndindex(scatter.shape):
        count = 0
        for dz, dy, dx in offsets:
            z, y, x = (
                k * cell + cell // 2 + dz,
                j * cell + cell // 2 + dy,
                i * cell + cell // 2 + dx,
            )
            z = z if 0 <= z < slices else (k * cell + abs(dz)) % slices
            if 0 <= y < rows and 0 <= x < columns and valid[z, y, x]:
                sizes[count] = abs(volume[z, y, x])
                count += 1
        if count >= len(offsets) // 8:
            deviation = np.float32(1e30)
            for _ in range(6):  # the mean of sizes clipped at 1.5 deviations is 0.739 of one
                total = np.float32(0)
                for size in sizes[:count]:
                    total += min(size, np.float32(1.5) * deviation)
                deviation = total / np.float32(0.739 * count)
            scatter[k, j, i] = deviation
