"""Where defects fall on the detector."""

from collections.abc import Iterator

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.defects.region import Region
from sinospect.defects.voxels import Voxels, lengths
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import Geometry, Grid
from sinospect.volumes.runs import FIRST, LAST, Z

_CORNERS = np.array([(-0.5, -0.5), (-0.5, 0.5), (0.5, -0.5), (0.5, 0.5)])
_LONGEST_PIECE = 8


def footprint(region: Region, grid: Grid) -> Floats:
    """Return a region's outline, or else the convex hull (n, 2) of its shadow along z."""
    if region.outline is not None:
        return region.outline
    centres = cv2.convexHull(cv2.findNonZero(np.asarray(region.mask.any(axis=0), np.uint8)))
    corners = (centres.reshape(-1, 1, 2) + _CORNERS).reshape(-1, 2).astype(np.float32)
    return grid.to_points(cv2.convexHull(corners).reshape(-1, 2) + region.corner[:0:-1])


def trace_edges(outline: Floats, z: float, geometry: Geometry) -> tuple[Floats, Floats]:
    """Return the first and the last column that an outline at height `z` covers in each view."""
    columns = geometry.project(np.c_[outline, np.full(len(outline), z)])[0]
    return columns.min(axis=0), columns.max(axis=0)


def projection_masks(voxels: Voxels, geometry: Geometry, rows: int) -> Iterator[Mask]:
    """Yield, view by view, the pixels (rows, columns) whose rays cross a defect's voxel."""
    runs = np.concatenate([np.empty((0, 5), np.int32), *voxels.defects])
    heights = [0.0]
    if isinstance(geometry, ConeBeam):  # a long run's shadow slants, and a short one's hardly
        runs, heights = _cut_up(runs), [-0.5, 0.5]
    z, y, first, last = (runs[:, Z:] * (1, -1, 1, 1) + np.array(voxels.corner)[[0, 1, 2, 2]]).T
    ends = (first - 0.5, last + 0.5)
    corners = np.array([(x, y + up, z + on) for x in ends for up in (-0.5, 0.5) for on in heights])
    corners, width = corners.swapaxes(1, 2), geometry.columns + 1
    for view in range(geometry.views):
        places = geometry.select(slice(view, view + 1)).project(corners)
        (left, right), (top, bottom) = (
            np.clip([np.ceil(each.min(axis=0)), np.floor(each.max(axis=0)) + 1], 0, size)
            .astype(int)
            .reshape(2, -1)
            for each, size in zip(places, (geometry.columns, rows), strict=True)
        )
        rises = np.r_[top * width + left, bottom * width + right]
        falls = np.r_[top * width + right, bottom * width + left]
        steps = np.subtract(*(np.bincount(at, None, (rows + 1) * width) for at in (rises, falls)))
        yield steps.reshape(-1, width).cumsum(axis=0).cumsum(axis=1)[:-1, :-1] > 0


def _cut_up(runs: Ints) -> Ints:
    counts = -(-lengths(runs) // _LONGEST_PIECE)
    pieces = runs.repeat(counts, axis=0)
    pieces[:, FIRST] += _LONGEST_PIECE * (
        np.arange(len(pieces)) - (counts.cumsum() - counts).repeat(counts)
    )
    pieces[:, LAST] = np.minimum(pieces[:, LAST], pieces[:, FIRST] + _LONGEST_PIECE - 1)
    return pieces
