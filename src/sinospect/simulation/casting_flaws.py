"""Placing each kind of defect in a casting's section."""

from collections.abc import Iterator, Sequence
from itertools import islice

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.defects.shapes import Ellipse, Polygon, Shape, as_points
from sinospect.simulation.flaws import STYLES, random_shape
from sinospect.simulation.hosts import Region, Rng
from sinospect.simulation.populations import Population
from sinospect.simulation.sample import Flaw
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import cover

GAP_PX = 2.0
"""The least material between two defects, and about the least between one and the surface."""
_ATTEMPTS = 150


class Section:
    """A host on a grid of 1 px, with each pixel's distance from borders and from defects."""

    def __init__(self, host: Sequence[Region], field_radius: float) -> None:
        reach = max(np.abs(region.shape.outline).max() for region in host)
        self.grid = Grid.centred(*[2 * int(reach) + 8] * 2)
        self.levels = np.zeros(self.grid.shape, dtype=np.float32)
        self._surfaces = [region.shape.outline for region in host if region.added == region.level]
        for region in host:
            covered = cover(self.grid, region.shape.outline)
            inner = region.added != region.level
            self.levels[covered & (self.levels > 0) if inner else covered] = region.level
        border = cv2.morphologyEx(self.levels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
        self._depth = _distance(~border & (self.levels > 0))
        unseen = np.hypot(self.grid.x, self.grid.y) - field_radius
        self._clear = -unseen.astype(np.float32) - GAP_PX
        self._spots = np.flatnonzero((self._depth > 0) & (self._clear > 0))

    @property
    def area_px2(self) -> int:
        """The area of the material in view."""
        return len(self._spots)

    def spots(self, rng: Rng, radius: float, near: complex | None, spread: float) -> np.ndarray:
        """Draw points, as complex numbers, with room for a disc of `radius` px."""
        if near is None:
            row, column = np.divmod(rng.choice(self._spots, _ATTEMPTS), self.grid.columns)
            points = self.grid.to_points(
                np.c_[column, row] + rng.uniform(-0.5, 0.5, (_ATTEMPTS, 2))
            )
        else:
            growing = spread * np.linspace(0.2, 1, _ATTEMPTS)[:, None]
            points = (near.real, near.imag) + growing * rng.standard_normal((_ATTEMPTS, 2))
        at = self._index(points)
        return (points @ [1, 1j])[np.minimum(self._depth[at], self._clear[at]) >= radius + GAP_PX]

    def on_surface(self, rng: Rng) -> tuple[complex, complex]:
        """Draw a point of the surface, and the unit normal that points into the material."""
        rim = self._surfaces[rng.integers(len(self._surfaces))] @ [1, 1j]
        edges = np.roll(rim, -1) - rim
        k = rng.choice(len(rim), p=abs(edges) / abs(edges).sum())
        return rim[k] + rng.uniform(0.1, 0.9) * edges[k], 1j * edges[k] / abs(edges[k])

    def under_surface(self, point: complex) -> float:
        """Return the exact depth of a point, which is negative in the air."""
        where = (point.real, point.imag)
        return max(cv2.pointPolygonTest(s.astype(np.float32), where, True) for s in self._surfaces)

    def level_under(self, points: Floats, depth: Floats | float, gap: float = GAP_PX) -> float:
        """Return the attenuation at points that are all in one material and free, or else 0."""
        at = self._index(points)
        free = (self._depth[at] >= depth).all() and self._clear[at].min() >= gap + 0.7
        levels = self.levels[at]
        return float(levels[0]) if free and (levels == levels[0]).all() else 0.0

    def holds_a_defect(self, shape: Shape) -> bool:
        window = self.grid.window(shape.outline)
        return bool((self._clear[window][cover(self.grid.crop(*window), shape.outline)] < 0).any())

    def occupy(self, shape: Shape, margin: int) -> None:
        """Note the distance from a new defect, as far as `margin` px from it."""
        if isinstance(shape, Ellipse) and shape.a == shape.b:
            window = self.grid.window(np.array([[shape.x, shape.y]]), margin + int(shape.a) + 1)
            near = self.grid.crop(*window)
            distance = np.hypot(near.x - shape.x, near.y - shape.y) - shape.a
        else:
            window = self.grid.window(shape.outline, margin)
            distance = _distance(~cover(self.grid.crop(*window), shape.outline)) - 0.5
        np.minimum(self._clear[window], distance, out=self._clear[window])

    def _index(self, points: Floats) -> tuple[np.ndarray, np.ndarray]:
        column, row = np.clip(np.rint(self.grid.to_pixels(points)), 0, self.grid.rows - 1).T
        return row.astype(int), column.astype(int)


def _distance(inside: np.ndarray) -> Floats:
    return cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def plant(rng: Rng, section: Section, population: Population) -> list[Flaw]:
    """Place a population's defects. One that finds no room is tried smaller, or left out."""
    count = population.number(rng, section.area_px2, dimensions=2)
    flaws: list[Flaw] = []
    layering, first = np.exp(2j * np.pi * rng.random()), None
    for sizes in population.sizes(rng, count):
        for size in sizes:
            if population.place in ("shallow", "surface"):
                tries = _by_the_surface(rng, section, population, size)
            else:
                tries = _within(rng, section, population, size, layering, first)
            shape, level = next((each for each in tries if each[1] > 0), (None, 0.0))
            if shape is not None:
                section.occupy(shape, margin=12)
                flaws.append(Flaw(shape, level * population.contrast(rng)))
                if population.place == "cluster" and first is None:
                    first = complex(*shape.outline.mean(axis=0))
                break
    return flaws


def _within(
    rng: Rng,
    section: Section,
    population: Population,
    radius: float,
    layering: complex,
    near: complex | None,
) -> Iterator[tuple[Shape, float]]:
    """Yield shapes in the bulk, each with the level under it, which is 0 if it does not fit."""
    form = population.form
    core = {"ball": radius + 0.7, "oval": 0.8 * radius}.get(form, 0.0)
    for spot in islice(section.spots(rng, core, near, 5 * population.radius_px[1]), 40):
        shape: Shape = Ellipse(spot.real, spot.imag, radius, radius)
        if form == "ball":
            yield shape, section.level_under(np.array([[spot.real, spot.imag]]), 0)
            continue
        if form == "oval":
            stretch = np.sqrt(rng.choice([1, rng.uniform(1, 1.8)]))
            a, b = radius * stretch, radius / stretch
            shape = Ellipse(spot.real, spot.imag, a, b, rng.uniform(0, 3))
        elif form in ("crack", "flat"):
            heading = layering if form == "flat" else np.exp(2j * np.pi * rng.random())
            rim = _crack(rng, population, 2 * radius, mouth=False)
            shape = Polygon(as_points(spot + (rim - rim.mean()) * heading))
        else:
            style = "blob" if form == "ragged" else rng.choice(STYLES[:-1])
            shape = random_shape(rng, style, spot.real, spot.imag, radius)
        level = section.level_under(_along(shape.outline), GAP_PX)
        yield shape, level if level and not section.holds_a_defect(shape) else 0.0


def _by_the_surface(
    rng: Rng, section: Section, population: Population, radius: float
) -> Iterator[tuple[Shape, float]]:
    """Yield pores just under the surface, or cracks that start from it, as `_within` does."""
    for _ in range(40):
        point, inward = section.on_surface(rng)
        if population.place == "shallow":
            depth = radius + rng.uniform(*population.depth_px)
            middle = point + depth * inward
            pore = Ellipse(middle.real, middle.imag, radius, radius)
            if section.under_surface(middle) > depth - 0.02:
                yield pore, section.level_under(pore.outline, 0)
        else:
            rim = _crack(rng, population, 2 * radius, mouth=True) * np.exp(
                1j * rng.uniform(-0.6, 0.6)
            )
            rim[[0, -1]] = 1j * rim[[0, -1]].imag
            crack = Polygon(as_points(point + rim * inward))
            points = _along(crack.outline)
            far = abs(points @ [1, 1j] - point)
            yield (
                crack,
                section.level_under(points[far > 1.5], np.minimum(far[far > 1.5] // 5, GAP_PX)),
            )


def _crack(rng: Rng, population: Population, length: float, mouth: bool) -> np.ndarray:
    """Return a straight or bent sliver that sets out from the origin along x."""
    along = np.linspace(0, 1, 13)
    bend = rng.uniform(0.05, 0.25) if population.form == "crack" and rng.random() < 0.6 else 0.0
    heading = np.exp(1j * np.clip(np.cumsum(rng.normal(0, bend, 13) * (along > 0)), -1, 1))
    middle = np.append(0, np.cumsum(heading[:-1])) * length / 12
    half = np.full(13, rng.uniform(*population.opening_px) / 2)
    if population.form == "flat":
        half *= np.sqrt(1.1 - (2 * along - 1) ** 2)
    elif rng.random() < 0.5:
        half[[-1] if mouth else [0, -1]] *= 0.2
    return np.concatenate([middle - 1j * half * heading, (middle + 1j * half * heading)[::-1]])


def _along(outline: Floats) -> Floats:
    """Return points at most 1 px apart all round an outline."""
    rim = np.append(outline, outline[:1], axis=0) @ [1, 1j]
    travelled = np.append(0, np.cumsum(abs(np.diff(rim))))
    return as_points(np.interp(np.union1d(travelled, np.arange(travelled[-1])), travelled, rim))
