"""A cone-beam scan as clean projections, and as slabs of FDK slices."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import cv2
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
from sinospect.scans.cone_survey import find_values, logarithm, map_views, survey
from sinospect.scans.prepared import Prepared
from sinospect.scans.projections import Projections
from sinospect.scans.sinogram import slice_grid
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
        self.values = find_values(projections, checked)
        found = survey(projections, self.values, progress)
        self._logarithms, self._usable = found.logarithms, np.flatnonzero(found.usable)
        normalised = self.values == "integrals" or self.options.flats is not None
        drift, beam, air = open_beam(found, normalised)

        kept = found.usable[found.banded]
        views, bands = found.banded[kept], found.bands if kept.all() else found.bands[kept]
        bands -= cv2.resize(beam, bands.shape[:0:-1], interpolation=cv2.INTER_AREA)
        bands -= drift[views, None, None]
        aligned = align(bands, given.select(views), self.options, checked)
        sign = 1 if np.array_equal(aligned.geometry.angles_rad, given.angles_rad[views]) else -1
        self.geometry = replace(aligned.geometry, angles_rad=sign * given.angles_rad + 0.0)
        self.grid = slice_grid(self.geometry)

        offsets, stuck, self._rings = pixel_faults(found.means, self.geometry, found.span)
        fixed, middle = beam + offsets, self._usable[len(self._usable) // 2 :][:1]
        sample = self._logarithm(self._read(middle, slice(None))[0]) - fixed
        limit = zinger_limit(sample, found.span)
        self._clean = Cleaner(drift=drift, fixed=fixed, stuck=stuck, limit=limit)
        self._found = {
            "roll_from": "given"
            if self.options.roll_deg is not None
            else "estimated"
            if aligned.roll_found
            else "assumed",
            "pixels_filled": found.filled,
            "bad_pixels": int(stuck.sum()),
            "rings_removed": self._rings,
        }
        self.corrections, self.doubts = aligned.corrections, aligned.doubts
        if lost := np.flatnonzero(~found.usable).tolist():
            listed = ", ".join(map(str, lost[:8])) + ", …" * (len(lost) > 8)
            self.corrections += (f"views that do not show the part were left out: {listed}",)
        if checked:
            means = found.means - fixed - found.stretch_means(drift)[:, None, None]
            means[:, stuck] = 0
            self.doubts += unseen(means, self.geometry.select(self._usable), self.used, air)

    def _read(self, views: Ints, rows: slice) -> np.ndarray:
        kept = self._logarithms
        return self.projections.views(views, rows) if kept is None else kept[views, rows]

    def _logarithm(self, frame: np.ndarray) -> Floats:
        return logarithm(frame, self.values)[0] if self._logarithms is None else frame

    def _each(
        self, function: Callable[[Floats, int], Any], views: Ints, rows: range, task: str | None
    ) -> Iterator[Any]:
        """Yield `function(line integrals, view)` for some rows of some views."""
        window = slice(rows.start, rows.stop)
        return map_views(
            lambda view, frame: function(self._clean(self._logarithm(frame), view, window), view),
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
        geometry = self.geometry
        return (
            super().settings
            | self._found
            | {
                "beam": "cone",
                "center_row": self.options.unbinned(geometry.center_row),
                "roll_deg": float(np.rad2deg(geometry.roll_rad)),
            }
        )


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
