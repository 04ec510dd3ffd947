"""Backprojection of a whole field through the Fourier domain, in n² log n steps and not n³.

By the slice theorem, each view's spectrum lies on a line through the image's spectrum. The lines
are spread onto a finer grid with a Kaiser–Bessel kernel, whose imprint is then divided out
(O'Sullivan, IEEE Trans. Med. Imaging 4(4), 1985).
"""

from functools import cache

import cv2
import numpy as np
from numba import njit
from scipy import fft

from sinospect.arrays import Floats
from sinospect.parallel.threads import thread_count
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.lanes import RUN, add_complex

_WIDTH, _FINER, _STEPS = RUN // 2, 1.5, 2048
_BETA = np.pi * np.sqrt((_WIDTH * (1 - 0.5 / _FINER)) ** 2 - 0.8)
_MARGIN = _WIDTH // 2
_STRETCH, _PASSES = 64, 4
"""A stretch of frequencies is spread for all views, which keeps its cells in the cache, and in
several passes, as a processor stalls on cells that overlap those it has just written."""


@cache
def _kernel() -> Floats:
    """The weights of the cells about a point, each twice, by its place between two cells.

    Their signs alternate, which moves the image to the middle of the transform.
    """
    offsets = np.arange(_WIDTH) - (_WIDTH / 2 - 1) - (np.arange(_STEPS)[:, None] + 0.5) / _STEPS
    weights = np.i0(_BETA * np.sqrt(1 - (2 * offsets / _WIDTH) ** 2)) * (-1) ** np.arange(_WIDTH)
    return weights.astype(np.float32).repeat(2, axis=1)


def _imprint(count: int, size: int) -> Floats:
    root = np.sqrt(_BETA**2 - (np.pi * _WIDTH * (np.arange(count) - count // 2) / size) ** 2)
    return (_WIDTH * np.sinh(root) / root).astype(np.float32)


def _even_length(least: float) -> int:
    return 2 * fft.next_fast_len(int(least + 1) // 2, real=True)


def backproject_field(views: Floats, geometry: ParallelBeam, grid: Grid) -> Floats:
    """Return the sum of the views over a grid of 1 px pixels, and 0 beyond the detector's reach.

    Views are read as if by linear interpolation, whose spectrum is kept up to its first zero.
    """
    workers, length = thread_count(), _even_length(2 * geometry.reach + 16)
    before = round(length / 2 - geometry.center)
    after = length - before - geometry.columns
    padded = cv2.copyMakeBorder(views, 0, 0, before, after, cv2.BORDER_REPLICATE)
    frequency = np.arange(length) / length
    response = np.sinc(frequency) ** 2 * np.where(frequency, 1, 0.5) / length

    # The image is real, so half of its spectrum will do.
    size = _even_length(_FINER * max(grid.shape))
    cells = np.zeros((size // 2 + 1 + 2 * _MARGIN, size + _WIDTH), np.complex64)
    middle = geometry.trace(grid.to_points((grid.columns // 2, grid.rows // 2))) + before
    strides = geometry.normals * (size / length, -size / length)
    turns = np.exp(2j * np.pi * middle / length)
    spectra = fft.rfft(padded, workers=workers)
    _spread(spectra, response, turns, strides, _kernel(), cells.view(np.float32))
    cells[:, :_WIDTH] += cells[:, size:]

    rows, columns = (slice(size // 2 - n // 2, size // 2 - n // 2 + n) for n in grid.shape)
    across = fft.ifft(cells[:, :size], norm="forward", overwrite_x=True, workers=workers)[
        :, columns
    ]
    for end in (across, across[::-1]):
        end[_MARGIN : 2 * _MARGIN + 1] += end[_MARGIN::-1].conj()
    whole = fft.irfft(across[_MARGIN:-_MARGIN], axis=0, norm="forward", workers=workers)
    image = whole[rows] / _imprint(grid.rows, size)[:, None]
    image /= _imprint(grid.columns, size)
    np.copyto(image, 0, where=grid.x**2 >= geometry.reach**2 - grid.y**2)
    return image


@njit(nogil=True, cache=True, fastmath=True)
def _spread(
    spectra: Floats, response: Floats, turns: Floats, strides: Floats, kernel: Floats, cells: Floats
) -> None:
    """Frequency k of a view is turned by `turns[view] ** k`, and lies k `strides[view]` out.

    `cells` holds real and imaginary parts in turn. Its columns wrap round but for a margin, and
    a point beyond its rows goes to its mirror image.
    """
    length, pitch = len(response), cells.shape[1]
    period, lead = (pitch // 2 - _WIDTH) * _STEPS, (_WIDTH // 2 - 1) * _STEPS
    places, values = np.empty((2, _STRETCH), np.uint32), np.empty((2, _STRETCH), np.float32)
    phases = np.ones(len(spectra), np.complex128)
    for start in range(0, length, _STRETCH):
        count = min(_STRETCH, length - start)
        for view in range(len(spectra)):
            line, phase, turn = spectra[view], phases[view], turns[view]
            for n in range(count):
                k = start + n
                value = line[k] if 2 * k <= length else line[length - k].conjugate()
                value *= phase
                values[0, n], values[1, n] = response[k] * value.real, response[k] * value.imag
                phase *= turn
            phases[view] = phase
            across, down = strides[view, 0] * _STEPS, strides[view, 1] * _STEPS
            for n in range(count):
                x, y = (start + n) * across, (start + n) * down
                y -= period * np.rint(y / period)
                side = 1.0 if y >= 0 else -1.0
                x = side * x - lead
                column = np.int32(x - period * np.floor(x / period))
                row = np.int32(side * y + (_MARGIN * _STEPS - lead))
                sign = np.float32(1 - 2 * ((column // _STEPS + row // _STEPS + _MARGIN) & 1))
                places[0, n], places[1, n] = column, row
                values[0, n] *= sign
                values[1, n] *= sign * np.float32(side)
            for first in range(_PASSES):
                for n in range(first, count, _PASSES):
                    column, row = places[0, n], places[1, n]
                    cell, u = row // _STEPS * pitch + column // _STEPS * 2, column % _STEPS * RUN
                    real, imaginary, weights = values[0, n], values[1, n], kernel[row % _STEPS]
                    for i in range(_WIDTH):
                        re, im = weights[2 * i] * real, weights[2 * i] * imaginary
                        add_complex(cells, cell + i * pitch, kernel, u, re, im)
