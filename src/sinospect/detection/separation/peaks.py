"""From a map of votes to the outlines of candidates."""

from itertools import combinations, starmap

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import area, cover, disc, outlines_above_zero, solidity

_LEAST_DISC_PX = 4.5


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


def part_discs(outline: Floats) -> list[Floats]:
    """Return the discs of an outline that is a cluster of touching discs, or else the outline."""
    size = area(outline)
    if solidity(outline) > 0.92 or size < 2 * np.pi * _LEAST_DISC_PX**2:
        return [outline]
    grid = Grid.around(outline, 2)
    depth = cv2.distanceTransform(cover(grid, outline).view(np.uint8), cv2.DIST_L2, 5) - 0.8
    free = depth.copy()
    discs: list[tuple[Floats, float]] = []
    while (radius := float(free.max())) >= _LEAST_DISC_PX:
        centre = np.array(np.unravel_index(free.argmax(), free.shape))
        cv2.circle(free, centre[::-1].tolist(), round(radius), (0.0,), -1)
        if all(np.hypot(*(centre - other)) > 0.8 * (radius + r) for other, r in discs):
            discs.append((centre, radius))
        if len(discs) and radius < 0.3 * discs[0][1]:
            break

    def has_waist(one: tuple[Floats, float], other: tuple[Floats, float]) -> bool:
        rows, columns = np.linspace(one[0], other[0], 16).round().astype(int).T
        return bool(depth[rows, columns].min() < 0.85 * min(one[1], other[1]))

    covered = sum(np.pi * radius**2 for _, radius in discs)
    if (
        len(discs) < 2
        or covered < 0.62 * size
        or np.mean(list(starmap(has_waist, combinations(discs, 2)))) < 0.85
    ):
        return [outline]
    turn = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    circle = np.stack([np.cos(turn), np.sin(turn)], axis=1)
    return [grid.to_points(centre[::-1]) + radius * circle for centre, radius in discs]
