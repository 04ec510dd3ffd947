"""A cone-beam scan as clean projections, and as slabs of FDK slices."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats, Ints
from sinospect.errors import InputError
from sinospect.scans.cone_alignment import align
from sinospect.scans.cone_cleaning import Cleaner, open_beam, zinger_limit
from sinospect.scans.cone_doubts import unseen
from sinospect.scans.cone_faults import pixel_faults
from sinospect.scans.cone_rings import remove_rings
from sinospect.scans.cone_store import Store, pack
from sinospect.scans.cone_survey import map_views, survey
from sinospect.scans.cone_values import Logarithm
from sinospect.scans.prepared import Prepared
from sinospect.scans.projections import Projections
from sinospect.scans.sinogram import slice_grid
from sinospect.scans.survey import exposure_doubts
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.fdk import Prefilter, backproject_cone, rows_needed
from sinospect.tomography.geometry import Grid

_SPARE_SLICES = 64
"""How far beyond the rows that are used a slab may reach."""


class ConeScan(Prepared):
    """Making one reads the scan once, to find its geometry and the faults of its pixels.

    The first slab reads it again, and keeps the filtered projections for the other slabs.
    `geometry.seen_radius(z)` says which voxels of a slice were seen in every view.
    """

    geometry: ConeBeam

    def __init__(
        self,
        projections: Projections,
        angles: ArrayLike,
        checked: bool = True,
        progress: bool = False,
    ) -> None:
        super().__init__(projections)
        given, self._progress = _given_geometry(projections, angles), progress
        some = projections.views(range(0, given.views, max(1, given.views // 12)))
        self._log = Logarithm.of(some, projections.values, checked)
        self.values, found = self._log.values, survey(projections, self._log, progress)
        self._logarithms, self._usable = found.logarithms, np.flatnonzero(found.usable)
        normalised = self.values == "integrals" or self.options.flats is not None
        drift, beam, air = open_beam(found, normalised)

        views, bands = found.clean_bands(drift, beam)
        self._aligned = aligned = align(bands, given.select(views), self.options, checked)
        angles_rad = 0.0 - given.angles_rad if aligned.backwards else given.angles_rad
        self.geometry = replace(
            given, angles_rad=angles_rad, center=aligned.center, roll_rad=aligned.roll_rad
        )
        self.grid = slice_grid(self.geometry)

        offsets, stuck, self._rings = pixel_faults(found.means, self.geometry, found.span)
        fixed, self._filled = beam + offsets, found.filled
        sample = self._logarithm(self._read(self._usable[:1], slice(None))[0], slice(None))
        limit = zinger_limit(sample - fixed, found.span)
        self._clean = Cleaner(drift=drift, fixed=fixed, stuck=stuck, limit=limit)

        if aligned.backwards:
            self.corrections += ("the part turned the other way, so the angles were negated",)
        if lost := np.flatnonzero(~found.usable).tolist():
            listed = ", ".join(map(str, lost[:8])) + ", …" * (len(lost) > 8)
            self.corrections += (f"views that do not show the part were left out: {listed}",)
        doubts = aligned.doubts
        if checked:
            means = (found.means - fixed - found.stretch_means(drift)[:, None, None]) * ~stuck
            doubts += unseen(means, self.geometry.select(self._usable), self.used, air)
            working = np.where(stuck | self._log.shaded, np.float32(np.nan), some)
            self.doubts = exposure_doubts(working[:, self.used.start : self.used.stop], self.values)
        self.doubts += tuple(f"{each[0].upper()}{each[1:]}." for each in doubts)

    def _read(self, views: Ints, rows: slice) -> np.ndarray:
        kept = self._logarithms
        return self.projections.views(views, rows) if kept is None else kept[views, rows]

    def _logarithm(self, frame: np.ndarray, rows: slice) -> Floats:
        return self._log(frame, rows)[0] if self._logarithms is None else frame

    def _each(
        self, function: Callable[[Floats, int], Any], views: Ints, rows: range, task: str | None
    ) -> Iterator[Any]:
        """Yield `function(line integrals, view)` for some rows of some views."""
        window = slice(rows.start, rows.stop)
        return map_views(
            lambda view, frame: function(
                self._clean(self._logarithm(frame, window), view, window), view
            ),
            partial(self._read, rows=window),
            views,
            len(rows) * self.geometry.columns,
            task,
        )

    def integrals(self, views: slice = slice(None), rows: slice = slice(None)) -> Floats:
        chosen, wanted = np.arange(self.geometry.views)[views], np.arange(self.count)[rows]
        window = self._widened(range(wanted.min(), wanted.max() + 1), 1)
        result = np.empty((len(chosen), len(wanted), self.geometry.columns), np.float32)
        images = self._each(lambda image, _: image[wanted - window.start], chosen, window, None)
        for index, image in enumerate(images):
            result[index] = image
        return result

    def _widened(self, rows: range, spare: int) -> range:
        return range(max(0, rows.start - spare), min(self.count, rows.stop + spare))

    @cached_property
    def _filtered(self) -> Store:
        geometry = self.geometry.select(self._usable)
        needed = rows_needed(geometry, self._widened(self.used, _SPARE_SLICES))
        rows = self._widened(needed, int(geometry.columns * abs(geometry.roll_rad)) + 4)
        crop = replace(geometry, rows=len(rows), center_row=geometry.center_row - rows.start)
        prefilter = Prefilter(crop)

        def filtered(image: Floats, view: int) -> Any:
            return pack(prefilter(image, int(self._usable.searchsorted(view))))

        images = self._each(filtered, self._usable, rows, "filtering" if self._progress else None)
        return Store.of(images, rows, prefilter.upright.columns)

    def slab(self, rows: range) -> Callable[[], Floats]:
        """Slabs are quickest with a multiple of 16 slices, and 32 or more."""
        geometry = self.geometry.select(self._usable)
        window = self._filtered.window(rows_needed(geometry, rows))
        return partial(_slices, window, geometry, self.grid, rows, self._rings)

    @property
    def settings(self) -> dict[str, Any]:
        roll_from = "assumed" if self._aligned.assumed else "estimated"
        return super().settings | {
            "beam": "cone",
            "center_row": self.options.unbinned(self.geometry.center_row),
            "roll_deg": float(np.rad2deg(self.geometry.roll_rad)),
            "roll_from": roll_from if self.options.roll_deg is None else "given",
            "pixels_filled": self._filled,
            "bad_pixels": int(self._clean.stuck.sum()),
            "rings_removed": self._rings,
        }


def _slices(filtered: Store, geometry: ConeBeam, grid: Grid, rows: range, rings: bool) -> Floats:
    slices = backproject_cone(filtered, filtered.rows.start, geometry, grid, rows)
    if rings:
        remove_rings(slices, geometry, grid)
    return slices


def _given_geometry(projections: Projections, angles: ArrayLike) -> ConeBeam:
    fan, options = projections.geometry(angles), projections.options
    rows, source = projections.shape[1], options.source_px or np.inf
    height = max(projections.center_row, rows - 1 - projections.center_row)
    if height > source:
        raise InputError(
            "these distances put the detector's edge over 45° off the source's plane; give them "
            "and the pixel size all in mm, and check --center-row"
        )
    return ConeBeam(
        angles_rad=fan.angles_rad,
        columns=fan.columns,
        center=fan.center,
        source_px=source,
        rows=rows,
        center_row=projections.center_row,
        roll_rad=np.deg2rad(options.roll_deg or 0),
    )
