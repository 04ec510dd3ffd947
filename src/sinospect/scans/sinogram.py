"""From a sinogram as it was saved to clean line integrals in a known geometry."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sinospect.arrays import Floats
from sinospect.scans.blemishes import fill_gaps
from sinospect.scans.columns import stuck_columns
from sinospect.scans.options import Values
from sinospect.scans.stripes import remove_stripes
from sinospect.scans.values import to_integrals
from sinospect.scans.zingers import remove_zingers
from sinospect.tomography.backprojection import fbp
from sinospect.tomography.fan import FanBeam, to_parallel
from sinospect.tomography.geometry import Geometry, Grid, ParallelBeam
from sinospect.tomography.rebinning import fold, is_offset


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Scan:
    """One row's clean line integrals, on the input's own grid. `mended` counts its faults."""

    integrals: Floats
    geometry: Geometry
    mended: dict[str, int] = field(default_factory=dict)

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

    def image(self) -> Floats:
        """The FBP slice on `slice_grid`, in attenuation per px."""
        folded = fold(*self._rebinned, self.parallel_geometry.views)
        return fbp(*folded, slice_grid(self.geometry))


def slice_grid(geometry: Geometry) -> Grid:
    """Return a pixel for each detector column, or more if the axis is far off the middle."""
    size = int(2 * geometry.reach) + 1 if is_offset(geometry) else geometry.columns
    return Grid.centred(size, size)


def read_row(sinogram: np.ndarray, geometry: Geometry, values: Values, air: float) -> Scan:
    """Return a sinogram as line integrals without missing pixels or zingers, but with stripes."""
    integrals, filled = to_integrals(sinogram, values, air)
    if (stuck := stuck_columns(integrals)).any():
        missing = np.broadcast_to(stuck, integrals.shape)
        integrals, filled = fill_gaps(integrals, missing), filled + int(missing.sum())
    order = _order(geometry)
    step = np.median(np.abs(np.diff(geometry.angles_rad[order])))
    views = integrals[order]
    outliers = remove_zingers(views, geometry.reach * min(step, 0.5))
    integrals[order] = views
    mended = {"pixels_filled": filled, "outliers_removed": outliers}
    return Scan(integrals=integrals, geometry=geometry, mended=mended)


def without_stripes(scan: Scan, geometry: Geometry, center: float | None) -> Scan:
    """Return a scan in `geometry`, with its stripes removed as `remove_stripes` does."""
    integrals, order = scan.integrals.copy(), _order(geometry)
    views = integrals[order]
    stripes = remove_stripes(views, center, float(np.ptp(geometry.angles_rad)))
    integrals[order] = views
    mended = scan.mended | {"stripes_removed": stripes}
    return Scan(integrals=integrals, geometry=geometry, mended=mended)


def _order(geometry: Geometry) -> slice | np.ndarray:
    """Return the views in the order in which traces run through them."""
    steps = np.diff(geometry.angles_rad)
    if ((steps >= 0).all() or (steps <= 0).all()) and np.abs(steps).mean() < 1:
        return slice(None)
    return np.argsort(geometry.angles_rad % (2 * np.pi), kind="stable")
