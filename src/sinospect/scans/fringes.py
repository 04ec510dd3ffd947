"""Phase fringes: the bright and dark lines that a coherent beam draws along every edge.

They multiply the spectrum by 1 + (width · ω)², which is divided out as by Paganin et al.
(J. Microsc. 206(1), 2002). A negative width stands for fringes of the other sign, bright inside
the edge, which multiply it by 1 - (width · ω)². The width is found from the part's own outline.
"""

import cv2
import numpy as np
from scipy import fft

from sinospect.arrays import Floats

_OUTSIDE, _INSIDE = 24, 96
_NOISE = 0.02
_WIDTHS_PX = np.geomspace(0.4, 10, 40)


def without_fringes(lines: Floats, width: float, axis: int = 1) -> Floats:
    """Filter a 2D array along one axis. A negative width acts along axis 1 only."""
    if width < 0:
        return _divided(lines, -width) if axis else lines
    ratio = 1 + (1 - np.sqrt(1 + 4 * width**2)) / (2 * width**2)
    kernel = ratio ** np.abs(np.arange(-round(5 * width + 1), round(5 * width + 1) + 1))
    kernel = np.expand_dims(kernel / kernel.sum(), 1 - axis)
    return cv2.filter2D(lines, -1, kernel, borderType=cv2.BORDER_REPLICATE)


def _divided(lines: Floats, width: float) -> Floats:
    """A Wiener filter, as one frequency is lost."""
    columns = lines.shape[1]
    padded = np.pad(lines, ((0, 0), (columns // 2, columns - columns // 2)))
    omega = 2 * np.pi * fft.rfftfreq(2 * columns)
    # The second derivative is one of sampled data, so it grows more slowly than ω².
    response = 1 - (width * omega) ** 2 / (1 + 0.6 * (omega**2 - width**-2))
    inverse = ((1 + _NOISE) * response / (response**2 + _NOISE)).astype(np.float32)
    return fft.irfft(fft.rfft(padded) * inverse)[:, columns // 2 :][:, :columns].copy()


def fringe_width(integrals: Floats) -> float:
    """Return the fringes' width in px, or 0 if the part's outline shows none."""
    views = integrals[:: max(1, len(integrals) // 48)]
    sides = np.concatenate([views, views[:, ::-1]])
    entries = (sides > 0.2 * sides.max(axis=1, keepdims=True)).argmax(axis=1)
    clear = (entries >= 8) & (entries < sides.shape[1] // 2 + _OUTSIDE)
    if clear.sum() < 12:
        return 0.0
    places = (entries[clear, None] + np.arange(-_OUTSIDE, _INSIDE)).clip(0, sides.shape[1] - 1)
    edges = np.take_along_axis(sides[clear], places, axis=1)
    edge, air = np.sort(edges, axis=0)[len(edges) // 2], slice(_OUTSIDE // 2)
    edge -= np.median(edge[air])
    pixel = np.median(edges[:, air].std(axis=1))
    noise = max(1.25 * pixel / np.sqrt(len(edges)), edge[air].std())
    depth = sides.shape[1] - np.median(entries) * 2
    return _bright_outside(edge, noise) or -_bright_inside(edge, max(noise, pixel), depth)


def _bright_outside(edge: Floats, noise: float) -> float:
    """Return the least width that leaves no dip outside the edge and, if near it, none inside."""
    outside = edge[:_OUTSIDE]
    # Stripes that are left in the air look the same, but lie anywhere.
    noise = max(noise, outside[: outside.argmin() + 1].max() / 2.5)
    if -outside.min() < max(6 * noise, 0.03 * edge[_OUTSIDE : _OUTSIDE + 8].max()):
        return 0.0
    filtered = np.concatenate([without_fringes(edge[None], each) for each in _WIDTHS_PX])
    level = filtered[:, :_OUTSIDE].min(axis=1) > 0.05 * outside.min() - noise
    inner = filtered[:, _OUTSIDE - 2 : _OUTSIDE + 10]
    falls = (np.maximum.accumulate(inner, axis=1) - inner).max(axis=1)
    least = _WIDTHS_PX[level.argmax()] if level.any() else 0.0
    even = level & (falls < noise - 0.02 * outside.min()) & (2.5 * least > _WIDTHS_PX)
    return float(_WIDTHS_PX[even.argmax()] if even.any() else least)


def _bright_inside(edge: Floats, noise: float, depth: float) -> float:
    """Return the width from the frequency that an edge lacks, if it rises, falls and rises again.

    A thin wall or a coating falls too, but slowly, and lacks no frequency that low.
    """
    inner = edge[_OUTSIDE : _OUTSIDE + 12]
    falls = np.maximum.accumulate(inner) - inner
    dip = int(falls.argmax())
    if falls[dip] < max(8 * noise, 0.25 * inner[: dip + 1].max(), 0.1 * edge.max()):
        return 0.0
    if edge[_OUTSIDE + dip : _OUTSIDE + dip + 5].max() - inner[dip] < 0.2 * falls[dip]:
        return 0.0
    fading = (np.arange(len(edge)) - _OUTSIDE - 10) / np.clip(depth / 2 - 10, 10, _INSIDE - 10)
    slopes = np.gradient(edge) * np.cos(np.pi / 2 * fading.clip(0, 1)) ** 2
    omega = np.geomspace(0.04, 1.0, 400)
    sizes = np.abs(np.exp(-1j * np.outer(omega, np.arange(len(edge)))) @ slopes) * np.sqrt(omega)
    lacking = 86 + int(sizes[86:].argmin())
    return float(1 / omega[lacking]) if sizes[lacking] < 0.2 * sizes[lacking - 86] else 0.0
