"""From a backprojected map to the outlines of candidates."""

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import area, cover, disc, outlines_above_zero


def peaks(share: Floats, grid: Grid, floor: float) -> list[tuple[Floats, float]]:
    """Return the outline and the height of each peak above `floor`."""
    if share.max() < floor:
        return []
    nearby = np.minimum(cv2.dilate(share, disc(3)), 1)
    found = []
    for outline in outlines_above_zero(share - np.maximum(nearby / 2, 0.7 * floor), grid, speck=0):
        window = grid.window(outline)
        if share[window].max(initial=0) >= floor and area(outline) > 0.5 * grid.step**2:
            height = share[window][cover(grid.crop(*window), outline)].max(initial=0)
            found.append((outline, min(1.0, float(height))))
    return found
