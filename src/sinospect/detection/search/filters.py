"""Filters of (slices, rows, columns): smoothing within one material, and the local scatter."""

from functools import cache, lru_cache

import cv2
import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from sinospect.arrays import Floats, Ints, Mask

_TAPS, _STRIDE = 9, 2
_SAMPLES, _BAND = 160, 64


@lru_cache(32)
def _mirrored(count: int, reach: int, stride: int = 1) -> Ints:
    """Return (count, taps): the places within `reach` of each, mirrored at the ends."""
    places = np.pad(np.arange(count), reach, "symmetric")
    return sliding_window_view(places, 2 * reach + 1)[:, ::stride].copy()


def blur(volume: Floats, sigma: float) -> Floats:
    """Smooth with a Gaussian of σ = `sigma` voxels."""
    reach = int(2.5 * sigma + 0.5)
    kernel = cv2.getGaussianKernel(2 * reach + 1, sigma, cv2.CV_32F)
    blurred, blend = np.empty_like(volume), np.empty_like(volume[0])
    for near, out in zip(_mirrored(len(volume), reach), blurred, strict=True):
        if len(volume) > 1:
            _blend(volume.reshape(len(volume), -1), near, kernel.ravel(), blend.ravel())
        image = blend if len(volume) > 1 else volume[0]
        cv2.sepFilter2D(image, -1, kernel, kernel, out, borderType=cv2.BORDER_REFLECT)
    return blurred


@njit(nogil=True, cache=True, fastmath=True)
def _blend(slices: Floats, chosen: Ints, weights: Floats, out: Floats) -> None:
    out[:] = 0
    for tap in range(len(chosen)):
        image, weight = slices[chosen[tap]], weights[tap]
        for k in range(len(out)):
            out[k] += weight * image[k]


