"""Phase fringes: the bright and dark lines that a coherent beam draws along every edge.

They are taken out by the filter 1 / (1 + (width · ω)²) of Paganin et al. (J. Microsc. 206(1),
2002). Its width is found from the part's own outline.
"""

import cv2
import numpy as np

from sinospect.arrays import Floats

_REACH = 24
_WIDTHS_PX = np.geomspace(0.4, 10, 40)


def fringe_kernel(width: float) -> Floats:
    """Return the filter along one axis."""
    ratio = 1 + (1 - np.sqrt(1 + 4 * width**2)) / (2 * width**2)
    kernel = ratio ** np.abs(np.arange(-round(5 * width + 1), round(5 * width + 1) + 1))
    return (kernel / kernel.sum()).astype(np.float32)


def without_fringes(lines: Floats, width: float, axis: int = 1) -> Floats:
    """Filter a 2D array along one axis."""
    kernel = np.expand_dims(fringe_kernel(width), 1 - axis)
    return cv2.filter2D(lines, -1, kernel, borderType=cv2.BORDER_REPLICATE)


def fringe_width(integrals: Floats) -> float:
    """Return the filter's width in px, or 0 if the air beside the part is no brighter than air."""
    views = integrals[:: max(1, len(integrals) // 48)]
    sides = np.concatenate([views, views[:, ::-1]])
    entries = (sides > 0.2 * sides.max(axis=1, keepdims=True)).argmax(axis=1)
    clear = (entries >= 8) & (entries < sides.shape[1] // 2 + _REACH)
    if clear.sum() < 12:
        return 0.0
    places = (entries[clear, None] + np.arange(-_REACH, _REACH)).clip(0, sides.shape[1] - 1)
    edges = np.take_along_axis(sides[clear], places, axis=1)
    edge = np.median(edges, axis=0)
    edge -= np.median(edge[: _REACH // 2])
    noise = 1.25 * np.median(edges[:, : _REACH // 2].std(axis=1)) / np.sqrt(len(edges))
    # Stripes that are left in the air look the same, but lie anywhere.
    beyond = edge[: edge[:_REACH].argmin() + 1]
    noise = max(noise, edge[: _REACH // 2].std(), beyond.max() / 2.5)
    depth = -edge[:_REACH].min()
    if depth < max(6 * noise, 0.03 * edge[_REACH : _REACH + 8].max()):
        return 0.0
    filtered = np.concatenate([without_fringes(edge[None], each) for each in _WIDTHS_PX])
    # The least width that leaves no dip outside the edge, and if it is not much more, none inside.
    outside = -filtered[:, :_REACH].min(axis=1) < 0.05 * depth + noise
    inner = filtered[:, _REACH - 2 : _REACH + 10]
    falls = (np.maximum.accumulate(inner, axis=1) - inner).max(axis=1)
    least = _WIDTHS_PX[outside.argmax()] if outside.any() else 0.0
    even = outside & (falls < 0.02 * depth + noise) & (2.5 * least > _WIDTHS_PX)
    return float(_WIDTHS_PX[even.argmax()] if even.any() else least)
