"""Giving dots their places on a square grid. Points are complex: column + i row."""

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.errors import InputError

FEWEST_DOTS = 16
NO_GRID = (
    "no grid of dots was found; use a square grid of at least 4 × 4 dots that are "
    "3 px wide or more, or give their centres as CSV"
)
_STEPS = np.array([1, -1, 1j, -1j, 1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
_TOLERANCE = 0.22  # of the local pitch


def as_xy(points: Floats) -> Floats:
    return np.array(points[..., None], complex, order="C").view(float)


def hull(points: Floats) -> Floats:
    """Return the corners of the convex hull, in the order of rising angle."""
    corners: Ints = cv2.convexHull(as_xy(points).astype(np.float32), returnPoints=False)
    return points[corners.ravel()]


class _Tree:
    """OpenCV's exact k-d tree, which is twice as fast as SciPy's and quicker to import."""

    def __init__(self, points: Floats) -> None:
        self._xy = as_xy(points).astype(np.float32)
        self._index = cv2.flann.Index(self._xy, {"algorithm": 4})

    def nearest(self, points: Floats, count: int) -> Ints:
        return self._index.knnSearch(as_xy(points).astype(np.float32), count)[0]


def neighbours(points: Floats, count: int) -> Ints:
    """Return the indices of each point's `count` nearest others, nearest first."""
    return _Tree(points).nearest(points, count + 1)[:, 1:]


def crosses(points: Floats) -> tuple[Mask, Floats]:
    """Return which points have four nearest neighbours in a cross, and the two arms of each."""
    arms = points[neighbours(points, 4)] - points[:, None]
    arms = np.take_along_axis(arms, np.argsort(np.angle(arms)), axis=1)
    basis, bend = (arms[:, :2] - arms[:, 2:]) / 2, np.abs(arms[:, :2] + arms[:, 2:]).sum(axis=1)
    size = np.abs(basis).mean(axis=1)
    return (bend < 0.2 * size) & (np.abs(basis[:, 1] - 1j * basis[:, 0]) < 0.4 * size), basis


def index_grid(points: Floats) -> tuple[Ints, Floats]:
    """Return which points lie on the grid, and the cell of each as column + i row."""
    if len(points) < FEWEST_DOTS:
        raise InputError(NO_GRID)
    regular, basis = crosses(points)
    seeds = np.flatnonzero(regular)
    best = np.zeros(0, int), np.zeros(0, complex)
    for _ in range(8):
        if len(seeds) == 0 or len(best[0]) > len(points) / 2:
            break
        seed = seeds[np.argmin(np.abs(points[seeds] - points[seeds].mean()))]
        # Quarter turns bring the first arm nearest to x, so that rows run across the image.
        a, b = basis[seed]
        upright = max([(a, b), (b, -a), (-a, -b), (-b, a)], key=lambda arms: arms[0].real)
        members, cells = _grow(points, seed, np.array(upright))
        if len(members) > len(best[0]) and _is_grid(points[members], cells):
            best = members, cells
        seeds = np.setdiff1d(seeds, members)
    if len(best[0]) == 0:
        raise InputError(NO_GRID)
    return best


def pairs(cells: Floats, step: complex) -> tuple[Ints, Ints]:
    """Return the indices of the cells that have another `step` away, and of those others."""
    _, first, second = np.intersect1d(cells + step, cells, assume_unique=True, return_indices=True)
    return first, second


def lone(cells: Floats) -> Mask:
    """Return which cells have no other beside them, even at a corner."""
    alone = np.ones(len(cells), bool)
    for step in (1, 1j, 1 + 1j, 1 - 1j):
        alone[np.concatenate(pairs(cells, step))] = False
    return alone


def _grow(points: Floats, seed: int, arms: Floats) -> tuple[Ints, Floats]:
    """Spread from the seed. Each dot hands on its arms, bent toward the step just taken."""
    tree, cells = _Tree(points), np.full(len(points), np.nan, complex)
    basis = np.zeros((len(points), 2), complex)
    cells[seed], basis[seed] = 0, arms
    front, stride, taken = np.array([seed]), 1, {0j}
    while stride <= 3:
        parent, step = np.repeat(front, len(_STEPS)), np.tile(stride * _STEPS, len(front))
        guess = points[parent] + (basis[parent] * as_xy(step)).sum(axis=1)
        nearest = tree.nearest(guess, 1)[:, 0]
        miss = np.abs(points[nearest] - guess) / np.abs(basis[parent]).min(axis=1)
        fits = np.flatnonzero((miss < _TOLERANCE) & np.isnan(cells[nearest]))
        fits = fits[np.argsort(miss[fits])]
        added = []
        for k in fits[np.sort(np.unique(nearest[fits], return_index=True)[1])]:
            cell, dot = cells[parent[k]] + step[k], nearest[k]
            if cell not in taken:
                taken.add(cell)
                cells[dot] = cell
                added.append(k)
        bend = 0.6 * (points[nearest[added]] - guess[added]) / np.abs(step[added]) ** 2
        basis[nearest[added]] = basis[parent[added]] + bend[:, None] * as_xy(step[added])
        # Only once it is stuck does it jump over missing dots.
        front = nearest[added] if added else np.flatnonzero(~np.isnan(cells))
        stride = 1 if added else stride + 1
    return front, cells[front]


def _is_grid(points: Floats, cells: Floats) -> bool:
    """Chance can line up a few specks, but not with steps that stay alike from row to row."""
    first, second = pairs(cells, 1)
    steps = points[second] - points[first]
    upper, lower = pairs(cells[first], 1j)
    if len(points) < FEWEST_DOTS or len(upper) < max(5, len(points) / 5):
        return False
    return bool(np.median(np.abs(steps[upper] / steps[lower] - 1)) < 0.07)
