"""A part's scan, which takes its geometry and its detector's faults from the reference's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats, Mask
from sinospect.errors import InputError
from sinospect.inspection.reference.frames import unrolled, upright
from sinospect.scans.blemishes import fill_gaps
from sinospect.scans.flats import mean_frame
from sinospect.scans.fringes import without_fringes
from sinospect.scans.options import ScanOptions, Values
from sinospect.scans.prepared import Prepared
from sinospect.scans.projections import Projections
from sinospect.tomography.backprojection import fbp
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.fan import FanBeam, to_parallel
from sinospect.tomography.fdk import fdk
from sinospect.tomography.geometry import Geometry, Grid, ParallelBeam

LEAST_VIEWS = 4
_VIEWS_COMPARED = 48


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Instrument:
    """What a reference's scan shows of the scanner, and a few views could not.

    Attributes:
        direction: -1 if the reference's data showed that its angles turn the other way.
        tilt_rad: The roll that cleaning took out of a parallel or a fan beam's projections.
        fringe_px: The width of the filter that took phase fringes out of them, or 0.
        pattern: (rows, columns): what cleaning took from every view: the open beam and the rings.
    """

    geometry: Geometry
    grid: Grid
    options: ScanOptions
    values: Values
    frame: tuple[int, ...]
    used: range
    direction: int
    tilt_rad: float
    fringe_px: float
    pattern: Floats

    @classmethod
    def of(
        cls, scan: Prepared, angles: ArrayLike, integrals: Floats, shape: tuple[int, ...]
    ) -> Self:
        """`integrals` are the scan's clean rows, and `angles` and `shape` are as it was given."""
        views = range(0, len(integrals), -(-len(integrals) // _VIEWS_COMPARED))
        raw, _ = _logarithms(scan.projections, views, scan.values)
        turned = np.diff(scan.geometry.angles_rad) @ np.diff(np.asarray(angles, dtype=float))
        settings, cone = scan.settings, isinstance(scan.geometry, ConeBeam)
        frame, frames = (
            (1, *shape[1:])[-2:],
            {"flats": scan.options.flats, "darks": scan.options.darks},
        )
        fields: dict[str, Any] = {
            name: mean_frame(each, frame, name) for name, each in frames.items() if each is not None
        }
        instrument = cls(
            geometry=scan.geometry,
            grid=scan.grid,
            options=replace(scan.options, **fields, flat_views=None, values=None),
            values=scan.values,
            frame=scan.projections.shape[1:],
            used=scan.used,
            direction=-1 if turned < 0 else 1,
            tilt_rad=0.0 if cone else np.deg2rad(settings["roll_deg"]),
            fringe_px=settings.get("fringe_px", 0.0),
            pattern=np.zeros(raw.shape[1:], np.float32),
        )
        left = instrument.cleaned(raw, scan.projections.center_row) - integrals[views]
        return replace(instrument, pattern=np.median(left, axis=0))

    def cleaned(self, rays: Floats, center_row: float) -> Floats:
        """Do to line integrals (views, rows used, columns) what was done to the reference's."""
        rays = unrolled(rays, self.tilt_rad, (self.geometry.center, center_row - self.used.start))
        for view in rays if self.fringe_px else ():
            view[:] = without_fringes(without_fringes(view, self.fringe_px), self.fringe_px, axis=0)
        return np.subtract(rays, self.pattern, out=rays)


class PartScan(Prepared):
    """`rays` (views, rows used, columns) are its line integrals, and `measured` says which hold."""

    def __init__(
        self, data: Any, angles: ArrayLike, instrument: Instrument, given: dict[str, Any]
    ) -> None:
        """Any option that is not `given` is the reference's."""
        given = {name: value for name, value in given.items() if value is not None}
        unused: dict[str, Any] = {"flats": None, "darks": None}
        options = (unused if given.get("values") == "integrals" else {}) | given
        super().__init__(Projections(data, replace(instrument.options, **options)))
        self._check(instrument)
        own = self.projections.geometry(angles)
        self.geometry = replace(
            instrument.geometry,
            angles_rad=instrument.direction * own.angles_rad + 0.0,
            center=own.center if "center" in given else instrument.geometry.center,
        )
        self.grid, self.values = instrument.grid, self.projections.values or instrument.values
        self._given = frozenset(given)
        self.rays, self.measured = _logarithms(self.projections, range(own.views), self.values)
        self.rays = instrument.cleaned(self.rays, self.projections.center_row)
        some = self.rays[:, :: max(1, len(self.used) // 16)].reshape(own.views, -1)
        self.rays -= np.quantile(some, 0.02, axis=1)[:, None, None].astype(np.float32)

    def _check(self, instrument: Instrument) -> None:
        views, *frame = self.projections.shape
        if views < LEAST_VIEWS:
            raise InputError(f"a part needs {LEAST_VIEWS} views or more, and this scan has {views}")
        if tuple(frame) != instrument.frame or self.used != instrument.used:
            raise InputError(
                f"it has {len(self.used)} × {frame[1]} pixels in use, and the reference "
                f"{len(instrument.used)} × {instrument.frame[1]}; give a reference with the same "
                "detector, binning and rows"
            )
        own, theirs = self.options, instrument.options
        pairs = (own.px_mm, theirs.px_mm or own.px_mm), (own.source_px, theirs.source_px)
        if not all(np.isclose(one or 0, other or 0, rtol=1e-3) for one, other in pairs):
            raise InputError(
                "its pixel size or its distances differ from the reference's; "
                "give a reference that was scanned in the same geometry"
            )

    def integrals(self, views: slice = slice(None), rows: slice = slice(None)) -> Floats:
        wanted = (np.arange(self.count)[rows] - self.used.start).clip(0, len(self.used) - 1)
        return self.rays[views][:, wanted]

    def slab(self, rows: range) -> Callable[[], Floats]:
        rows = range(rows.start - self.used.start, rows.stop - self.used.start)
        geometry = cropped(self.geometry, self.used)
        return partial(reconstructed, self.upright(), geometry, self.grid, rows)

    def upright(self) -> Floats:
        """Return a copy of `rays` without the detector's roll."""
        return upright(self.rays.copy(), self.geometry, self.used.start)

    @property
    def settings(self) -> dict[str, Any]:
        settings = super().settings | {
            f"{name}_from": "given" if name in self._given else "reference"
            for name in ("center", "values")
        }
        if isinstance(self.geometry, ConeBeam):
            settings |= {
                "beam": "cone",
                "center_row": self.options.unbinned(self.geometry.center_row),
                "roll_deg": float(np.rad2deg(self.geometry.roll_rad)),
                "roll_from": "reference",
            }
        return settings


def cropped(geometry: Geometry, rows: range, moved_px: float = 0.0) -> Geometry:
    """Return the upright geometry of some of the detector's rows, with z counted from the first."""
    geometry = replace(geometry, center=geometry.center + moved_px)
    if isinstance(geometry, ConeBeam):
        center_row = geometry.center_row - rows.start
        return replace(geometry, rows=len(rows), center_row=center_row, roll_rad=0.0)
    return geometry


def reconstructed(rays: Floats, geometry: Geometry, grid: Grid, rows: range) -> Floats:
    """Return some slices of projections (views, rows, columns), by FBP or FDK."""
    if isinstance(geometry, ConeBeam):
        return fdk(rays, geometry, grid, rows)
    if isinstance(geometry, FanBeam):
        return np.stack([fbp(*to_parallel(rays[:, row], geometry), grid) for row in rows])
    assert isinstance(geometry, ParallelBeam)
    return np.stack([fbp(rays[:, row], geometry, grid) for row in rows])


def _logarithms(projections: Projections, views: range, values: Values) -> tuple[Floats, Mask]:
    """Return line integrals but for an offset, with their gaps filled, and which were measured."""
    used = projections.used
    rays = np.array(projections.views(views, slice(used.start, used.stop)), dtype=np.float32)
    if values == "counts":
        with np.errstate(divide="ignore", invalid="ignore"):
            np.negative(np.log(rays, out=rays), out=rays)
    measured = np.isfinite(rays)
    if measured.mean() < 0.5:
        raise InputError(
            f"{1 - measured.mean():.0%} of the pixels are NaN, infinite or without counts; check "
            f"how it was saved, and that it holds {values} as the reference does, or give --values"
        )
    if not measured.all():
        lines = rays.reshape(-1, rays.shape[-1])
        rays = fill_gaps(lines, ~measured.reshape(lines.shape)).reshape(rays.shape)
    return rays, measured
