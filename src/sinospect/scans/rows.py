"""A scan of any size as clean sinograms, one for each detector row."""

from dataclasses import replace
from functools import cached_property
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from sinospect.classical.distortion.calibration import Calibration
from sinospect.errors import InputError
from sinospect.io.formats.raw import reordered
from sinospect.scans.checks import check_scan
from sinospect.scans.flats import mean_frame, transmission, unwrap
from sinospect.scans.sinogram import Scan, Setup, prepare
from sinospect.scans.values import Values
from sinospect.volumes.volume import Volume

_MOST_BYTES_IN_MEMORY = 2**27
_MOST_VALUES_AT_ONCE = 2**23
_ROWS_SURVEYED, _ROWS_CONSULTED = 16, 5


class ScanOptions(TypedDict, total=False):
    """How a scan was taken.

    Attributes:
        center: The column of the rotation axis. By default it is found from the data.
        values: "counts" or "integrals". By default it is told from the data.
        flats: One or many frames of the open beam, each the shape of a projection.
        darks: The same, with the beam off.
        rows: The detector rows to use. By default all, or for a cone beam the central ones.
        pixel_size_mm: The detector's pitch, for results in mm.
        source_axis_mm: For a fan beam, the distance from the source to the rotation axis.
        source_detector_mm: For a fan beam, the distance from the source to the detector.
        calibration: A distortion to take out of each projection first.
    """

    center: float | None
    values: Values | None
    flats: Any
    darks: Any
    rows: slice | None
    pixel_size_mm: float | None
    source_axis_mm: float | None
    source_detector_mm: float | None
    calibration: Calibration | None


class Rows:
    """`rows[row]` is a clean Scan, for each row in `rows.used`. All share one centre."""

    def __init__(self, data: Any, angles: ArrayLike, **options: Unpack[ScanOptions]) -> None:
        data = data if hasattr(data, "shape") else np.asarray(data)
        given: dict[str, Any] = dict(options)
        flats, darks, wanted, calibration = (
            given.pop(name, None) for name in ("flats", "darks", "rows", "calibration")
        )
        self.shape = tuple(data.shape)
        self.count = self.shape[1] if len(self.shape) == 3 else 1
        ends = (self.shape[0], self.shape[2]) if len(self.shape) == 3 else self.shape
        check_scan(data)
        if flats is not None or darks is not None:
            if given.get("values") == "integrals":
                raise InputError("flats and darks apply to counts, not to --values integrals")
            given["values"] = "counts"
        self._given = Setup(angles=angles, **given)
        self.used = self._usable(wanted, self._given.geometry(ends).reach)

        frame = self.count, self.shape[-1]
        self._flat = None if flats is None else mean_frame(flats, frame, "flats")
        self._dark = None if darks is None else mean_frame(darks, frame, "darks")
        self._calibrated = calibration is not None
        if calibration is not None:
            calibration.check(frame)
            data = replace(raw := Volume.of(data), page=lambda view: calibration.apply(raw[view]))
            self._flat, self._dark = (
                None if each is None else calibration.apply(each)
                for each in (self._flat, self._dark)
            )
        self._sinograms = _by_row(data, self.used)

    def _usable(self, wanted: slice | None, reach: float) -> range:
        """A cone's ray climbs by its row's height times reach / source across the field."""
        rows, source = range(self.count)[wanted or slice(None)], self._given.source_px
        middle, half = (self.count - 1) / 2, source / reach if source else self.count
        first, last = int(np.ceil(middle - half)), int(np.floor(middle + half))
        used = range(max(rows.start, first), min(rows.stop, last + 1))
        if not used:
            usable = f"{max(0, first)} to {min(self.count - 1, last)}"
            raise InputError(f"--rows holds none of the rows that can be used, which are {usable}")
        return used

    def corrected(self, row: int) -> np.ndarray:
        """Return a row's values, divided by the open beam if there are flats."""
        sinogram = unwrap(np.asarray(self._sinograms[row - self.used.start]))
        if self._flat is None and self._dark is None:
            return sinogram
        flat, dark = (None if each is None else each[row] for each in (self._flat, self._dark))
        return transmission(sinogram, flat, dark)

    @cached_property
    def reference(self) -> Scan:
        """Of the rows that show the most, the one with the median centre."""
        if len(self.used) == 1:
            return prepare(self.corrected(self.used[0]), self._given)
        spread = np.linspace(0, len(self.used) - 1, _ROWS_SURVEYED + 2)[1:-1].round().astype(int)
        surveyed = sorted({self.used[k] for k in spread}, key=lambda row: -self._interest(row))
        scans, errors = [], []
        for row in surveyed[:_ROWS_CONSULTED]:
            try:
                scans.append(prepare(self.corrected(row), self._given))
            except InputError as error:
                errors.append(error)
        if not scans:
            raise errors[0]
        return sorted(scans, key=lambda scan: scan.geometry.center)[len(scans) // 2]

    def _interest(self, row: int) -> float:
        try:
            return contrast(np.nan_to_num(self.corrected(row), posinf=0, neginf=0))
        except InputError:  # a row that the beam does not reach
            return -1.0

    def __getitem__(self, row: int) -> Scan:
        if len(self.used) == 1:
            return self.reference
        return prepare(self.corrected(row), self.setup, checked=False)

    @property
    def setup(self) -> Setup:
        """What was given, with what the reference row settles."""
        found = self.reference.settings
        return replace(self._given, center=found["center"], values=found["values"])

    @property
    def most_at_once(self) -> int:
        """How many rows to work on side by side, so that memory does not grow with the cores."""
        return max(2, _MOST_VALUES_AT_ONCE // (self.shape[0] * self.shape[-1]))

    @property
    def complete(self) -> bool:
        return len(self.used) == self.count

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that was used or estimated. Counts of faults are the reference row's."""
        return self.reference.settings | {
            "rows": self.count,
            "first_row": self.used[0],
            "last_row": self.used[-1],
            "flat_corrected": self._flat is not None,
            "dark_corrected": self._dark is not None,
            "undistorted": self._calibrated,
        }


def contrast(sinogram: np.ndarray) -> float:
    """Return the range of the means of small blocks, in which noise counts for little."""
    views, columns = (size // 8 for size in sinogram.shape)
    blocks = sinogram[: 8 * views, : 8 * columns].reshape(views, 8, columns, 8)
    low, high = np.quantile(blocks[:: max(1, views // 16)].mean(axis=(1, 3)), [0.005, 0.995])
    return float(high - low)


def _by_row(data: Any, rows: range) -> Any:
    """Return (rows, views, columns). A large scan is read once, into a temporary file."""
    if len(data.shape) == 2:
        return np.asarray(data)[None]
    window = slice(rows.start, rows.stop)
    shape = data.shape[0], len(rows), data.shape[2]
    in_memory = isinstance(data, np.ndarray) and not isinstance(data, np.memmap)
    if in_memory or np.prod(shape) * data.dtype.itemsize <= _MOST_BYTES_IN_MEMORY:
        return np.asarray(data[:, window]).swapaxes(0, 1)
    return reordered(lambda views: data[views, window], shape, data.dtype, [1, 0, 2])
