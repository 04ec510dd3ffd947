"""Backprojection of a whole field through the Fourier domain, in n² log n steps and not n³.

By the slice theorem, each view's spectrum lies on a line through the image's spectrum. The lines
are spread onto a finer grid with a Kaiser–Bessel kernel, whose imprint is then divided out
(O'Sullivan, IEEE Trans. Med. Imaging 4(4), 1985).
"""

from functools import cache

import numpy as np
from numba import njit
from scipy import fft

from sinospect.arrays import Floats
from sinospect.parallel.threads import thread_count
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.lanes import RUN, add_complex

_WIDTH, _FINER, _STEPS = RUN // 2, 1.5, 2048
_BETA = np.pi * np.sqrt((_WIDTH * (1 - 0.5 / _FINER)) ** 2 - 0.8)


@cache
def _kernel() -> Floats:
    """The weights of the cells about a point, each twice, by its place between two cells."""
    offsets = np.arange(_WIDTH) - (_WIDTH / 2 - 1) - (np.arange(_STEPS)[:, None] + 0.5) / _STEPS
    weights = np.i0(_BETA * np.sqrt(1 - (2 * offsets / _WIDTH) ** 2))
    return weights.astype(np.float32).repeat(2, axis=1)


def _imprint(pixels: Floats, size: int) -> Floats:
    root = np.sqrt(_BETA**2 - (np.pi * _WIDTH * pixels / size) ** 2)
    return (_WIDTH * np.sinh(root) / root).astype(np.float32)


def backproject_field(views: Floats, geometry: ParallelBeam, grid: Grid) -> Floats:
    """Return the sum of the views over a grid of 1 px pixels, and 0 beyond the detector's reach.

    Views are read as if by linear interpolation, whose spectrum is kept up to its first zero.
    """
    workers, length = thread_count(), fft.next_fast_len(int(2 * geometry.reach) + 16)
    before = round(length / 2 - geometry.center)
    padded = np.pad(views, ((0, 0), (before, length - before - geometry.columns)), mode="edge")
    spectra = fft.fft(padded, workers=workers)
    frequency = np.arange(length) / length
    spectra *= (np.sinc(frequency) ** 2 * np.where(frequency, 2, 1) / length).astype(np.float32)

    rows, columns = (np.arange(size) - size // 2 for size in grid.shape)
    size = fft.next_fast_len(int(_FINER * max(grid.shape)))
    middle = geometry.trace(grid.to_points((-columns[0], -rows[0]))) + before
    cells = np.zeros((size + _WIDTH, size + _WIDTH), np.complex64)
    strides = geometry.normals * (size / length, -size / length)
    turns = np.exp(2j * np.pi * middle / length)
    _spread(spectra, turns, strides, _kernel(), cells.view(np.float32))
    cells[:_WIDTH] += cells[size:]
    cells[:, :_WIDTH] += cells[:, size:]

    def invert(spectrum: Floats, axis: int, pixels: Floats) -> list[Floats]:
        """Return the pixels before the middle one, which have wrapped round, and the others."""
        whole = fft.ifft(spectrum, axis=axis, norm="forward", overwrite_x=True, workers=workers)
        others, _, wrapped = np.split(whole, [pixels[-1] + 1, pixels[0]], axis)
        return [wrapped, others]

    across = np.concatenate(invert(cells[:size, :size], 1, columns), axis=1)
    image = np.concatenate([part.real for part in invert(across, 0, rows)])
    image /= _imprint(rows, size)[:, None]
    image /= _imprint(columns, size)
    image *= grid.x**2 < geometry.reach**2 - grid.y**2
    return image


@njit(nogil=True, cache=True, fastmath=True)
def _spread(spectra: Floats, turns: Floats, strides: Floats, kernel: Floats, cells: Floats) -> None:
    """Frequency k of a view is turned by `turns[view] ** k`, and lies k `strides[view]` out.

    `cells` holds real and imaginary parts in turn, and wraps round but for a margin.
    """
    period = (len(cells) - _WIDTH) * _STEPS
    for view in range(len(spectra)):
        across, down, phase = strides[view, 0] * _STEPS, strides[view, 1] * _STEPS, 1 + 0j
        x = y = period - (_WIDTH / 2 - 1) * _STEPS
        for k in range(spectra.shape[1]):
            value = spectra[view, k] * phase
            real, imaginary = np.float32(value.real), np.float32(value.imag)
            (left, u), (top, v) = divmod(int(x), _STEPS), divmod(int(y), _STEPS)
            for i in range(_WIDTH):
                cell, weight = (top + i) * cells.shape[1] + 2 * left, kernel[v, 2 * i]
                add_complex(cells, cell, kernel, u * RUN, weight * real, weight * imaginary)
            x, y, phase = x + across, y + down, phase * turns[view]
            x += period if x < 0 else -period if x >= period else 0
            y += period if y < 0 else -period if y >= period else 0
