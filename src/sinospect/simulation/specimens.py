"""Drawn slices with what laboratory specimens have and castings lack, for training the search.

Their defects overlap, nest, touch and cross from one material into another.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints
from sinospect.defects.shapes import Ellipse, as_points
from sinospect.simulation.casting_hosts import casting_host
from sinospect.simulation.castings import Foundry
from sinospect.simulation.flaws import honeycomb
from sinospect.simulation.hosts import Rng, blob
from sinospect.simulation.sample import log_uniform, sometimes
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.outlines import cover, disc, enclosed
from sinospect.tomography.projection import project

_FINER = 3


class _Drawing:
    """Attenuation on a fine grid, and each defect's number there, which is negative for a void."""

    def __init__(self, rng: Rng, columns: int) -> None:
        self.rng, self.radius = rng, columns / 2
        self.grid = Grid.centred(_FINER * columns, _FINER * columns, 1 / _FINER)
        self.levels = np.zeros(self.grid.shape, np.float32)
        self.numbers, self.count = np.zeros(self.grid.shape, np.int32), 0

    def host(self, *styles: str) -> None:
        for region in casting_host(self.rng, str(self.rng.choice(styles)), self.radius - 1):
            self.levels[cover(self.grid, region.shape.outline)] = region.level
        self.spots = np.argwhere(self.levels[::6, ::6] > 0)[:, ::-1] * 6

    def spot(self) -> complex:
        return complex(*self.grid.to_points(self.rng.choice(self.spots)))

    def add(self, outlines: list[np.ndarray], factor: float, gap: int | None = 3) -> bool:
        """Multiply the material within some outlines, if `gap` px of it lie all round them."""
        outlines = [as_points(each) for each in outlines]
        window = self.grid.window(np.concatenate(outlines), _FINER * 4)
        levels, numbers = self.levels[window], self.numbers[window]
        if not levels.size:
            return False
        drawn = np.any([cover(self.grid.crop(*window), each) for each in outlines], axis=0)
        drawn = cv2.erode(drawn.view(np.uint8), np.ones((2, 2), np.uint8)).view(bool)
        if gap is not None:
            drawn |= enclosed(drawn)
            about = cv2.dilate(drawn.view(np.uint8), disc(_FINER * gap)).view(bool)
            if not drawn.any() or np.ptp(levels[about]) or np.ptp(numbers[about]):
                return False
        drawn &= levels > 0
        self.count += 1
        levels[drawn] *= factor
        numbers[drawn] = self.count if factor > 1 else -self.count
        return bool(drawn.any())

    def circle(self, centre: complex, radius: float) -> np.ndarray:
        return centre + radius * np.exp(2j * np.pi * np.arange(48) / 48)

    def crack(
        self, start: complex, heading: float, length: float, width: float
    ) -> list[np.ndarray]:
        rng, steps = self.rng, max(4, int(length / 6))
        headings = heading + np.cumsum(rng.normal(0, rng.uniform(0.02, 0.25), steps))
        path = start + np.cumsum(np.exp(1j * headings)) * length / steps
        taper = np.linspace(1, rng.uniform(0.2, 1), steps) * rng.uniform(0.75, 1.25, steps)
        side = 0.5j * np.exp(1j * headings) * (np.maximum(width * taper, 0.5) + 1 / _FINER)
        outlines = [np.concatenate([path - side, (path + side)[::-1]])]
        if length > 40 and rng.random() < 0.3:
            fork = rng.integers(1, steps - 1)
            turn = headings[fork] + rng.choice([-1, 1]) * rng.uniform(0.3, 1.2)
            outlines += self.crack(path[fork - 1], turn, length / 3, 0.6 * width)
        return outlines

    def pores(self, count: int) -> None:
        for _ in range(count):
            factor = 0 if self.rng.random() < 0.7 else log_uniform(self.rng, 1.5, 5)
            self.add([self.circle(self.spot(), log_uniform(self.rng, 1.2, 6))], factor)


