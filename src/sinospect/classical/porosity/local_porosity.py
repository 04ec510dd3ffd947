"""How porosity varies within a sample, from the share of pore in each cell."""

import cv2
import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats, Mask

REPRESENTATIVE_SPREAD = 0.01
"""Cubes are representative once the deviation of their porosities stays below this."""


def pore_share(
    levels: tuple[float, float] | None, threshold: float, page: np.ndarray, missing: float = 1.0
) -> Floats:
    """Return each voxel's share of pore. Noise is left in, as clipping it would bias the mean."""
    if levels is None:
        return page <= threshold
    pore, material = levels
    contrast = float(material - pore)
    grey = page.astype(np.float32).clip(
        float(material) - 3 * contrast, float(material) + 2 * contrast
    )
    return np.nan_to_num((np.float32(material) - grey) / contrast, copy=False, nan=missing)


def _window_means(values: Floats, side: int) -> Floats:
    return ndimage.uniform_filter(values.astype(np.float32), np.minimum(values.shape, side))


def local_map(shares: Floats, inside: Mask, side: int) -> Floats:
    """Return the porosity in the cube of `side` cells round each cell, and NaN outside."""
    weights = np.where(inside, _window_means(inside, side), np.nan)
    return np.clip(_window_means(shares * inside, side) / weights, 0, 1)


def size_curve(shares: Floats, inside: Mask, cell_px: int) -> list[dict[str, float]]:
    """Return the mean and the deviation of the porosity of cubes that lie wholly inside.

    The sides stop at half the sample's width: larger cubes overlap too much to differ.
    They also stop at its thickness, since no larger cube fits.
    """
    shadows = (inside.any(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
    extents = [int(np.ptp(np.flatnonzero(shadow))) + 1 for shadow in shadows]
    largest = max(1, min(sorted(extents)[1] // 2, *(each for each in extents if each > 1), 2**30))
    totals = [_summed(each) for each in (shares, inside)]
    rows = []
    for side in np.unique(np.geomspace(min(2, largest), largest, 12).round().astype(int)):
        sides = np.minimum(extents, side)
        pores, counts = (_box_sums(each, sides) for each in totals)
        whole = counts > sides.prod() - 0.5
        if whole.sum() > 1:
            found = pores[whole] / sides.prod()
            row = {"mean": float(found.mean()), "deviation": float(found.std())}
            rows.append({"side_px": int(side) * cell_px, **row})
    return rows


def _summed(values: Floats) -> Floats:
    """Return the sum over the box from the origin to each corner of a cell."""
    summed = np.zeros(np.add(values.shape, 1))
    for z, plane in enumerate(values.astype(np.float32)):
        np.add(summed[z], cv2.integral(plane, sdepth=cv2.CV_64F), out=summed[z + 1])
    return summed


def _box_sums(summed: Floats, sides: Floats) -> Floats:
    """Return the sums in boxes that lie a quarter of their side apart."""
    for axis in (1, 2, 0):  # an image has nothing to skip along z
        side, lines = sides[axis], summed.swapaxes(0, axis)
        step = max(1, side // 4)
        summed = (lines[side::step] - lines[:-side:step]).swapaxes(0, axis)
    return summed


def representative_side(curve: list[dict[str, float]], porosity: float) -> float | None:
    """Return the least side from which cubes agree with each other and with the whole sample."""
    side = None
    for row in reversed(curve):
        if max(row["deviation"], abs(row["mean"] - porosity)) > REPRESENTATIVE_SPREAD:
            break
        side = row["side_px"]
    return side
