"""Separation by backprojecting the predicted path lengths onto a coarse grid."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.defects import KINDS, Trace
from sinospect.detection.evidence import Evidence
from sinospect.detection.separation.peaks import peaks
from sinospect.errors import InputError
from sinospect.ranges import check_fields
from sinospect.tomography.backprojection import fbp
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.rebinning import fold

CELL_PX = 3.2
BLUR_PX = CELL_PX / 2


def coarse_grid(geometry: ParallelBeam) -> tuple[Grid, Mask]:
    """Return the grid of the backprojection, and the cells that the detector reaches."""
    cells = int(2 * geometry.reach / CELL_PX) + 1
    grid = Grid.centred(cells, cells, CELL_PX)
    return grid, grid.x**2 + grid.y**2 < geometry.reach**2


@dataclass(frozen=True)
class PathBackprojection:
    """Path lengths add where traces cross, so their filtered backprojection is each cell's share
    of defect: 1 inside one and 0 elsewhere, with no host, however crowded the sinogram is.

    Each peak above `floor` is a candidate, outlined at half its height. A `refinement`
    network may correct the shares first.
    """

    refinement: Callable[[Floats, Evidence, Grid, Mask], Floats] | None = None
    floor: float = 0.12

    def __post_init__(self) -> None:
        check_fields(self, floor=(0.01, 1.0))

    def __call__(self, evidence: Evidence) -> list[Trace]:
        if evidence.paths is None:
            raise InputError("this model predicts no path lengths; use separation=mask_vote")
        grid, in_view = coarse_grid(evidence.geometry)
        paths, geometry = fold(evidence.paths, evidence.geometry, max(128, grid.rows // 2))
        shares = np.stack([fbp(lengths, geometry, grid, BLUR_PX) for lengths in paths])
        if self.refinement:
            shares = self.refinement(shares, evidence, grid, in_view)
        traces = [
            Trace.from_outline(kind, outline, evidence.geometry, height)
            for kind, share in zip(KINDS, shares, strict=True)
            for outline, height in peaks(share, grid, self.floor)
        ]
        return sorted(traces, key=lambda trace: -trace.score)
