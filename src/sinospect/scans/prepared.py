"""What every way of inspecting or reconstructing needs of a scan, whatever its beam."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from sinospect.arrays import Floats
from sinospect.scans.options import Values
from sinospect.scans.projections import Projections
from sinospect.tomography.geometry import Geometry, Grid


class Prepared(ABC):
    """A scan whose settings are known and checked. Its data are read on demand.

    A subclass sets these attributes when it is made.

    Attributes:
        geometry: That of `integrals`.
        grid: That of each slice.
        values: What the input held.
        doubts: Plain sentences on what the scan cannot show.
        unread_rows: The rows that hold no usable values. Their slices are 0.
        corrections: Plain sentences on the settings that the data overruled.
        rippled: Whether a spatial frequency is lost, so that ripples run along every edge.
    """

    geometry: Geometry
    grid: Grid
    values: Values
    doubts: tuple[str, ...] = ()
    unread_rows: tuple[int, ...] = ()
    corrections: tuple[str, ...] = ()
    rippled: bool = False

    def __init__(self, projections: Projections) -> None:
        self.projections, self.options = projections, projections.options
        views, self.count, columns = projections.shape
        self.shape = (views, columns) if projections.is_sinogram else projections.shape
        self.used, self.px_mm = projections.used, self.options.px_mm

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rows {self.used[0]} to {self.used[-1]}, {self.geometry})"

    @abstractmethod
    def slab(self, rows: range) -> Callable[[], Floats]:
        """Read the data for some slices, and return a job that pickles and reconstructs them.

        The job gives float32 (len(rows), *grid.shape), in attenuation per px.
        """

    @abstractmethod
    def integrals(self, views: slice = slice(None), rows: slice = slice(None)) -> Floats:
        """Return clean line integrals (views, rows, columns) on the detector's grid."""

    @property
    def complete(self) -> bool:
        """Whether every row is used and holds usable values."""
        return len(self.used) == self.count and not self.unread_rows

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that was used or estimated, as plain JSON values."""
        options, geometry = self.options, self.geometry
        first, last = np.rad2deg(geometry.angles_rad[[0, -1]])
        return {
            "beam": "parallel" if options.source_px is None else "fan",
            "views": geometry.views,
            "columns": geometry.columns,
            "first_angle_deg": float(first),
            "last_angle_deg": float(last),
            "values": self.values,
            "values_from": "given" if self.projections.values else "estimated",
            "center": options.unbinned(geometry.center),
            "center_from": "estimated" if options.center is None else "given",
            "pixel_size_mm": options.pixel_size_mm,
            "source_axis_mm": options.source_axis_mm,
            "source_detector_mm": options.source_detector_mm,
            "px_mm": self.px_mm,
            "rows": self.count,
            "first_row": self.used[0],
            "last_row": self.used[-1],
            "unread_rows": list(self.unread_rows),
            "horizontal_axis": options.horizontal_axis,
            "binning": options.binning,
            "flat_corrected": options.flats is not None,
            "dark_corrected": options.darks is not None,
            "undistorted": options.calibration is not None,
            "corrections": list(self.corrections),
        }