def _along(rng: Rng, border: np.ndarray, scale: float = 1) -> np.ndarray:
    """Return the outline of a crack that follows a stretch of a border, and strays across it."""
    path = np.roll(border, rng.integers(len(border)))
    path = path[: int(scale * len(border) * rng.uniform(0.15, 0.4))]
    across = 1j * np.exp(1j * np.angle(np.gradient(path)))
    path = path + across * np.linspace(rng.normal(0, 5), rng.normal(0, 5), len(path))
    side = across * (log_uniform(rng, 0.8, 3) + 1 / _FINER) / 2
    return np.concatenate([path - side, (path + side)[::-1]])


def _cracked(drawing: _Drawing) -> None:
    rng = drawing.rng
    drawing.host("layers", "halves", "shell", "irregular", "notched", "round", "angular")
    for _ in range(rng.integers(3)):
        rim = blob(rng, drawing.radius * rng.uniform(0.15, 0.5), rng.uniform(0.2, 0.8))
        rim, factor = drawing.spot() / 2 + rim, rng.choice([0, 0.5, 0.7, 1.6])
        if drawing.add([rim], factor) and factor and rng.random() < 0.7:
            drawing.add([_along(rng, rim)], 0, None)
    for _ in range(rng.integers(1, 5)):
        length, width = drawing.radius * rng.uniform(0.2, 1.6), log_uniform(rng, 0.7, 6)
        drawing.add(drawing.crack(drawing.spot(), rng.uniform(0, 7), length, width), 0, None)
    drawing.pores(int(rng.integers(6)))


def _bonded(drawing: _Drawing) -> None:
    """A second material reaches the surface, and cracks follow the bond or cross it."""
    rng = drawing.rng
    drawing.host("irregular", "irregular", "notched", "bored", "round", "angular")
    rim = drawing.spot() / 2 + blob(
        rng, drawing.radius * rng.uniform(0.5, 1.1), rng.uniform(0.3, 1), 192
    )
    second, part = cover(drawing.grid, as_points(rim)), drawing.levels > 0
    if (second & ~part).sum() > 0.25 * second.sum():
        drawing.levels[second] *= rng.choice([rng.uniform(0.45, 0.8), rng.uniform(1.25, 2.2)])
        for _ in range(rng.integers(4)):
            drawing.add([_along(rng, rim, 0.4)], 0, None)
    for _ in range(rng.integers(4)):
        length, width = drawing.radius * rng.uniform(0.15, 1), log_uniform(rng, 0.6, 3)
        drawing.add(drawing.crack(drawing.spot(), rng.uniform(0, 7), length, width), 0, None)


def _dendritic(drawing: _Drawing) -> None:
    rng = drawing.rng
    drawing.host("round", "irregular", "shell", "wide")
    factor = 1 + rng.choice([-1, -1, 1]) * log_uniform(rng, 0.08, 0.6)
    for _ in range(rng.integers(6, 24)):
        stem, size, lobes = drawing.spot(), log_uniform(rng, 4, 14), []
        for turn in np.exp(2j * np.pi * rng.random(rng.integers(1, 7))):
            stretch, rim = rng.uniform(1, 3), blob(rng, size, 0.2, 32)
            lobes.append(stem + turn * (stretch * (rim.real + 0.6 * size) + 1j * rim.imag))
        drawing.add(lobes, factor)
    drawing.pores(int(rng.integers(10)))


def _lobed(drawing: _Drawing) -> None:
    """A slice cuts a dendrite's arms into separate lobes, which lie close together."""
    rng = drawing.rng
    drawing.host("round", "irregular", "shell")
    factor = 1 + rng.choice([-1, -1, 1]) * log_uniform(rng, 0.12, 0.6)
    for _ in range(rng.integers(2, 7)):
        stem, size = drawing.spot(), log_uniform(rng, 6, 18)
        for _ in range(rng.integers(10, 40)):
            turn, rim = np.exp(7j * rng.random()), blob(rng, size * rng.uniform(0.6, 1.2), 0.25, 32)
            lobe = size * rng.uniform(0, 5) + rng.uniform(1, 2.2) * rim.real + 1j * rim.imag
            drawing.add([stem + turn * lobe], factor, int(rng.integers(2, 4)))
    drawing.pores(int(rng.integers(10)))


