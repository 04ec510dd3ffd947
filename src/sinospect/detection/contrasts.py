"""The contrast of outlined candidates, fitted to the measured rays."""

import numpy as np

from sinospect.arrays import Floats
from sinospect.defects.shapes import Polygon
from sinospect.detection.evidence import Evidence
from sinospect.tomography.rebinning import blur_along, fold


def fit_contrasts(outlines: list[Floats], evidence: Evidence) -> tuple[Floats, Floats]:
    """Return each outline's contrast, and its size in the scan against what the fit leaves."""
    if not outlines:
        return np.empty(0), np.empty(0)
    scan, few = fold(evidence.scan, evidence.scan_geometry, 48)
    shadows = np.zeros((len(outlines), *few.shape), dtype=np.float32)
    for shadow, outline in zip(shadows, outlines, strict=True):
        Polygon(outline).add_chords(shadow, few)
    return _fit(_edges(shadows).reshape(len(outlines), -1), _edges(scan).ravel())


def _edges(sinograms: Floats) -> Floats:
    return (blur_along(sinograms, 2) - blur_along(sinograms, 5))[..., ::2]


def _fit(shadows: Floats, scan: Floats) -> tuple[Floats, Floats]:
    weights = np.ones_like(scan)
    near = np.abs(shadows).max(axis=0) > 0.02
    for _ in range(4):
        weighted = shadows * weights
        normal = (weighted @ shadows.T).astype(np.float64)
        normal[np.diag_indices_from(normal)] *= 1.001
        contrasts = np.linalg.lstsq(normal, weighted @ scan)[0]
        residual = scan - contrasts.astype(np.float32) @ shadows
        typical = 3 * np.median(np.abs(residual[near])) + 1e-30 if near.any() else 1.0
        weights = 1 / (1 + (residual / typical) ** 2)
    reach = shadows**2 * weights
    left = np.sqrt(reach @ residual**2 / (reach.sum(axis=1) + 1e-30))
    size = np.sqrt((reach * shadows**2).sum(axis=1) / (reach.sum(axis=1) + 1e-30))
    return contrasts, np.abs(contrasts) * size / (left + 1e-30)
