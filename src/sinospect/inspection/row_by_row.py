"""Running a detector of single sinograms on each row of a scan, and stacking what it finds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from sinospect.arrays import Floats
from sinospect.defects import Detector
from sinospect.defects.region import Findings, Region
from sinospect.defects.stacking import part_of, regions_of, stack
from sinospect.parallel.spreading import spread
from sinospect.scans.prepared import Prepared
from sinospect.scans.rows import Rows
from sinospect.tomography.geometry import Geometry, Grid, ParallelBeam
from sinospect.tomography.projection import project
from sinospect.volumes.spool import SliceSpool
from sinospect.volumes.volume import Volume

MOST_THREADS = 4
"""More only slow each other down, in waiting for Python's lock. A cluster uses processes."""
_LEAST_SECTION_SCORE = 0.2
"""A doubtful section still counts towards a defect that other rows are sure of."""
_SLICES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Row:
    """One row's rays as they were measured, the same as parallel rays, and its slice on `grid`."""

    measured: tuple[Floats, Geometry]
    parallel: tuple[Floats, ParallelBeam]
    image: Floats
    grid: Grid


RowDetector = Callable[[Row], Findings]


@dataclass(frozen=True)
class OnParallelRays:
    """Makes a RowDetector of any Detector. It vouches for the size that it is given, if any."""

    detector: Detector
    detectable_diameter_px: float | None = None

    def __call__(self, row: Row) -> Findings:
        regions = regions_of(self.detector(*row.parallel), row.grid)
        return Findings(
            regions=tuple(regions),
            part=Volume.of(part_of(row.image, [each for each in regions if each.score >= 0.5])),
            slices=Volume.of(row.image),
            detectable_diameter_px=self.detectable_diameter_px,
        )


def inspect_rows(
    scan: Prepared, detector: RowDetector, min_score: float, progress: bool = False
) -> Findings:
    """Return the findings of all rows as one. The worst row sets the detectable size."""
    parts, greys, sections = SliceSpool(), SliceSpool(), list[Region]()
    doubts, limits = dict[str, None](), list[float]()
    rows = list(_rows(scan)) if len(scan.used) == 1 else _rows(scan)
    results = spread(_InArrays(detector), rows, MOST_THREADS)
    shown = tqdm(results, total=len(scan.used), unit="row", delay=1, disable=not progress)
    for z, (found, part, grey) in enumerate(shown):
        sections += [replace(each, corner=(z, *each.corner[1:])) for each in found["regions"]]
        parts.extend([part])
        greys.extend([grey])
        if part.any():
            doubts |= dict.fromkeys(found["doubts"])
            limits += filter(None, [found["detectable_diameter_px"]])
    if scan.count > 1:
        least = min(min_score, _LEAST_SECTION_SCORE)
        sections = stack([each for each in sections if each.score >= least])
    return Findings(
        regions=tuple(each for each in sections if each.score >= min_score),
        part=parts.volume,
        slices=greys.volume,
        doubts=tuple(doubts),
        detectable_diameter_px=max(limits, default=None),
    )


@dataclass(frozen=True)
class _InArrays:
    """Gives a row's findings in a form that pickles, which a Volume does not."""

    detector: RowDetector

    def __call__(self, row: Row) -> tuple[dict, np.ndarray, Floats]:
        if not row.image.any():  # an unread row
            return {"regions": ()}, row.image > 0, row.image
        found = self.detector(row)
        kept = {
            name: getattr(found, name) for name in ("regions", "doubts", "detectable_diameter_px")
        }
        return kept, found.part[0], row.image if found.slices is None else found.slices[0]


def _rows(scan: Prepared) -> Iterator[Row]:
    """A cone's rows are no sinograms, so its slices are projected again with parallel rays."""
    if isinstance(scan, Rows):
        for number in scan.used:
            row = scan[number]
            rays = (row.integrals, row.geometry), (row.parallel, row.parallel_geometry)
            yield Row(*rays, row.image(), scan.grid)
        return
    geometry = ParallelBeam.evenly(scan.geometry.views, scan.grid.columns)
    for start in range(0, len(scan.used), _SLICES_AT_ONCE):
        slices = scan.slab(scan.used[start : start + _SLICES_AT_ONCE])()
        for image, sinogram in zip(slices, project(slices, geometry, scan.grid), strict=True):
            yield Row((sinogram, geometry), (sinogram, geometry), image, scan.grid)
