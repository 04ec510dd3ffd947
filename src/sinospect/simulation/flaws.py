"""Shapes for defects, and room for them inside a host."""

from collections.abc import Sequence

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.defects.shapes import Ellipse, Polygon, Shape, as_points, rectangle
from sinospect.simulation.hosts import Region, Rng, blob, clip, corners
from sinospect.simulation.sample import log_uniform
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import area, cover, disc, paint

STYLES = ("disc", "ellipse", "box", "polygon", "blob", "cross", "crack")
STYLE_ODDS = (0.24, 0.28, 0.12, 0.11, 0.12, 0.04, 0.09)


def random_shape(rng: Rng, style: str, x: float, y: float, radius: float) -> Shape:
    """Draw a shape with the area of a disc of `radius` px."""
    turn = rng.uniform(0, 2 * np.pi)
    stretch = np.sqrt(log_uniform(rng, 1, 2 if rng.random() < 0.7 else 6))
    if style == "disc":
        return Ellipse(x, y, radius, radius)
    if style == "ellipse":
        return Ellipse(x, y, radius * stretch, radius / stretch, turn)
    if style == "box":
        rim = rectangle(0, 0, stretch, 1 / stretch).outline @ [1, 1j]
    elif style == "polygon":
        rim = corners(rng, 1, int(rng.integers(3, 8)), 0.7)
    elif style == "blob":
        rim = blob(rng, 1, rng.uniform(0.1, 0.5), 32)
    elif style == "cross":
        half = rng.uniform(0.15, 0.4)
        arm = np.array([1 - 1j * half, 1 + 1j * half, half + 1j * half])
        rim = np.concatenate([arm * 1j**quarter for quarter in range(4)])
    else:
        along = np.linspace(-1, 1, 9)
        opening = min(rng.uniform(1.5, 5), radius)
        half_length = min(np.pi * radius**2 / opening / 1.6, 110)
        middle = half_length * (along + 1j * np.cumsum(rng.normal(0, rng.uniform(0, 0.1), 9)))
        gape = 0.5j * opening * np.sqrt(1.1 - along**2)
        rim = np.concatenate([middle - gape, (middle + gape)[::-1]]) - middle.mean()
        return Polygon(as_points(x + 1j * y + rim * np.exp(1j * turn)))
    rim = rim * radius * np.sqrt(np.pi / area(as_points(rim)))
    return Polygon(as_points(x + 1j * y + rim * np.exp(1j * turn)))


def honeycomb(rng: Rng, host: Shape, count: int) -> list[Shape]:
    """Fill most of a convex host with `count` cells, parted only by thin walls."""
    rim = host.outline[:: max(1, len(host.outline) // 32)] @ [1, 1j]
    middle = rim.mean()
    rim = middle + (rim - middle) * rng.uniform(0.6, 0.92)
    spots = middle + (rng.choice(rim, 8 * count) - middle) * 0.85 * np.sqrt(rng.random(8 * count))
    seeds = spots[:1]
    while len(seeds) < count:
        seeds = np.append(seeds, spots[np.abs(spots[:, None] - seeds).min(axis=1).argmax()])
    wall = log_uniform(rng, 4, 25)
    cells: list[Shape] = []
    for index, seed in enumerate(seeds):
        cell = rim
        for other in np.delete(seeds, index):
            normal = (other - seed) / abs(other - seed)
            cell = clip(cell, normal, ((seed + other) / 2 * np.conj(normal)).real - wall / 2)
        if len(cell) > 2 and area(as_points(cell)) > 80:
            cells.append(Polygon(as_points(cell)))
    return cells


class FreeSpace:
    """A map of a host's attenuation, from which each placed defect is struck out."""

    def __init__(self, levels: Floats, grid: Grid) -> None:
        self._levels, self._grid = levels.astype(np.float32), grid
        self._spots = np.flatnonzero(self._levels > 0)

    @classmethod
    def inside(cls, regions: Sequence[Region], field_radius: float) -> "FreeSpace":
        """Map the part of a host that stays in view."""
        size = int(field_radius) + 2
        grid = Grid.centred(size, size, step=2.0)
        levels = np.zeros(grid.shape, dtype=np.float32)
        for region in regions:
            paint(levels, grid, region.shape.outline, region.level)
        levels[grid.x**2 + grid.y**2 > field_radius**2] = 0
        return cls(levels, grid)

    @property
    def area_px2(self) -> float:
        return len(self._spots) * self._grid.step**2

    def spots(self, rng: Rng, count: int) -> Floats:
        """Draw points (count, 2) within the host."""
        row, column = np.divmod(rng.choice(self._spots, count), self._grid.columns)
        return self._grid.to_points(np.stack([column, row], 1) + rng.uniform(-0.5, 0.5, (count, 2)))

    def levels_under(self, shape: Shape, gap: float) -> tuple[float, float]:
        """Return the least and the greatest attenuation within `gap` px of the shape.

        The least is 0 if the shape meets air or another defect.
        """
        pixels = self._grid.to_pixels(shape.outline)
        reach = int(np.ceil(gap / self._grid.step))
        left, top = pixels.min(axis=0).astype(int) - reach
        right, bottom = pixels.max(axis=0).astype(int) + reach + 2
        if min(left, top) < 0 or right > self._grid.columns or bottom > self._grid.rows:
            return 0.0, 0.0
        window = slice(top, bottom), slice(left, right)
        near = cv2.dilate(
            cover(self._grid.crop(*window), shape.outline).view(np.uint8), disc(reach)
        )
        return cv2.minMaxLoc(self._levels[window], near)[:2]

    def occupy(self, shape: Shape) -> None:
        paint(self._levels, self._grid, shape.outline, 0)


def bundle(rng: Rng, space: FreeSpace, count: int, radius: float) -> list[tuple[Shape, float]]:
    """Pack up to `count` discs so that they touch, or nearly, each with the level under it."""
    rods: list[tuple[Shape, float]] = []
    centres, radii = np.empty(0, dtype=complex), np.empty(0)
    for _ in range(6 * count):
        size = radius * rng.uniform(0.7, 1.15)
        if rods:
            next_to = rng.integers(len(rods))
            apart = radii[next_to] + size + rng.exponential(1.5)
            centre = centres[next_to] + apart * np.exp(2j * np.pi * rng.random())
        else:
            centre = space.spots(rng, 1)[0] @ [1, 1j]
        if len(rods) < count and (np.abs(centres - centre) >= radii + size).all():
            rod = Ellipse(centre.real, centre.imag, size, size)
            least, most = space.levels_under(rod, gap=3)
            if 0 < least == most:
                rods.append((rod, least))
                centres, radii = np.append(centres, centre), np.append(radii, size)
    return rods
