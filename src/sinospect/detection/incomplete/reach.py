"""What an incomplete scan could not have shown."""

import numpy as np

from sinospect.arrays import Mask
from sinospect.detection.incomplete.directions import coverage, missing_wedges_rad
from sinospect.detection.incomplete.inversion import Estimate
from sinospect.detection.incomplete.level_sets import departures
from sinospect.tomography.outlines import grown

_FEWEST_DIRECTIONS = 16
_WIDEST_WEDGE_DEG = 45
_USUAL_EXCESS = 0.7
_MOST_MISFIT = 0.015
_NEEDED_SIGNIFICANCE = 20.0
_CELLS_PER_TEXTURE = 150.0
_LEAST_CELLS = 2.0


def detectable_diameter_px(estimate: Estimate, material: Mask) -> float | None:
    """Return the size of the smallest empty void that would be found nine times in ten.

    It must stand out, in the lightest `material`, from the rays' scatter and from the texture.
    docs/few-views.md gives the share of simulated voids of this size that are found.
    """
    inner = ~grown(~material, 2)
    if not inner.any():
        return None
    step, image = estimate.rays.grid.step, estimate.image
    lightest = max(float(np.quantile(image[inner], 0.05)), 0.05)
    scatter = estimate.ray_noise * max(1, estimate.excess / _USUAL_EXCESS) / lightest
    # In each view, the squares of the chords of a disc sum to 16 r³ / 3.
    by_noise = np.cbrt(3 / 16 * (_NEEDED_SIGNIFICANCE * scatter) ** 2 / estimate.geometry.views)
    texture = np.quantile(np.abs(departures(image, material)[inner]), 0.8) / lightest
    by_texture = step * np.sqrt(_CELLS_PER_TEXTURE * texture / np.pi)
    # On a short arc a small void is smeared along the rays, and looks like an artefact.
    smear = np.sqrt(np.pi / coverage(estimate.geometry)[1])
    return float(smear * max(2 * by_noise, 2 * by_texture, _LEAST_CELLS * step))


def doubts(estimate: Estimate) -> tuple[str, ...]:
    """Return a plain sentence for each reason why a defect may have been missed."""
    directions, _ = coverage(estimate.geometry)
    wedge = np.rad2deg(missing_wedges_rad(estimate.geometry).max())
    found = []
    if directions < _FEWEST_DIRECTIONS:
        found.append(
            f"The scan has only {directions} directions, so defects may be missed or invented; "
            f"take {_FEWEST_DIRECTIONS} or more, or give a reference scan."
        )
    if wedge > _WIDEST_WEDGE_DEG:
        found.append(
            f"The scan lacks a wedge of {wedge:.0f}°. A crack or a thin wall that no ray runs "
            "along may be missed, and holes on both sides of such a wall may be joined."
        )
    if estimate.misfit > _MOST_MISFIT:
        found.append(
            "No part of a few materials explains the measured rays; check the centre, the angles "
            "and the distances."
        )
    if estimate.silhouette.overhang > 0.1:
        found.append("The part leaves the detector in some views, so not all of it was seen.")
    return tuple(found)
