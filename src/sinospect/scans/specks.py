"""Stripes that stand out of the uneven gain only as a whole: faint bands, and soft specks."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from sinospect.arrays import Floats

_WIDTHS_PX = (1, 2, 3, 5, 7, 11)
_SIGNIFICANCE, _MOST = 3.8, 24


@dataclass(frozen=True)
class _Window:
    """The columns about a stripe of roughly one width.

    `flatten` takes a parabola out of them, and `matched` then gives the stripe's height. `shapes`
    are the boxes and bells that it may be, and `flattened` those without their parabolas.
    """

    flatten: Floats
    matched: Floats
    shapes: Floats
    flattened: Floats


@cache
def _window(width: int) -> _Window:
    places = np.arange(-int(1.5 * width + 7), int(1.5 * width + 7) + 1.0)
    smooth = np.linalg.qr(np.vander(places, 3))[0]
    flatten = np.eye(len(places)) - smooth @ smooth.T
    box = flatten @ np.clip((width + 1) / 2 - np.abs(places), 0, 1)
    boxes = [
        (places >= -before) & (places <= after)
        for before in range(width + 2)
        for after in range(width + 2)
        if before + after <= 1.5 * width + 1
    ]
    bells = [
        np.exp(-0.5 * ((places - shift) / sigma) ** 2)
        for shift in np.linspace(-1, 1, 9)
        for sigma in np.geomspace(0.25, 0.6, 7) * width + 0.2
    ]
    shapes = np.array(boxes + bells, np.float32)
    return _Window(flatten, (box / (box @ box)).astype(np.float32), shapes, shapes @ flatten)


def speck_offsets(blocks: Floats, center: float) -> Floats:
    """Return what such stripes add to each column, from the means of groups of views.

    Each is a box or a bell on a smooth profile. Over a long arc it is as high in every group,
    and it has no mirror image across the axis.
    """
    count, columns = blocks.shape
    windows = [_window(width) for width in _WIDTHS_PX]
    ranked = np.sort([cv2.filter2D(blocks, -1, each.matched[None]) for each in windows], axis=1)
    height, spread = ranked[:, count // 2], ranked[:, -1 - count // 5] - ranked[:, count // 5]
    size = np.abs(height)
    scatter = 1.48 * np.sort(size)[:, columns // 2, None] + 3e-4 * np.ptp(blocks)
    steady = spread < 0.85 * size
    strength = np.where((size > _SIGNIFICANCE * scatter) & steady, size / scatter, 0)
    offsets, usual = np.zeros(columns, np.float32), float(scatter[0, 0])
    for _ in range(_MOST):
        scale, column = np.unravel_index(strength.argmax(), strength.shape)
        if not strength[scale, column]:
            break
        width, window = _WIDTHS_PX[scale], windows[scale]
        reach, mirror = len(window.matched) // 2, round(2 * center - column)
        strength[scale, max(0, column - reach) : column + reach + 1] = 0
        likeness = height[scale, max(0, mirror - 1) : max(0, mirror + 2)] / height[scale, column]
        if not reach <= column < columns - reach or abs(column - center) < width / 2 + 1.5:
            continue
        if likeness.max(initial=0) > 0.7:
            continue
        near = slice(column - reach, column + reach + 1)
        seen = np.sort((blocks[:, near] - offsets[near]) @ window.flatten, axis=0)[count // 2]
        products = window.flattened @ seen
        amounts = products / np.square(window.flattened).sum(axis=1)
        best = (amounts * products).argmax()
        rest = np.sort(np.abs(seen - amounts[best] * window.flattened[best]))
        alike = amounts[best] / height[scale, column] > 0.5
        if alike and rest[-1 - reach // 2] < 2.2 * usual + 0.04 * abs(amounts[best]):
            offsets[near] += amounts[best] * window.shapes[best]
            strength[:, column - width // 2 - 2 : column + width // 2 + 3] = 0
    return offsets