def _bundled(drawing: _Drawing) -> None:
    """Rods or pores that touch or nearly do: in a can, in a light holder, or in the material."""
    rng, style = drawing.rng, drawing.rng.choice([0, 1, 1, 2, 3])
    drawing.host("round", "round", "irregular", "angular")
    factor = (1e3 * log_uniform(rng, 0.4, 2), log_uniform(rng, 3, 100), 0, 2.5)[style]
    if style == 0:
        inside = cv2.erode((drawing.levels > 0).view(np.uint8), disc(int(rng.integers(8, 24))))
        drawing.levels[inside > 0], drawing.numbers[inside > 0], drawing.count = 1e-3, -1, 1
    typical, rods = log_uniform(rng, 3.5 if style > 1 else 8, 32), list[tuple[complex, float]]()
    apart = rng.uniform(5, 60) if style == 1 else 1.0
    for _ in range(rng.integers(6, 30 if style == 1 else 120)):
        radius, centre = typical * rng.uniform(0.5, 1.1), drawing.spot()
        if rods and rng.random() < 0.85:
            beside, size = rods[rng.integers(len(rods))]
            centre = beside + (size + radius + rng.exponential(apart)) * np.exp(7j * rng.random())
        strength = max(factor * log_uniform(rng, 0.05, 1), 1.7) if style == 1 else factor
        clear = all(abs(centre - other) >= radius + size for other, size in rods)
        row, column = np.rint(drawing.grid.to_pixels((centre.real, centre.imag))[::-1]).astype(int)
        reach = int(_FINER * (radius + 4))
        room = drawing.levels[row - reach : row + reach, column - reach : column + reach]
        if clear and room.size == 4 * reach**2 and (style == 2 or room.all()):
            rods += [(centre, radius)] * drawing.add([drawing.circle(centre, radius)], strength, 0)


def _cellular(drawing: _Drawing) -> None:
    rng = drawing.rng
    body = Ellipse(0, 0, *[drawing.radius * rng.uniform(0.7, 0.95)] * 2)
    drawing.levels[cover(drawing.grid, body.outline)] = 1
    for cell in honeycomb(rng, body, int(rng.integers(2, 16))):
        drawing.add([cell.outline @ [1, 1j]], 0, 1)


@dataclass(frozen=True, kw_only=True)
class Specimens(Foundry):
    """Cracked, dendritic, bundled, cellular, lobed and bonded slices, often under more blur."""

    HOSTS: ClassVar[tuple[str, ...]] = ()

    odds: tuple[float, ...] = (0.3, 0.25, 0.35, 0.1, 0, 0)

    def __call__(self, rng: Rng, geometry: ParallelBeam) -> tuple[Floats, Ints]:
        """Return the sinogram, and each defect's number in the slice: negative for a void."""
        drawing = _Drawing(rng, geometry.columns)
        styles = _cracked, _dendritic, _bundled, _cellular, _lobed, _bonded

        styles[rng.choice(len(styles), p=self.odds)](drawing)
        size = (geometry.columns,) * 2
        image = cv2.resize(drawing.levels, size, interpolation=cv2.INTER_AREA)
        integrals = project(image, geometry)
        physics, unit = self._physics(rng, float(integrals.max()), geometry.columns)
        physics = replace(
            physics,
            blur_px=sometimes(rng, 0.3, 1, 2.2) or 0.7 * physics.blur_px,
            photons=sometimes(rng, 0.25, 400, 3000) or physics.photons,
            fringes=sometimes(rng, 0.15, 0.1, 0.8),
        )
        # A thin defect keeps the pixels that it crosses.
        numbers = drawing.numbers[1::_FINER, 1::_FINER]
        beside = drawing.numbers[::_FINER, ::_FINER]
        return physics.measure(integrals * unit, rng), np.where(numbers == 0, beside, numbers)
