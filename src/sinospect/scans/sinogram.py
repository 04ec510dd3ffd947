"""From a sinogram as it was saved to line integrals in a known geometry."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sinospect.arrays import Floats
from sinospect.scans import checks
from sinospect.scans.blemishes import remove_blemishes
from sinospect.scans.center import find_center
from sinospect.scans.options import Values
from sinospect.scans.values import Levels, guess_values, to_integrals
from sinospect.tomography.backprojection import fbp
from sinospect.tomography.fan import FanBeam, to_parallel
from sinospect.tomography.geometry import Geometry, Grid, ParallelBeam
from sinospect.tomography.rebinning import fold


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What all the rows of a scan share."""

    geometry: Geometry
    values: Values


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Scan:
    """One row's clean line integrals, on the input's own grid. `mended` counts its faults."""

    integrals: Floats
    geometry: Geometry
    values: Values
    mended: dict[str, int]

    def __repr__(self) -> str:
        return f"Scan({self.geometry})"

    @cached_property
    def _rebinned(self) -> tuple[Floats, ParallelBeam]:
        if isinstance(self.geometry, FanBeam):
            return to_parallel(self.integrals, self.geometry)
        assert isinstance(self.geometry, ParallelBeam)
        return self.integrals, self.geometry

    @property
    def parallel(self) -> Floats:
        """The same line integrals as parallel rays."""
        return self._rebinned[0]

    @property
    def parallel_geometry(self) -> ParallelBeam:
        return self._rebinned[1]

    @cached_property
    def image(self) -> Floats:
        """The FBP slice on `slice_grid`, in attenuation per px."""
        folded = fold(*self._rebinned, self.parallel_geometry.views)
        return fbp(*folded, slice_grid(self.geometry))


def slice_grid(geometry: Geometry) -> Grid:
    """Return a pixel for each detector column, or more if the axis is far off the middle."""
    offset = 2 * geometry.reach > 1.25 * geometry.columns
    size = int(2 * geometry.reach) + 1 if offset else geometry.columns
    return Grid.centred(size, size)


def prepare(sinogram: np.ndarray, setup: Setup, checked: bool = False) -> Scan:
    """Clean a sinogram (views, columns)."""
    geometry = setup.geometry
    integrals, filled = to_integrals(sinogram, setup.values, Levels.of(sinogram))
    step = np.median(np.abs(np.diff(geometry.angles_rad)))
    integrals, outliers, stripes = remove_blemishes(integrals, geometry.reach * min(step, 0.5))
    mended = {"pixels_filled": filled, "outliers_removed": outliers, "stripes_removed": stripes}
    return Scan(integrals=integrals, geometry=geometry, values=setup.values, mended=mended)


def settle(
    sinogram: np.ndarray, geometry: Geometry, values: Values | None, centred: bool, checked: bool
) -> Scan:
    """Clean a sinogram, and find its kind of values and, unless it is `centred`, its centre."""
    if checked:
        checks.check_variation(sinogram)
    values = values or guess_values(Levels.of(sinogram))
    scan = prepare(sinogram, Setup(geometry=geometry, values=values))
    if checked:
        checks.check_turn(scan.integrals, geometry.angles_rad)
    # Rebinning a fan needs the centre, but only roughly.
    for _ in range(0 if centred else 3 if isinstance(geometry, FanBeam) else 1):
        center = find_center(scan.parallel, scan.parallel_geometry)
        scan = replace(scan, geometry=replace(geometry, center=center))
    return scan
