"""A complete scan's difference from the reference, as slices that the ordinary search can read."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from scipy.spatial import KDTree

from sinospect.arrays import Floats
from sinospect.defects.region import Region
from sinospect.inspection.reference.frames import blurred, widened
from sinospect.inspection.reference.material import FAINTEST, Material
from sinospect.inspection.reference.part_scan import PartScan, cropped, reconstructed
from sinospect.inspection.reference.pose import Pose
from sinospect.inspection.reference.residual import Residual
from sinospect.scans.prepared import Prepared
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import Geometry

_CROSS, _SQUARE = (cv2.getStructuringElement(s, (3, 3)) for s in (cv2.MORPH_CROSS, cv2.MORPH_RECT))
_CLEAR = 0.3
"""A difference of this share of the material's attenuation is no noise."""


class Excess(Prepared):
    """Its slices show a plain rod that fills the field, with what the part has beyond tolerance.

    A missing bore, a lost strut and a notch then all lie within one material, as a pore does.
    """

    def __init__(
        self, part: PartScan, residual: Residual, material: Material, pose: Pose, tolerance: float
    ) -> None:
        super().__init__(part.projections)
        self.geometry, self.grid, self.values = part.geometry, part.grid, part.values
        self._rays = residual.values - residual.drift(
            residual.values, 1 / residual.variance, explained=False
        )
        self._material, self._pose, self._tolerance = material, pose, tolerance
        self._points = pose.to_scan(material.points)

    def counts(self, region: Region) -> bool:
        """Say whether a region differs by more than two good parts may."""
        z, row, column = np.argwhere(region.mask).T + np.array(region.corner)[:, None]
        points = np.column_stack([self.grid.to_points(np.column_stack([column, row])), z])
        level = max(self._material.level, float(self._material.at(points, self._pose).mean()))
        # The corners of moved surfaces leave crumbs, which a little more movement would explain.
        reach = self._tolerance + 1
        boxed = (self._points > points.min(axis=0) - reach) & (
            self._points < points.max(axis=0) + reach
        )
        near = np.flatnonzero(boxed.all(axis=1))
        near = near[KDTree(points).query(self._points[near])[0] < reach]
        explained = self._tolerance / 2 * self._material.weights[near].sum()
        contrast = abs(region.contrast)
        return contrast > FAINTEST * level and contrast * region.size > explained

    def integrals(self, views: slice = slice(None), rows: slice = slice(None)) -> Floats:
        return self._rays[views, rows]

    def slab(self, rows: range) -> Callable[[], Floats]:
        geometry = cropped(self.geometry, self.used, self._pose.center_px)
        rows = range(rows.start - self.used.start, rows.stop - self.used.start)
        return partial(
            _slices, self._rays, geometry, self._material, self._pose, self._tolerance, rows
        )


def _slices(
    rays: Floats, geometry: Geometry, material: Material, pose: Pose, tolerance: float, rows: range
) -> Floats:
    grid, spare = material.grid, int(np.ceil(tolerance)) * (len(material.slices) > 1)
    pages = np.stack([material.page(pose, z) for z in range(rows[0] - spare, rows[-1] + spare + 1)])
    # It is the same in both directions, as noise that is cut on one side would leave a bias.
    change = np.maximum(pages - _eroded(pages, tolerance), -_eroded(-pages, tolerance) - pages)
    change = change[spare : len(pages) - spare]
    # The reference's noise gives some change everywhere, which must not hide a faint defect.
    allowed = 1.25 * np.maximum(change - 1.5 * material.noise * tolerance, 0)
    difference = reconstructed(rays, geometry, grid, rows)
    beyond = difference - difference.clip(-allowed, allowed)
    # What is clearly beyond the tolerance is kept whole, up to the surface that it replaces.
    sure = (np.abs(blurred(beyond, 1.0)) > _CLEAR * material.level).view(np.uint8)
    whole = widened(sure, int(np.ceil(tolerance)) + 2).view(bool)
    reach = geometry.field_radius if isinstance(geometry, ConeBeam) else geometry.reach
    rod = (reach - 3 - np.hypot(grid.x, grid.y)).clip(0, 1).astype(np.float32)
    return rod * (material.level + np.where(whole, difference, beyond))


def _eroded(pages: Floats, radius: float) -> Floats:
    """Return the least value within a radius, which may be a fraction of a px."""
    steps = int(np.ceil(radius))
    for _ in range(steps):
        least = np.stack([0.6 * cv2.erode(p, _CROSS) + 0.4 * cv2.erode(p, _SQUARE) for p in pages])
        least[1:] = np.minimum(least[1:], (least[:-1] + 2 * pages[:-1]) / 3)
        least[:-1] = np.minimum(least[:-1], (least[1:] + 2 * pages[1:]) / 3)
        pages = pages + (least - pages) * (radius / steps)
    return pages
