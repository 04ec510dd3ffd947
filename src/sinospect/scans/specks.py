"""Stripes with soft edges, as a speck on the scintillator leaves."""

from functools import cache

import cv2
import numpy as np

from sinospect.arrays import Floats

_WIDTHS_PX = (1.0, 1.7, 2.9, 5.0)
_MOST = 16


@cache
def _window(width: float) -> tuple[Floats, Floats, Floats]:
    """Return places about a speck, the matrix that takes out a parabola, and a matched filter."""
    places = np.arange(-round(3 * width + 3), round(3 * width + 3) + 1.0)
    smooth = np.linalg.qr(np.vander(places, 3))[0]
    flatten = np.eye(len(places)) - smooth @ smooth.T
    bump = flatten @ np.exp(-0.5 * (places / width) ** 2)
    return places, flatten, (bump / (bump @ bump)).astype(np.float32)


def speck_offsets(blocks: Floats, center: float) -> Floats:
    """Return what specks add to each column, from the means of groups of views over a long arc.

    A speck is a bell-shaped bump on a smooth profile. It is as high in every group, and has no
    mirror image across the axis.
    """
    count, columns = blocks.shape
    heights = np.stack([cv2.filter2D(blocks, -1, _window(each)[2][None]) for each in _WIDTHS_PX])
    ranked = np.sort(heights, axis=1)
    height, spread = ranked[:, count // 2], ranked[:, -1 - count // 5] - ranked[:, count // 5]
    size = np.abs(height)
    scatter = 1.48 * np.sort(size)[:, columns // 2, None] + 3e-4 * np.ptp(blocks)
    strength = np.where((size > 5 * scatter) & (spread < size), size, 0)
    strength *= np.sqrt(_WIDTHS_PX)[:, None]
    offsets = np.zeros(columns, np.float32)
    for _ in range(_MOST):
        scale, column = np.unravel_index(strength.argmax(), strength.shape)
        if not strength[scale, column]:
            break
        width = _WIDTHS_PX[scale]
        places, flatten, _ = _window(width)
        reach, mirror = len(places) // 2, round(2 * center - column)
        strength[:, max(0, column - reach) : column + reach + 1] = 0
        likeness = height[scale, max(0, mirror - 1) : max(0, mirror + 2)] / height[scale, column]
        if not reach <= column < columns - reach or likeness.max(initial=0) > 0.5:
            continue
        if abs(column - center) < 1.5 * width + 1:
            continue
        window = slice(column - reach, column + reach + 1)
        seen = np.median(blocks[:, window] @ flatten, axis=0)
        shifts, widths = np.meshgrid(np.linspace(-1, 1, 9), width * np.geomspace(0.6, 1.5, 9))
        bumps = np.exp(-0.5 * ((places - shifts.reshape(-1, 1)) / widths.reshape(-1, 1)) ** 2)
        shapes = bumps @ flatten
        amounts = shapes @ seen / np.square(shapes).sum(axis=1)
        best = (amounts * (shapes @ seen)).argmax()
        if amounts[best] * (shapes[best] @ seen) > 0.93 * (seen @ seen):
            offsets[window] += amounts[best] * bumps[best]
    return offsets
