"""The cleaning of a parallel-beam or fan-beam scan's rows, once its settings are known."""

from dataclasses import dataclass

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.parallel.threads import thread_map
from sinospect.scans.fringes import without_fringes
from sinospect.scans.options import Values
from sinospect.scans.sinogram import Scan, read_row, without_stripes
from sinospect.tomography.geometry import Geometry


@dataclass(frozen=True, kw_only=True)
class RowCleaner:
    """Cleans each detector row, levels a tilted axis, and filters phase fringes out.

    `air` is the value of a ray through air. The detector has `rows` rows, and is turned by
    `roll_rad` about the axis' place in `center_row`, as a `ConeBeam`'s is.
    """

    geometry: Geometry
    values: Values
    air: float
    roll_rad: float
    center_row: float
    rows: int
    unread: tuple[int, ...]
    fringe_px: float = 0.0

    def center_of(self, row: int) -> float:
        """Return the column of the axis in a row of the detector."""
        return self.geometry.center - (row - self.center_row) * float(np.tan(self.roll_rad))

    def rows_needed(self, rows: range) -> range:
        spare = int(np.ceil(3 * max(self.fringe_px, 0)))
        if self.roll_rad:
            sag = self.rows * (1 - np.cos(self.roll_rad))
            spare += int(self.geometry.reach * abs(np.sin(self.roll_rad)) + sag) + 3
        return range(max(0, rows.start - spare), min(self.rows, rows.stop + spare))

    def __call__(self, block: np.ndarray, rows: range) -> list[Scan]:
        """Return `rows`, from the values (views, rows, columns) of `rows_needed(rows)`."""
        needed = self.rows_needed(rows)
        clean = np.stack(
            list(thread_map(lambda row: self._row(block[:, row - needed.start], row), needed))
        )
        if self.roll_rad:
            clean = self._levelled(clean, needed.start)
        if self.fringe_px:
            lines = without_fringes(clean.reshape(len(clean), -1), self.fringe_px, axis=0)
            lines = without_fringes(lines.reshape(-1, clean.shape[2]), self.fringe_px)
            clean = lines.reshape(clean.shape)
        return [Scan(integrals=clean[row - needed.start], geometry=self.geometry) for row in rows]

    def _row(self, sinogram: np.ndarray, row: int) -> Floats:
        if row not in self.unread:
            try:
                scan = read_row(sinogram, self.geometry, self.values, self.air)
                return without_stripes(scan, self.geometry, self.center_of(row)).integrals
            except InputError:  # a row beyond those that are used, which was not surveyed
                pass
        return np.zeros(sinogram.shape, np.float32)

    def _levelled(self, clean: Floats, first: int) -> Floats:
        pivot = (self.geometry.center, self.center_row - first)
        turn = cv2.getRotationMatrix2D(pivot, np.rad2deg(self.roll_rad), 1)
        for view in range(clean.shape[1]):
            image = np.ascontiguousarray(clean[:, view])
            clean[:, view] = cv2.warpAffine(
                image,
                turn,
                image.shape[::-1],
                flags=cv2.INTER_CUBIC,
                borderMode=cv2.BORDER_REPLICATE,
            )
        return clean
