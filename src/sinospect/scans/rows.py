"""A parallel-beam or fan-beam scan as clean sinograms, one for each detector row."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.scans.options import ScanOptions
from sinospect.scans.prepared import Prepared
from sinospect.scans.projections import Projections
from sinospect.scans.sinogram import Scan, Setup, prepare, settle, slice_grid
from sinospect.tomography.geometry import Geometry

_MOST_VALUES_AT_ONCE = 2**23
_ROWS_SURVEYED, _ROWS_CONSULTED = 16, 5


class Rows(Prepared):
    """`rows[row]` is a clean Scan, for each row in `rows.used`. All share one geometry.

    `reference` is the row that the settings were found from.
    """

    def __init__(self, data: Any, angles: ArrayLike, checked: bool = True, **options: Any) -> None:
        ready = isinstance(data, Projections)
        super().__init__(data if ready else Projections(data, ScanOptions(**options)))
        self.reference = self._settled(self.projections.geometry(angles), checked)
        self.geometry, self.values = self.reference.geometry, self.reference.values
        self.grid = slice_grid(self.geometry)
        self.setup = Setup(geometry=self.geometry, values=self.values)

    def corrected(self, row: int) -> np.ndarray:
        """Return a row's values, divided by the open beam if there are flats."""
        return self.projections.rows(slice(row, row + 1))[:, 0]

    def _settled(self, geometry: Geometry, checked: bool) -> Scan:
        """Of the rows that show the most, return the one with the median centre."""
        spread = np.linspace(0, len(self.used) - 1, _ROWS_SURVEYED + 2)[1:-1].round().astype(int)
        surveyed = sorted({self.used[k] for k in spread}, key=lambda row: -self._interest(row))
        scans, errors = [], []
        values, centred = self.projections.values, self.options.center is not None
        for row in surveyed[:_ROWS_CONSULTED]:
            try:
                scans.append(settle(self.corrected(row), geometry, values, centred, checked))
            except InputError as error:
                errors.append(error)
        if not scans:
            raise errors[0]
        return sorted(scans, key=lambda scan: scan.geometry.center)[len(scans) // 2]

    def _interest(self, row: int) -> float:
        if len(self.used) == 1 or self.shape[0] < 8:
            return 0.0
        try:
            return contrast(np.nan_to_num(self.corrected(row), posinf=0, neginf=0))
        except InputError:  # a row that the beam does not reach
            return -1.0

    def __getitem__(self, row: int) -> Scan:
        return self.reference if len(self.used) == 1 else prepare(self.corrected(row), self.setup)

    def slab(self, rows: range) -> Callable[[], Floats]:
        if len(self.used) == 1:
            return partial(_lone_slice, self.reference)
        return partial(_slices, self.projections.rows(slice(rows.start, rows.stop)), self.setup)

    def integrals(self, views: slice = slice(None), rows: slice = slice(None)) -> Floats:
        return np.stack([self[row].integrals[views] for row in range(self.count)[rows]], axis=1)

    @property
    def most_at_once(self) -> int:
        """How many rows to work on side by side, so that memory does not grow with the cores."""
        return max(2, _MOST_VALUES_AT_ONCE // (self.shape[0] * self.shape[-1]))

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that was used or estimated. Counts of faults are the reference row's."""
        return super().settings | self.reference.mended


def _lone_slice(scan: Scan) -> Floats:
    return scan.image[None]


def _slices(block: np.ndarray, setup: Setup) -> Floats:
    return np.stack([prepare(sinogram, setup).image for sinogram in block.swapaxes(0, 1)])


def contrast(sinogram: np.ndarray) -> float:
    """Return the range of the means of small blocks, in which noise counts for little."""
    views, columns = (size // 8 for size in sinogram.shape)
    blocks = sinogram[: 8 * views, : 8 * columns].reshape(views, 8, columns, 8)
    low, high = np.quantile(blocks[:: max(1, views // 16)].mean(axis=(1, 3)), [0.005, 0.995])
    return float(high - low)
