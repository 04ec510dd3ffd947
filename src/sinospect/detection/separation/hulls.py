"""Separation in 3D: each defect is a body whose shadow lies in the mask in nearly every view."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from scipy import ndimage
from scipy.special import expit
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from sinospect.arrays import Floats, Ints, Mask
from sinospect.defects.shadows import Shadow
from sinospect.detection.evidence import Evidence
from sinospect.errors import InputError
from sinospect.ranges import check_fields
from sinospect.tomography.cone import ConeBeam

CELL_PX = 2
_OCTANTS = np.array(list(product((-0.5, 0.5), repeat=3)))
_LEAST_DEPTH_PX = 1.5


def cone_of(evidence: Evidence) -> ConeBeam:
    if not isinstance(evidence.geometry, ConeBeam):
        raise InputError("this stage works on cone-beam projections; use data=cone")
    return evidence.geometry


@dataclass(frozen=True)
class HullSeparation:
    """Backprojects the mask into its visual hull, and parts that at its waists.

    A point's depth is the radius of the largest ball about it that the mask holds in all but the
    share `misses` of the views. It has one peak in a convex body, and a peak is a defect of its
    own if the depth falls to `waist` of its height on every way to a higher one. A candidate has
    even odds if the share `least_own` of its rays cross no other: a ghost, where real shadows
    cross, has none.
    """

    reads_projections = True

    misses: float = 0.15
    waist: float = 0.7
    least_own: float = 0.12

    def __post_init__(self) -> None:
        check_fields(self, misses=(0.0, 0.5), waist=(0.01, 1.0), least_own=(0.0, 1.0))

    def __call__(self, evidence: Evidence) -> list[Shadow]:
        geometry, held = cone_of(evidence), evidence.mask.ravel()
        bodies = list(self._bodies(*self._hull(evidence.mask, geometry)))
        casts = [cast(cells, CELL_PX, geometry) for cells in bodies]
        scores = self._scores([rays[lengths > 1] for rays, lengths in casts], held)
        total = np.zeros(held.size, np.float32)
        for (rays, lengths), score in zip(casts, scores, strict=True):
            total[rays] += lengths * (score >= 0.5)
        shadows = []
        for cells, (rays, lengths), score in zip(bodies, casts, scores, strict=True):
            shares = lengths / np.maximum(total[rays], lengths)
            own = held[rays] & ((lengths > 1) | (shares > 0.5))
            rays, lengths, shares = rays[own], lengths[own], shares[own]
            if evidence.paths is not None:
                lengths = shares * evidence.paths.reshape(2, -1)[:, rays].sum(axis=0).clip(0.1)
            if len(rays):
                shadows.append(
                    Shadow.of("inclusion", cells, geometry, rays, lengths, shares, score)
                )
        return sorted(shadows, key=lambda shadow: -shadow.score)

    def _hull(self, mask: Mask, geometry: ConeBeam) -> tuple[Floats, Floats]:
        """Return the cells (n, 3) of positive depth, and their depths, by halving coarse ones."""
        depths = np.stack([_signed_distance(np.pad(each, 1)) for each in mask])
        step = CELL_PX * 2 ** max(1, round(np.log2(geometry.columns / 16 / CELL_PX)))
        across = np.arange(
            -geometry.field_radius // step * step, geometry.field_radius + step, step
        )
        grids = np.meshgrid(across, across, np.arange(0, geometry.rows + step, step))
        cells, rank = np.stack(grids, axis=-1).reshape(-1, 3), int(self.misses * geometry.views)
        while True:
            cells = cells[np.hypot(cells[:, 0], cells[:, 1]) < geometry.field_radius + step]
            pieces = np.array_split(cells, 1 + len(cells) * geometry.views // 2**20)
            depth = np.concatenate([_depth(depths, each, geometry, rank) for each in pieces])
            if step == CELL_PX:
                return cells[depth > 0], depth[depth > 0]
            step //= 2
            cells = (cells[depth > -1.2 * step][:, None] + step * _OCTANTS).reshape(-1, 3)

    def _bodies(self, cells: Floats, depth: Floats) -> Iterator[Floats]:
        """Yield the cells of each peak's basin."""
        if not len(cells):
            return
        origin = cells.min(axis=0)
        index = np.rint((cells - origin) / CELL_PX).astype(int)
        volume = np.zeros(index.max(axis=0) + 1, np.float32)
        volume[*index.T] = depth
        pieces, _ = ndimage.label(volume > 0)
        for number, box in enumerate(ndimage.find_objects(pieces), 1):
            piece = np.pad(volume[box] * (pieces[box] == number), 1)
            levelled = reconstruction(self.waist * piece, piece)
            peaks = local_maxima(levelled) & (levelled >= self.waist * _LEAST_DEPTH_PX)
            markers, count = ndimage.label(peaks, np.ones((3, 3, 3)))
            basins = watershed(-piece, markers, mask=piece > 0)
            corner = np.array([side.start - 1 for side in box])
            for basin in range(1, count + 1):
                yield origin + CELL_PX * (corner + np.argwhere(basins == basin))

    def _scores(self, casts: list[Ints], held: Mask) -> list[float]:
        """Score each candidate by its own rays, once those with fewer have been struck out."""
        crossings = np.zeros(held.size, np.int16)
        for rays in casts:
            crossings[rays] += 1

        def own(k: int) -> float:
            return float((held[casts[k]] & (crossings[casts[k]] == 1)).sum() / (len(casts[k]) + 1))

        shares = np.zeros(len(casts))
        for k in sorted(range(len(casts)), key=own):
            shares[k] = own(k)
            if shares[k] < self.least_own:
                crossings[casts[k]] -= 1
        return expit(30 * (shares - self.least_own)).tolist()


def _signed_distance(mask: Mask) -> Floats:
    inside, outside = (
        cv2.distanceTransform(each.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        for each in (mask, ~mask)
    )
    return inside - outside


def _depth(depths: Floats, points: Floats, geometry: ConeBeam, rank: int) -> Floats:
    columns, rows = (
        np.rint(at + 1).clip(0, size - 1).astype(int)
        for at, size in zip(geometry.project(points), depths.shape[:0:-1], strict=True)
    )
    return np.partition(depths[np.arange(geometry.views), rows, columns], rank, axis=1)[:, rank]


def magnification(point: Floats, geometry: ConeBeam) -> Floats:
    """Return how much larger than life each view shows what lies at a point."""
    return np.hypot(*np.diff(geometry.project([point, point + np.eye(3)[2]]), axis=1)[:, 0])


def cast(cells: Floats, side: float, geometry: ConeBeam) -> tuple[Ints, Floats]:
    """Return the rays that pass through or beside cubes of `side` px, and their paths in them."""
    places = np.rint(geometry.project(cells)[::-1]).astype(int)
    corners = places.min(axis=1) - 4
    places -= corners[:, None]
    size = (geometry.views, *(places.max(axis=(1, 2)) + 5))
    flat = np.ravel_multi_index((np.arange(geometry.views), *places), size)
    counts = np.bincount(flat.ravel(), minlength=np.prod(size)).reshape(size).astype(np.float32)
    lengths = ndimage.gaussian_filter(counts, (0, 0.6 * side, 0.6 * side))
    lengths *= side**3 * magnification(cells.mean(axis=0), geometry)[:, None, None] ** 2
    view, *within = np.nonzero(lengths > 0.01)
    row, column = corners[:, view] + within
    seen = (row >= 0) & (row < geometry.rows) & (column >= 0) & (column < geometry.columns)
    rays = (view * geometry.rows + row) * geometry.columns + column
    return rays[seen], lengths[view, *within][seen]
