"""A parallel-beam or fan-beam scan as clean sinograms, one for each detector row."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.parallel.threads import thread_map
from sinospect.scans.agreement import FEWEST_VIEWS
from sinospect.scans.checks import check_variation
from sinospect.scans.fringes import fringe_width, without_fringes
from sinospect.scans.prepared import Prepared
from sinospect.scans.projections import Projections
from sinospect.scans.row_cleaning import RowCleaner
from sinospect.scans.settling import Disagreement, Settled, centred, settle
from sinospect.scans.sinogram import Scan, read_row, slice_grid, without_stripes
from sinospect.scans.survey import Outline, exposure_doubts, survey
from sinospect.scans.values import Levels, check_values, guess_values
from sinospect.tomography.geometry import Geometry

_ROWS_SAMPLED, _ROWS_CHECKED, _ROWS_CENTRED = 16, 3, 7


class Rows(Prepared):
    """`rows[row]` is a clean Scan, for each row in `rows.used`. All share one geometry.

    Attributes:
        reference: The row that shows the most, from which the settings were found.
        evidence: How far what moves in that row stands above the noise, if it was checked.
        seems_swapped: Whether the rows may be the views.
    """

    def __init__(self, projections: Projections, angles: ArrayLike, checked: bool = True) -> None:
        super().__init__(projections)
        self._given, self._checked = projections.geometry(angles), checked
        self._find_values()
        chosen, outline = self._survey()
        scans = {row: self._read(row) for row in chosen}
        rough = {row: without_stripes(scan, self._given, None) for row, scan in scans.items()}
        if outline is None:
            every = max(1, self._given.views // 48)
            outline = Outline.of(rough[chosen[0]].integrals[::every, None])
        settled = self._settle(rough, scans, outline)
        roll, center = self._level(settled, rough, outline)
        self.geometry = replace(settled.geometry, center=center)
        self.grid, self.corrections = slice_grid(self.geometry), settled.corrections
        self.seems_swapped = self.count >= FEWEST_VIEWS and outline.views_differ_more_than_rows()
        self.evidence = settled.misfit.evidence if settled.misfit else 0.0
        self._clean = RowCleaner(
            geometry=self.geometry,
            values=self.values,
            air=self._air,
            roll_rad=roll,
            center_row=projections.center_row,
            rows=self.count,
            unread=self.unread_rows,
        )
        scan = without_stripes(scans[chosen[0]], self.geometry, self._clean.center_of(chosen[0]))
        if width := fringe_width(scan.integrals):
            self._clean = replace(self._clean, fringe_px=width)
            scan = replace(scan, integrals=without_fringes(scan.integrals, width))
        self.rippled = width < 0
        if self.rippled:
            self.doubts += (
                "Phase fringes that are bright inside the edges have erased detail of one size, "
                "so faint defects cannot be told from ripples, and are not sought.",
            )
        self.reference = scan
        if checked:
            self.doubts += settled.doubts + self._field_doubts(outline)

    def _row(self, row: int) -> np.ndarray:
        return self.projections.rows(slice(row, row + 1))[:, 0]

    def _read(self, row: int) -> Scan:
        return read_row(self._row(row), self._given, self.values, self._air)

    def _find_values(self) -> None:
        """Find the kind of values and their level in air, from the rows with the most contrast."""
        places = np.linspace(0, len(self.used) - 1, _ROWS_SAMPLED + 2)[1:-1].round().astype(int)
        sampled, errors = [], []
        for row in sorted({self.used[k] for k in places}):
            try:
                values = self._row(row)
                if self._checked and len(self.used) == 1:
                    check_variation(values)
                sampled.append(Levels.of(values))
            except InputError as error:
                errors.append(error)
        sampled.sort(key=lambda levels: levels.low - levels.high)
        given = self.projections.values
        for levels in sampled[:5]:
            try:
                self.values = given or guess_values(levels)
            except InputError as error:
                errors.insert(0, error)
                continue
            if given and self._checked:
                check_values(levels, given)
            air = levels.air(self.values)
            self._air = air if air is not None else levels.high if self.values == "counts" else 0.0
            if air is None and self.options.flats is not None:
                self._air = 1.0
            return
        raise errors[0]

    def _survey(self) -> tuple[list[int], Outline | None]:
        """Return the rows in which most moves, from different heights, and the rows' outline."""
        if len(self.used) == 1:
            self.doubts = self._exposure = exposure_doubts(self._row(self.used[0]), self.values)
            return [self.used[0]], None
        found = survey(self.projections, self.values)
        self.doubts = self._exposure = found.doubts
        outline = found.outline
        self.unread_rows = tuple(self.used[k] for k in np.flatnonzero(found.unread))
        if found.unread.all():
            raise InputError("no row holds usable values; check how the scan was saved")
        if self.unread_rows:
            self.doubts += (
                f"No usable values are in {len(self.unread_rows)} of the rows, the first of "
                f"them row {self.unread_rows[0]}.",
            )
        interest = np.where(found.unread, -1, outline.shows_part * outline.motion)
        parts = np.array_split(np.arange(len(interest)), min(_ROWS_CHECKED, len(interest)))
        best = sorted((part[interest[part].argmax()] for part in parts), key=lambda k: -interest[k])
        return [self.used[k] for k in best if interest[k] > 0 or k == best[0]], outline

    def _settle(self, scans: dict[int, Scan], raw: dict[int, Scan], outline: Outline) -> Settled:
        """Settle the geometry on each row. The one that agrees least decides."""
        outside = outline.leaves_field(self._rough_geometry(next(iter(scans.values()))))
        given, found, errors = self.options.center is not None, [], []
        exposed = self._checked and not self._exposure
        for row, scan in scans.items():
            k = row - self.used.start
            try:
                found.append(
                    settle(
                        scan, raw[row], given, exposed and outline.shows_part[k] and not outside[k]
                    )
                )
            except InputError as error:
                errors.append(error)
        if errors and (
            len(errors) >= len(found) or any(isinstance(each, Disagreement) for each in errors)
        ):
            raise errors[0]
        settled = max(found, key=lambda each: (len(each.corrections), len(each.doubts)))
        alike = [
            each.geometry.center
            for each in found
            if len(each.corrections) == len(settled.corrections)
        ]
        return replace(settled, geometry=replace(settled.geometry, center=np.median(alike)))

    def _rough_geometry(self, scan: Scan) -> Geometry:
        """Return the given geometry, with the centre if it may be that of an offset scan."""
        ends = np.median(scan.integrals[:, [0, -1]], axis=0)
        if self.options.center is None and np.ptp(ends) > 0.2 * np.ptp(scan.integrals[::8]):
            with suppress(InputError):
                return centred(scan, self._given)
        return self._given

    def _level(
        self, settled: Settled, scans: dict[int, Scan], outline: Outline
    ) -> tuple[float, float]:
        """Return the roll, and the centre at the middle row, from the centres of some rows."""
        options, geometry = self.options, settled.geometry
        roll = None if options.roll_deg is None else float(np.deg2rad(options.roll_deg))
        moved = options.center is None or geometry.center != self._given.center
        showing = np.flatnonzero(outline.shows_part & (outline.spans > 0.1 * outline.spans.max()))
        if self.count == 1 or (roll is not None and not (roll and moved)):
            return (roll or 0.0) * (self.count > 1), geometry.center
        if roll is None and (len(showing) < 8 or not self._checked):
            return 0.0, geometry.center
        centers = {}
        for part in np.array_split(showing, max(1, min(_ROWS_CENTRED, len(showing)))):
            with suppress(InputError, IndexError):
                row = self.used[part[len(part) // 2]]
                scan = scans.get(row) or without_stripes(self._read(row), geometry, None)
                centers[row] = centred(scan, geometry).center
        heights, columns = (
            np.array(list(centers)) - self.projections.center_row,
            np.array(list(centers.values())),
        )
        if roll is None:
            roll = _roll(heights, columns)
        if roll and moved and centers:
            return roll, float(np.median(columns + heights * np.tan(roll)))
        return roll, geometry.center

    def _field_doubts(self, outline: Outline) -> tuple[str, ...]:
        if not outline.shows_part.any():
            return ("No part shows in the beam.",)
        if outline.leaves_field(self.geometry).any():
            return (
                "The part leaves the field of view, so its outer material is not inspected and "
                "the settings cannot be checked. Slices given as projections look the same.",
            )
        spread = abs(self._clean.roll_rad) * self.geometry.reach
        if self.options.source_px is None and outline.moves_along_axis(spread):
            return (
                "Features move along the axis from view to view, as in a cone-beam or helical "
                "scan or with swapped axes; check the distances and --transpose.",
            )
        return ()

    def _job(self, rows: range) -> Callable[[], list[Scan]]:
        needed = self._clean.rows_needed(rows)
        block = self.projections.rows(slice(needed.start, needed.stop))
        return partial(self._clean, block, rows)

    def __getitem__(self, row: int) -> Scan:
        return self.reference if self.count == 1 else self._job(range(row, row + 1))()[0]

    def slab(self, rows: range) -> Callable[[], Floats]:
        return partial(
            _slices, partial(list, [self.reference]) if self.count == 1 else self._job(rows)
        )

    def integrals(self, views: slice = slice(None), rows: slice = slice(None)) -> Floats:
        wanted = range(self.count)[rows]
        scans = (
            self._job(wanted)()
            if wanted.step == 1 and self.count > 1
            else map(self.__getitem__, wanted)
        )
        return np.stack([scan.integrals[views] for scan in scans], axis=1)

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that was used or estimated. Counts of faults are the reference row's."""
        roll, given = self._clean.roll_rad, self.options.roll_deg is not None
        found = {
            "roll_deg": float(np.rad2deg(roll)),
            "roll_from": "given" if given else "estimated" if roll else "assumed",
            "fringe_px": self._clean.fringe_px,
        }
        if self.geometry.center != self._given.center:
            found["center_from"] = "estimated"
        return super().settings | self.reference.mended | found


def _slices(job: Callable[[], list[Scan]]) -> Floats:
    return np.stack(list(thread_map(Scan.image, job())))


def _roll(heights: Floats, centers: Floats) -> float:
    """Return the roll that the centres of some rows show, or 0 if it is within their scatter."""
    if len(heights) < 4:
        return 0.0
    one, other = np.triu_indices(len(heights), 1)
    slope = np.median((centers[one] - centers[other]) / (heights[one] - heights[other]))
    rest = centers - slope * heights
    scatter = 1.48 * np.median(np.abs(rest - np.median(rest)))
    return -float(np.arctan(slope)) if abs(slope) * np.ptp(heights) > max(0.2, 6 * scatter) else 0.0


def contrast(sinogram: np.ndarray) -> float:
    """Return the range of the means of small blocks, in which noise counts for little."""
    views, columns = (size // 8 for size in sinogram.shape)
    blocks = sinogram[: 8 * views, : 8 * columns].reshape(views, 8, columns, 8)
    low, high = np.quantile(blocks[:: max(1, views // 16)].mean(axis=(1, 3)), [0.005, 0.995])
    return float(high - low)
