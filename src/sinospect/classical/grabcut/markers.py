"""MIST's marker: the regional maxima of an image opened and closed by reconstruction."""

import cv2
import numpy as np
from numba import njit

from sinospect.arrays import Floats, Mask

PAPER_RADIUS_PX = 45
SMALLEST_PX = 20


def erode(image: Floats, radius: int) -> Floats:
    """Return the least value within a disc, as the least over its chords: O(radius) a pixel."""
    line, out, rows = image.copy(), image.copy(), len(image)
    half = 0
    for shift in range(radius, -1, -1):
        while (half + 1) ** 2 + shift**2 <= radius**2:
            half += 1
            np.minimum(line[:, half:], image[:, :-half], out=line[:, half:])
            np.minimum(line[:, :-half], image[:, half:], out=line[:, :-half])
        if shift < rows:
            np.minimum(out[shift:], line[: rows - shift], out=out[shift:])
            np.minimum(out[: rows - shift], line[shift:], out=out[: rows - shift])
    return out


def reconstruct(seed: Floats, ceiling: Floats) -> Floats:
    """Dilate `seed` under `ceiling` until it is stable, with 8 neighbours."""
    out, limit = (np.pad(each, 1, constant_values=-np.inf) for each in (seed, ceiling))
    _flood(out.reshape(-1), limit.reshape(-1), out.shape[1])
    return out[1:-1, 1:-1]


@njit(nogil=True, cache=True)
def _flood(out: Floats, limit: Floats, width: int) -> None:
    """Vincent's hybrid algorithm (1993): a scan each way, then a queue for what is left."""
    before, size = (-width - 1, -width, -width + 1, -1), len(out)
    for at in range(width + 1, size - width - 1):
        value = out[at]
        for step in before:
            value = max(value, out[at + step])
        out[at] = min(value, limit[at])
    queue, queued = np.empty(size, np.int64), np.zeros(size, np.bool_)
    head, tail = 0, 0
    for at in range(size - width - 2, width, -1):
        value = out[at]
        for step in before:
            value = max(value, out[at - step])
        out[at] = value = min(value, limit[at])
        for step in before:
            if out[at - step] < min(value, limit[at - step]) and not queued[at]:
                queue[tail], queued[at] = at, True
                tail += 1
    while head != tail:
        at = queue[head]
        head = (head + 1) % size
        queued[at] = False
        for step in before:
            for other in (at + step, at - step):
                value = min(out[at], limit[other])
                if out[other] < value:
                    out[other] = value
                    if not queued[other]:
                        queue[tail], queued[other] = other, True
                        tail = (tail + 1) % size


def simplify(image: Floats, radius: int) -> Floats:
    """Level every peak, then every pit, that the disc does not fit in. Edges stay in place."""
    image = image.astype(np.promote_types(image.dtype, np.float32), order="C")
    opened = -reconstruct(erode(image, radius), image)
    return -reconstruct(erode(opened, radius), opened)


def regional_maxima(image: Floats) -> Mask:
    """Return the plateaus that only lower pixels border on. A constant image has none."""
    peaks = reconstruct(np.nextafter(image, -np.inf), image) < image
    return peaks & ~peaks.all()


def mist_marker(image: Floats, radius: int = PAPER_RADIUS_PX, tidy: int = 5) -> Mask:
    """Return the marker of a grey image. A square of side `tidy` closes it, then erodes it."""
    peaks, square = regional_maxima(simplify(image, radius)), np.ones((tidy, tidy), np.uint8)
    closed = cv2.morphologyEx(peaks.view(np.uint8), cv2.MORPH_CLOSE, square)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.erode(closed, square))
    return np.isin(labels, 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= SMALLEST_PX))
