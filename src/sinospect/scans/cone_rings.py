"""Taking out of a cone beam's slices the faint rings that scattered gains leave.

In a slice, a ring is easier to tell from the part than its stripe is in the projections: a defect
covers little of a circle about the axis, and the material about it is level.
"""

import cv2
import numpy as np
from scipy import ndimage
from scipy.linalg import solveh_banded

from sinospect.arrays import Floats, Mask
from sinospect.parallel.threads import run_in_blocks
from sinospect.scans.cone_survey import scatter
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import Grid

_SPOKES = 128
_STIFFNESS = 2000
"""Rings up to some 30 px wide are taken out."""
_LIMIT = 5
"""What is round and this many times as strong as the usual ring belongs to the part."""


def remove_rings(slices: Floats, geometry: ConeBeam, grid: Grid) -> None:
    """Change slices (z, y, x) in place. Each is treated on its own."""
    radii = np.arange(int(min(geometry.field_radius, grid.columns / 2)), dtype=np.float32)
    turns = np.linspace(0, 2 * np.pi, _SPOKES, endpoint=False)[:, None]
    spokes = grid.to_pixels(np.stack([radii * np.cos(turns), radii * np.sin(turns)], axis=-1))
    spokes = spokes.astype(np.float32)
    away = np.hypot(grid.x, grid.y).astype(np.float32)
    inside, zeros = away <= geometry.field_radius, np.zeros_like(away)
    shapes = [(np.ones(spokes.shape[:2], np.float32), inside)]
    if not geometry.full_turn:
        everywhere = _lean(geometry, np.arctan2(grid.y, grid.x), away * inside) * inside
        shapes.append((_lean(geometry, turns, radii), everywhere))

    def clean(block: slice) -> None:
        for image in slices[block]:
            rises = np.diff(cv2.remap(image, spokes, None, cv2.INTER_LINEAR), axis=1)
            rises = _round_part(rises)
            for on_spokes, on_slice in shapes:
                weights = on_spokes[:, 1:]
                rise = (rises * weights).sum(axis=0) / ((weights**2).sum(axis=0) + 1e-3)
                ring = _faint(np.cumsum([0, *rise], dtype=np.float32), radii)
                image -= on_slice * cv2.remap(ring[None], away, zeros, cv2.INTER_LINEAR)

    run_in_blocks(clean, len(slices), 8, work=slices.size * 10)


def _lean(geometry: ConeBeam, turns: Floats, radii: Floats) -> Floats:
    """In a short scan, a column draws part of a ring, and the opposite column draws the rest."""
    slant = np.arcsin(radii / geometry.source_px)
    shares = geometry.share(turns + slant, geometry.source_px * np.tan(slant))
    return (shares - 0.5).astype(np.float32)


def _round_part(rises: Floats) -> Floats:
    """Replace the steps outwards (spokes, radii) that cross an edge which is not round."""
    typical = np.median(rises, axis=0)
    apart = np.abs(rises - typical)
    edges = (apart > 5 * np.median(apart[::4], axis=0) + 1e-30).view(np.uint8)
    return np.where(cv2.dilate(edges, np.ones((1, 3), np.uint8)), typical, rises)


def _faint(profile: Floats, radii: Floats) -> Floats:
    """Return the ripples of a profile about a smooth curve, which follows it wherever it has an
    edge or a bump that is much stronger than its usual ring."""
    fading, both = np.sqrt(radii + 0.15), np.r_[profile[:0:-1], profile]
    trust = np.minimum(
        np.r_[fading[:0:-1], fading] ** 2 / 8, 1
    )  # a ring is strongest near the axis

    def strong(values: Floats) -> Mask:
        size = np.abs(values[len(profile) - 1 :]) * fading
        return size > _LIMIT * scatter(size)

    slopes = np.gradient(both)
    part = strong(slopes - ndimage.uniform_filter1d(ndimage.median_filter(slopes, 15), 15))
    for _ in range(2):
        free = ndimage.maximum_filter1d(np.r_[part[:0:-1], part].view(np.uint8), 5)
        ripples = both - _smoothed(both, trust, _STIFFNESS * (1.0 - free[1:-1]))
        part |= strong(ripples)
    return ripples[len(profile) - 1 :].astype(np.float32)


def _smoothed(values: Floats, weights: Floats, stiffness: Floats) -> Floats:
    """Whittaker's smoother, with a weight for each value and for each second difference."""
    bands = [np.convolve(stiffness, taps) for taps in ((0, 0, 1), (0, -2, -2), (1, 4, 1))]
    bands[2] += weights
    return solveh_banded(np.array(bands), weights * values, check_finite=False)
