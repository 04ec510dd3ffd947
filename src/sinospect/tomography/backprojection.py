"""The ramp filter, backprojection onto any grid, and the two together: FBP."""

from functools import lru_cache

import cv2
import numpy as np
from numba import njit
from scipy import fft

from sinospect.arrays import Floats, Ints
from sinospect.errors import InputError
from sinospect.parallel.threads import run_in_blocks
from sinospect.tomography.fourier import backproject_field
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.lanes import RUN, add_run

_FEWEST_FOR_FOURIER, _VALUES_IN_CACHE = 128, 2**16


@lru_cache(maxsize=32)
def _ramp_response(length: int, blur: float) -> Floats:
    """The band-limited ramp (Kak and Slaney, ch. 3), whose mean is right, times a Gaussian."""
    distance = np.minimum(np.arange(length), length - np.arange(length))
    kernel = np.where(distance % 2 == 1, -1 / (np.pi * np.maximum(distance, 1)) ** 2, 0.0)
    kernel[0] = 0.25
    window = np.exp(-2 * (np.pi * blur * fft.rfftfreq(length)) ** 2)
    return (fft.rfft(kernel).real * window).astype(np.float32)


def ramp_filter(sinogram: Floats, blur: float = 0.0) -> Floats:
    """Ramp-filter the last axis, with a Gaussian blur of σ = `blur` px.

    Each end is continued at its own value, which spares an object that is wider than the
    detector a bright rim.
    """
    columns = sinogram.shape[-1]
    length = fft.next_fast_len(2 * columns, real=True)
    middle, lines = (columns + length) // 2, sinogram.reshape(-1, columns)
    # OpenCV's transform is twice as fast as SciPy's. It packs real and imaginary parts in turn.
    response = _ramp_response(length, blur).repeat(2)[1 : length + 1]
    inverse = cv2.DFT_ROWS | cv2.DFT_INVERSE | cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE
    filtered, step = np.empty(lines.shape, np.float32), 1 + _VALUES_IN_CACHE // length
    for start in range(0, len(lines), step):
        some = lines[start : start + step]
        padded = np.empty((len(some), length), np.float32)
        padded[:, :columns], padded[:, columns:middle] = some, some[:, -1:]
        padded[:, middle:] = some[:, :1]
        spectrum = cv2.dft(padded, flags=cv2.DFT_ROWS)
        spectrum *= response
        filtered[start : start + step] = cv2.dft(spectrum, padded, inverse)[:, :columns]
    return filtered.reshape(sinogram.shape)


class Backprojector:
    """A sinogram made ready to be smeared back onto any number of grids.

    Views are weighted by the angle that they stand for, so a ramp-filtered sinogram gives
    attenuation per px. Past its ends, a view keeps its last value.
    """

    def __init__(self, sinogram: Floats, geometry: ParallelBeam) -> None:
        if sinogram.shape != geometry.shape:
            raise InputError(f"a sinogram of shape {sinogram.shape} does not fit {geometry}")
        self.geometry = geometry
        self._table = np.zeros((geometry.views, geometry.columns + 1), dtype=np.float32)
        weights = geometry.view_weights_rad[:, None].astype(np.float32)
        self.weighted = np.multiply(sinogram, weights, out=self._table[:, :-1])

    def onto(self, grid: Grid, radius: float = np.inf) -> Floats:
        """Return the backprojection on `grid`, as float32: 0 beyond `radius` px from the axis."""
        image = np.zeros((grid.rows, grid.columns + RUN), dtype=np.float32)
        half = np.sqrt(np.maximum(radius**2 - grid.y**2, 0))
        spans = np.ceil((half * (-1, 1) - grid.left) / grid.step).clip(0, grid.columns).astype(int)

        def smear(rows: slice) -> None:
            origins = self.geometry.trace((grid.left, grid.top - rows.start * grid.step))
            steps = self.geometry.normals * grid.step
            _smear(self._table, origins, steps, spans[rows], image[rows])

        rows_in_cache = max(1, 8192 // grid.columns)
        run_in_blocks(smear, grid.rows, rows_in_cache, work=image.size * len(self._table))
        return np.ascontiguousarray(image[:, :-RUN])


@njit(nogil=True, cache=True, fastmath=True)
def _smear(table: Floats, origins: Floats, steps: Floats, spans: Ints, image: Floats) -> None:
    last = table.shape[1] - 2
    for number in range(len(table)):
        view, across, down = table[number], steps[number, 0], steps[number, 1]
        for row in range(len(image)):
            line, start = image[row], origins[number] - row * down
            for column in range(spans[row, 0], spans[row, 1], RUN):
                add_run(line, column, view, start + column * across, across, last)
    for row in range(len(image)):
        for column in range(spans[row, 1], image.shape[1]):
            image[row, column] = 0


def fbp(
    sinogram: Floats, geometry: ParallelBeam, grid: Grid | None = None, blur: float = 0.0
) -> Floats:
    """Reconstruct attenuation per px from line integrals, blurred by σ = `blur` px.

    The default grid has a pixel for each detector column, and the axis in its middle. Pixels
    that the detector does not reach are 0. A whole field goes through the Fourier domain, and a
    small or coarse grid is smeared onto directly.
    """
    grid = grid or Grid.centred(geometry.columns, geometry.columns)
    rays = Backprojector(ramp_filter(np.asarray(sinogram), blur), geometry)
    whole = grid.step == 1 and min(grid.shape) > 1.5 * geometry.reach
    if whole and min(geometry.views, *grid.shape) >= _FEWEST_FOR_FOURIER:
        return backproject_field(rays.weighted, geometry, grid)
    return rays.onto(grid, geometry.reach)
