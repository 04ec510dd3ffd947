"""From a sinogram as it was saved to line integrals in a known geometry."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.scans import checks
from sinospect.scans.blemishes import remove_blemishes
from sinospect.scans.center import find_center
from sinospect.scans.values import Levels, Values, guess_values, to_integrals
from sinospect.tomography.fan import FanBeam, to_parallel
from sinospect.tomography.geometry import Geometry, ParallelBeam


@dataclass(frozen=True, kw_only=True, eq=False)
class Setup:
    """How a scan was taken. `center` and `values` are worked out from the data if they are None.

    `angles` are in degrees. `pixel_size_mm` is the detector's own pitch. The two distances from
    the source make it a fan beam.
    """

    angles: ArrayLike
    center: float | None = None
    values: Values | None = None
    pixel_size_mm: float | None = None
    source_axis_mm: float | None = None
    source_detector_mm: float | None = None

    def __post_init__(self) -> None:
        if self.values not in (None, "counts", "integrals"):
            raise InputError(f"--values is counts or integrals, not {self.values!r}")
        lengths = (self.pixel_size_mm, self.source_axis_mm, self.source_detector_mm)
        if not all(length is None or 0 < length < np.inf for length in lengths):
            raise InputError(f"the pixel size and the distances must be positive, not {lengths}")
        if any(lengths[1:]) and not all(lengths):
            raise InputError("a fan beam needs --source-axis, --source-detector and --pixel-size")
        if (self.source_axis_mm or 0) > (self.source_detector_mm or 0):
            raise InputError("the axis lies beyond the detector; swap the two distances")

    @property
    def px_mm(self) -> float | None:
        """The size of one px, which is a detector pixel scaled to the axis."""
        if self.pixel_size_mm and self.source_axis_mm and self.source_detector_mm:
            return self.pixel_size_mm * self.source_axis_mm / self.source_detector_mm
        return self.pixel_size_mm

    @property
    def source_px(self) -> float | None:
        """The source's distance from the axis, or None for a parallel beam."""
        return self.source_axis_mm / self.px_mm if self.source_axis_mm and self.px_mm else None

    def geometry(self, shape: tuple[int, ...]) -> Geometry:
        """Return the geometry of a scan of `shape`, with the axis in the middle if not known."""
        degrees = checks.check_angles(self.angles, shape)
        beam = ParallelBeam.from_degrees(degrees, shape[-1], self.center)
        if self.source_px is None:
            return beam
        return FanBeam(
            angles_rad=beam.angles_rad,
            columns=beam.columns,
            center=beam.center,
            source_px=self.source_px,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Scan:
    """Line integrals on the input's own grid, and the same as parallel rays.

    `settings` holds every setting that was used or estimated, as plain JSON values.
    """

    integrals: Floats
    geometry: Geometry
    parallel: Floats
    parallel_geometry: ParallelBeam
    settings: dict[str, Any]


def prepare(sinogram: np.ndarray, setup: Setup, checked: bool = True) -> Scan:
    """Clean a sinogram (views, columns), and work out what `setup` leaves open.

    `checked=False` skips the checks that need an object in view, for the rows of a volume.
    """
    checks.check_sinogram(sinogram)
    geometry = setup.geometry(sinogram.shape)
    sinogram = np.asarray(sinogram)
    if checked:
        checks.check_variation(sinogram)
    levels = Levels.of(sinogram)
    values = setup.values or guess_values(levels)
    integrals, filled = to_integrals(sinogram, values, levels)
    step = np.median(np.abs(np.diff(geometry.angles_rad)))
    integrals, outliers, stripes = remove_blemishes(integrals, geometry.reach * min(step, 0.5))
    if checked:
        checks.check_turn(integrals, geometry.angles_rad)
    if setup.center is None:
        # Rebinning a fan needs the centre, but only roughly.
        for _ in range(3 if isinstance(geometry, FanBeam) else 1):
            geometry = replace(geometry, center=find_center(*_as_parallel(integrals, geometry)))
    parallel, parallel_geometry = _as_parallel(integrals, geometry)
    first, last = np.rad2deg(geometry.angles_rad[[0, -1]])
    settings = {
        "beam": "fan" if isinstance(geometry, FanBeam) else "parallel",
        "views": geometry.views,
        "columns": geometry.columns,
        "first_angle_deg": float(first),
        "last_angle_deg": float(last),
        "values": values,
        "values_from": "given" if setup.values else "estimated",
        "center": geometry.center,
        "center_from": "estimated" if setup.center is None else "given",
        "pixel_size_mm": setup.pixel_size_mm,
        "source_axis_mm": setup.source_axis_mm,
        "source_detector_mm": setup.source_detector_mm,
        "px_mm": setup.px_mm,
        "pixels_filled": filled,
        "outliers_removed": outliers,
        "stripes_removed": stripes,
    }
    return Scan(
        integrals=integrals,
        geometry=geometry,
        parallel=parallel,
        parallel_geometry=parallel_geometry,
        settings=settings,
    )


def _as_parallel(integrals: Floats, geometry: Geometry) -> tuple[Floats, ParallelBeam]:
    if isinstance(geometry, FanBeam):
        return to_parallel(integrals, geometry)
    assert isinstance(geometry, ParallelBeam)
    return integrals, geometry
