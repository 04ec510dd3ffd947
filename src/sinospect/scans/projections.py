"""A scan's projections, upright, undistorted, binned and flat-corrected, read on demand."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats, Ints
from sinospect.errors import InputError
from sinospect.io.formats.raw import reordered
from sinospect.scans.checks import check_angles, check_scan
from sinospect.scans.flats import flats_in_time, halfway_flat, mean_frame, transmission, unwrap
from sinospect.scans.options import ScanOptions, Values
from sinospect.tomography.fan import FanBeam
from sinospect.tomography.geometry import Geometry, ParallelBeam
from sinospect.volumes.volume import Volume

_MOST_BYTES_IN_MEMORY = 2**27


class Projections:
    """The values of a sinogram or of projections, before the logarithm and any cleaning.

    Attributes:
        shape: (views, rows, columns), after swapping and binning. A sinogram has one row.
        used: The rows that the options ask for.
        values: What the values are, if the options say or imply it.
        center_row: The row that the source faces.
    """

    def __init__(self, data: Any, options: ScanOptions) -> None:
        data = data if hasattr(data, "shape") else np.asarray(data)
        self.options, self.is_sinogram = options, len(data.shape) == 2
        if self.is_sinogram and options.horizontal_axis:
            raise InputError("--horizontal-axis is for projections; a sinogram has --transpose")
        check_scan(data, options.horizontal_axis)
        self._data = np.asarray(data)[:, None] if self.is_sinogram else data
        self._frame = tuple(self._data.shape[1:])
        upright = self._frame[::-1] if options.horizontal_axis else self._frame
        self._bins = min(int(options.binning), upright[0]), int(options.binning)
        self.shape = data.shape[0], upright[0] // self._bins[0], upright[1] // self._bins[1]
        if options.calibration is not None:
            options.calibration.check(self._frame)
        if options.horizontal_axis or options.binning > 1 or options.calibration is not None:
            raw = self._data
            self._data = Volume(
                shape=self.shape,
                dtype=self._adjusted(np.zeros(self._frame, raw.dtype)).dtype,
                page=lambda view: self._adjusted(unwrap(np.asarray(raw[view]))),
            )
            check_scan(self._data)

        wanted = range(upright[0])[options.rows or slice(None)]
        stop = min(-(-wanted.stop // self._bins[0]), self.shape[1])
        self.used = range(wanted.start // self._bins[0], stop)
        if not (wanted and self.used):
            raise InputError(f"--rows holds none of the rows, which are 0 to {upright[0] - 1}")
        corrected = options.flats is not None or options.darks is not None
        self.values: Values | None = "counts" if corrected else options.values
        middle = (upright[0] - 1) / 2 if options.center_row is None else options.center_row
        self.center_row = (middle + 0.5) / self._bins[0] - 0.5

    def _adjusted(self, frame: np.ndarray) -> np.ndarray:
        if self.options.calibration is not None:
            frame = self.options.calibration.apply(frame)
        frame = frame.T if self.options.horizontal_axis else frame
        if self.options.binning == 1:
            return frame
        (_, rows, columns), (tall, wide) = self.shape, self._bins
        blocks = frame[: rows * tall, : columns * wide].reshape(rows, tall, columns, wide)
        return blocks.mean(axis=1, dtype=np.float32).mean(axis=2)

    @cached_property
    def _fields(self) -> tuple[Floats | None, Floats | None]:
        flat, dark = (
            None if frames is None else self._adjusted(mean_frame(frames, self._frame, name))
            for name, frames in (("flats", self.options.flats), ("darks", self.options.darks))
        )
        return flat, dark

    def geometry(self, angles: ArrayLike) -> Geometry:
        """Return the geometry of the row that the source faces. The axis defaults to the middle."""
        center, source = self.options.center, self.options.source_px
        beam = ParallelBeam.from_degrees(
            check_angles(angles, self.shape),
            self.shape[2],
            None if center is None else self.options.binned(center),
        )
        if source is None:
            return beam
        return FanBeam(
            angles_rad=beam.angles_rad, columns=beam.columns, center=beam.center, source_px=source
        )

    def views(self, views: Ints | range, rows: slice = slice(None)) -> np.ndarray:
        """Return some projections, (views, rows, columns), straight from the input."""
        block = np.stack([np.asarray(self._data[int(view)])[rows] for view in views])
        return self._corrected(block, rows)

    def rows(self, rows: slice) -> np.ndarray:
        """Return some rows of every projection, (views, rows, columns).

        On the first call, a large scan is copied once into a temporary file, row by row.
        Flats from different times are interpolated here, and not in `views`.
        """
        first, stop, _ = rows.indices(self.shape[1])
        if self._kept.start <= first and stop <= self._kept.stop:
            block = self._by_row[first - self._kept.start : stop - self._kept.start].swapaxes(0, 1)
        else:
            block = np.asarray(self._data[:, first:stop])
        if self._drift is None:
            return self._corrected(block, rows)
        (weights, flats), dark = self._drift, self._fields[1]
        flat = np.tensordot(weights, flats[:, rows], 1)
        return transmission(unwrap(block), flat, None if dark is None else dark[rows])

    def _corrected(self, block: np.ndarray, rows: slice) -> np.ndarray:
        flat, dark = (None if each is None else each[rows] for each in self._fields)
        block = unwrap(block)
        return block if flat is None and dark is None else transmission(block, flat, dark)

    @cached_property
    def _drift(self) -> tuple[Floats, Floats] | None:
        """The share of each group of flats in each view, and those flats, if the beam drifts."""
        if self.options.flats is None:
            return None
        count, stated, dark = self.shape[0], self.options.flat_views, self._fields[1]
        views = np.array([self._data[view] for view in (0, count // 2, count - 1)], np.float32)
        views -= 0 if dark is None else dark
        groups = flats_in_time(self.options.flats, stated, self._frame, self._adjusted, views)
        if groups is None:
            return None
        times, flats = groups
        times = times * count if stated is None else times
        places = np.arange(count) + 0.5
        weights = np.stack([np.interp(places, times, each) for each in np.eye(len(times))], axis=1)
        if np.array_equal(times, [0, count]):
            bulge = 4 * weights.prod(axis=1, keepdims=True)
            weights = np.hstack([weights - bulge / 2, bulge])
            flats = np.concatenate([flats, halfway_flat(flats, views)[None]])
        return weights.astype(np.float32), flats.astype(np.float32)

    @cached_property
    def _kept(self) -> range:
        """The rows that are used, and those that levelling a tilted axis takes."""
        spare = 16 + self.shape[2] // 32
        return range(max(0, self.used.start - spare), min(self.shape[1], self.used.stop + spare))

    @cached_property
    def _by_row(self) -> Any:
        data, window = self._data, slice(self._kept.start, self._kept.stop)
        shape = self.shape[0], len(self._kept), self.shape[2]
        in_memory = isinstance(data, np.ndarray) and not isinstance(data, np.memmap)
        if in_memory or np.prod(shape) * data.dtype.itemsize <= _MOST_BYTES_IN_MEMORY:
            return np.asarray(data[:, window]).swapaxes(0, 1)
        return reordered(lambda views: data[views, window], shape, data.dtype, [1, 0, 2])
