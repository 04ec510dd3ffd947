"""Analysis in 3D, from the moments of each defect's path lengths, whatever its shape."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from sinospect.arrays import Floats
from sinospect.defects import Defect
from sinospect.defects.shadows import ConeDetections, Shadow, measure_in_space
from sinospect.detection.evidence import Evidence
from sinospect.detection.separation.hulls import cone_of, magnification
from sinospect.tomography.cone import ConeBeam

_CURVATURE_SPAN_PX = 3


@dataclass(frozen=True)
class MomentAnalysis:
    """In each view, path lengths sum to the volume, and their centroid is where the centre falls.

    Views in which the defect shares its rays with another count for little. The contrast, whose
    sign is the kind, is fitted to the curvature of the projections.
    """

    reads_projections = True

    def __call__(self, shadows: list[Shadow], evidence: Evidence) -> ConeDetections:
        geometry = cone_of(evidence)
        pairs = [_measure(shadow, evidence.scan, geometry) for shadow in shadows]
        return ConeDetections.from_pairs(pairs, geometry)  # type: ignore[arg-type]


def _measure(shadow: Shadow, projections: Floats, geometry: ConeBeam) -> tuple[Defect, Shadow]:
    view, row, column = np.unravel_index(shadow.rays, shadow.shape)
    mass, *sums = (
        np.bincount(view, shadow.lengths * each, geometry.views)
        for each in (1, column, row, shadow.shares)
    )
    *centroids, alone = sums / np.maximum(mass, 1e-9)
    weights = np.exp(10 * (alone - alone.max()))
    centre = least_squares(
        lambda point: (weights * np.subtract(geometry.project(point), centroids)).ravel(),
        shadow.points.mean(axis=0),
        loss="soft_l1",
        f_scale=0.2,
    ).x
    volumes = mass / magnification(centre, geometry) ** 2
    volume = np.quantile(volumes, 0.5, weights=weights**2, method="inverted_cdf")
    contrast = _contrast(shadow, projections)
    shadow = replace(shadow, kind="inclusion" if contrast > 0 else "void")
    defect = measure_in_space(shadow.kind, shadow.points, centre, volume, contrast)
    return replace(defect, score=shadow.score), shadow


def _contrast(shadow: Shadow, projections: Floats) -> float:
    paths = np.zeros(projections.size, np.float32)
    paths[shadow.rays] = shadow.lengths
    steps = _CURVATURE_SPAN_PX * np.outer([-1, 1], [1, shadow.shape[2]]).reshape(4, 1)
    measured, modelled = (
        each.take(shadow.rays) - each.take(shadow.rays + steps, mode="clip").mean(axis=0)
        for each in (projections, paths)
    )
    weighted = modelled * shadow.shares**4
    return float(weighted @ measured / max(weighted @ modelled, 1e-12))