def halved(volume: np.ndarray) -> np.ndarray:
    """Bin by two: the mean of values, or whether any voxel of a mask is set."""
    out = np.empty([-(-size // 2) for size in volume.shape], volume.dtype)
    if volume.dtype == bool:
        _halve(volume.view(np.uint8), out.view(np.uint8), np.uint8(1))
        return out.view(np.uint8) > 0
    _halve(volume, out, np.float32(1 / 8))
    return out


@njit(nogil=True, cache=True, fastmath=True)
def _halve(volume: Floats, out: Floats, weight: np.number) -> None:
    """An odd last slice, row or column stands for two."""
    slices, rows, columns = volume.shape
    sums = np.empty(columns + 1, volume.dtype)
    for k in range(len(out)):
        one, other = volume[2 * k], volume[min(2 * k + 1, slices - 1)]
        for j in range(out.shape[1]):
            upper, lower = 2 * j, min(2 * j + 1, rows - 1)
            a, b, c, d, line = one[upper], other[upper], one[lower], other[lower], out[k, j]
            for x in range(columns):
                sums[x] = (a[x] + b[x]) + (c[x] + d[x])
            sums[columns] = sums[columns - 1]
            for i in range(len(line)):
                line[i] = weight * (sums[2 * i] + sums[2 * i + 1])


def enlarged(volume: Floats, factor: int, most: tuple[int, ...]) -> Floats:
    """Undo a binning by linear interpolation, and cut the result down to the shape `most`."""
    slices, rows, columns = (factor * size for size in volume.shape)
    deep = cv2.resize(volume.reshape(len(volume), -1), (volume[0].size, slices))[: most[0]]
    images = [cv2.resize(each.reshape(volume.shape[1:]), (columns, rows)) for each in deep]
    return np.stack([each[: most[1], : most[2]] for each in images])


def binned(halvings: list[np.ndarray], binning: int) -> np.ndarray:
    """Bin `halvings[0]` by a power of two. The list keeps each halving for the next call."""
    while len(halvings) < binning.bit_length():
        halvings.append(halved(halvings[-1]))
    return halvings[binning.bit_length() - 1]


def widened(mask: Mask, element: np.ndarray) -> Mask:
    """Dilate a mask by `element` in each slice, and as far across the slices."""
    wide, reach = np.empty(mask.shape, np.uint8), len(element) // 2
    for z, out in enumerate(wide):
        image = np.asarray(mask[max(z - reach, 0) : z + reach + 1].any(axis=0))
        cv2.dilate(image.view(np.uint8), element, out)
    return wide.view(bool)


def without_thin(volume: Floats) -> Floats:
    """Take out what is under about 8 voxels thick, and leave edges and slopes as they are.

    This is a running median along each axis in turn, some 50 times as fast as SciPy's.
    """
    (slices, rows, columns), reach = volume.shape, _TAPS // 2 * _STRIDE
    along = np.arange(rows)[:, None] * (columns + 2 * reach) + np.arange(_TAPS) * _STRIDE
    down = _mirrored(rows, reach, _STRIDE) * columns
    flat, image = np.empty_like(volume), np.empty_like(volume[0])
    for source, out in zip(volume, flat, strict=True):
        padded = cv2.copyMakeBorder(source, 0, 0, reach, reach, cv2.BORDER_REFLECT)
        _median_of_nine(padded.ravel(), along, image)
        _median_of_nine(image.ravel(), down, out)
    if slices <= reach:
        return flat
    medians, through = np.empty_like(volume), _mirrored(slices, reach, _STRIDE) * image.size
    for starts, own, out in zip(through, flat, medians, strict=True):
        _median_of_nine(flat.ravel(), starts[None], out.reshape(1, -1))
        np.copyto(out, own, where=out < 0.25 * own)  # a thin plate in air stays
    return medians


@njit(nogil=True, cache=True, fastmath=True)
def _sorted(a: float, b: float, c: float) -> tuple[float, float, float]:
    low, high = min(a, b), max(a, b)
    return min(low, c), max(low, min(high, c)), max(high, c)


@njit(nogil=True, cache=True, fastmath=True)
def _median_of_nine(values: Floats, starts: Ints, medians: Floats) -> None:
    """Each row of `medians` is that of the nine stretches of `values` from its row of `starts`."""
    for number in range(len(medians)):
        at, out = starts[number], medians[number]
        a, b, c = values[at[0] :], values[at[1] :], values[at[2] :]
        d, e, f = values[at[3] :], values[at[4] :], values[at[5] :]
        g, h, i = values[at[6] :], values[at[7] :], values[at[8] :]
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
    result = np.empty_like(volume)
    for image, mask, out in zip(volume, free.view(np.uint8), result, strict=True):
        turned = cv2.transpose(image)
        _fit_lines(turned, cv2.transpose(mask), radius)
        _fit_lines(cv2.transpose(turned, out), mask, radius)
    if len(volume) > 1:
        through = len(volume), -1
        _fit_lines(result.reshape(through), free.view(np.uint8).reshape(through), radius)
    return result


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _fit_lines(values: Floats, free: Ints, radius: int) -> None:
    """Work down a band of columns at a time, with no branch, so that they fill the vector lanes.

    `running` holds the count, the sum and the first moment of each run of free values so far, and
    `whole` those at its end.
    """
    length, reach = len(values), float(radius)
    running, whole = np.zeros((length + 2, 3, _BAND)), np.zeros((3, _BAND))
    for left in range(0, values.shape[1], _BAND):
        width, used = min(_BAND, values.shape[1] - left), np.zeros(length, np.bool_)
        for k in range(length):
            line, mask, last, here = values[k, left:], free[k, left:], running[k], running[k + 1]
            some = 0
            for c in range(width):
                kept, value, some = float(mask[c]), np.float64(line[c]), some | mask[c]
                here[0, c] = kept * (last[0, c] + 1)
                here[1, c] = kept * (last[1, c] + value)
                here[2, c] = kept * (last[2, c] + k * value)
            used[k] = some
        for k in np.flatnonzero(used)[::-1]:
            line, here, following = values[k, left:], running[k + 1], running[k + 2]
            low, high = running[max(k - radius, 0)], running[min(k + radius + 1, length)]
            for row in range(3):
                for c in range(width):
                    own, carried = here[row, c], whole[row, c]
                    whole[row, c] = carried if following[0, c] else own
            for c in range(width):
                behind, ahead = here[0, c] - 1, whole[0, c] - here[0, c]
                near, far = 1.0 * (behind > reach), 1.0 * (ahead > reach)
                total = whole[1, c] + far * (high[1, c] - whole[1, c]) - near * low[1, c]
                moment = whole[2, c] + far * (high[2, c] - whole[2, c]) - near * low[2, c]
                behind, ahead = min(behind, reach), min(ahead, reach)
                count, offset = behind + ahead + 1, (behind - ahead) / 2
                # The added term damps the slope of a window too short to show one.
                spread = count * (count * count - 1) / 12 + 40
                rise = (moment - (k - offset) * total) * offset
                fitted, own = (total * spread + rise * count) / (count * spread), line[c]
                line[c] = np.float32(fitted) if here[0, c] else own


@cache
def _even_points() -> Floats:
    """(samples, 3) points spread evenly over -1..1, by Roberts's low-discrepancy sequence."""
    return (np.arange(1, _SAMPLES + 1)[:, None] * 1.2207440846 ** -np.arange(1.0, 4)) % 1 * 2 - 1


def local_scatter(volume: Floats, valid: Mask, cell: int) -> Floats:
    """Return the robust deviation about 0 of the valid voxels near each cube of side `cell`.

    It takes in noise, streaks and texture alike. Cubes with few valid voxels get the median.
    """
    scatter = np.zeros([-(-size // cell) for size in volume.shape], np.float32)
    offsets = np.rint(_even_points() * 1.5 * cell).astype(np.intp)
    if len(used := np.flatnonzero(valid.any(axis=(1, 2)))):
        _scatter(volume, valid, (used[0], used[-1] + 1), cell, offsets, scatter)
    known = scatter > 0
    ranked = np.sort(scatter[known])
    return np.where(known, scatter, ranked[len(ranked) // 2] if len(ranked) else np.float32(1e30))


@njit(nogil=True, cache=True, fastmath=True)
def _scatter(
    volume: Floats, valid: Mask, used: tuple[int, int], cell: int, offsets: Ints, scatter: Floats
) -> None:
    (first, stop), (_, rows, columns) = used, volume.shape
    values, usable, reach = volume.ravel(), valid.ravel(), np.abs(offsets).max()
    sizes, steps = np.empty(len(offsets), np.float32), np.empty(len(offsets), np.intp)
    for k, j, i in np.ndindex(scatter.shape):
        for n in range(0 if j or i else len(offsets)):
            z = k * cell + cell // 2 + offsets[n, 0]
            z = z if first <= z < stop else first + abs(z) % (stop - first)
            steps[n] = (z * rows + offsets[n, 1]) * columns + offsets[n, 2]
        y, x, count = j * cell + cell // 2, i * cell + cell // 2, 0
        inner = reach <= y < rows - reach and reach <= x < columns - reach
        for n in range(len(offsets)):
            if inner or (0 <= y + offsets[n, 1] < rows and 0 <= x + offsets[n, 2] < columns):
                voxel = np.uintp(steps[n] + y * columns + x)
                sizes[np.uintp(count)] = abs(values[voxel])
                count += usable[voxel]
        if count >= len(offsets) // 8:
            deviation = np.float32(1e30)
            for _ in range(8):  # the mean of sizes clipped at 1.5 deviations is 0.739 of one
                total = np.float32(0)
                for n in range(count):
                    total += min(sizes[n], np.float32(1.5) * deviation)
                deviation = total / np.float32(0.739 * count)
            scatter[k, j, i] = deviation
