"""Parts with many large holes close together, which short arcs find hardest."""

from dataclasses import dataclass

import cv2
import numpy as np

from sinospect.defects.shapes import Ellipse, Polygon, Shape, rectangle
from sinospect.simulation.flaws import FreeSpace, honeycomb, random_shape
from sinospect.simulation.hosts import Region, Rng
from sinospect.simulation.parts import line_integrals
from sinospect.simulation.physics import Physics
from sinospect.simulation.sample import Flaw, Sample, label, log_uniform
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.outlines import cover, outlines_above_zero


def crowded_holes(rng: Rng, body: Shape, field_radius: float) -> list[Shape]:
    """Fill a convex body with 5 to 20 holes: cells, slots side by side, or irregular shapes."""
    space = FreeSpace.inside([Region(body, 1.0, 1.0)], field_radius)
    style, count, wall = rng.integers(4), int(rng.integers(5, 21)), log_uniform(rng, 5, 16)
    if style == 0:
        return [_rounded(cell, rng.uniform(1, 6)) for cell in honeycomb(rng, body, count)]
    radius = np.sqrt(rng.uniform(0.2, 0.45) * space.area_px2 / count / np.pi)
    holes: list[Shape] = []
    hole: Shape
    turn = rng.uniform(0, np.pi)
    for x, y in space.spots(rng, 30 * count):
        size, stretch = radius * rng.uniform(0.5, 1.3), rng.uniform(1.2, 2.6)
        if style == 1:
            hole = rectangle(
                x, y, 0.9 * size * stretch, 0.9 * size / stretch, rng.normal(turn, 0.2)
            )
        else:
            hole = random_shape(rng, rng.choice(["polygon", "blob", "blob", "cross"]), x, y, size)
        if len(holes) < count and space.levels_under(hole, gap=wall)[0] > 0:
            space.occupy(hole)
            holes.append(_rounded(hole, 2.0))
    return holes


def _rounded(shape: Shape, blur: float) -> Shape:
    """Round the corners, as a cutter does."""
    grid = Grid.around(shape.outline, 3 * blur)
    smooth = cv2.GaussianBlur(cover(grid, shape.outline).astype(np.float32), (0, 0), blur)
    outlines = outlines_above_zero(smooth - 0.55, grid)
    return Polygon(max(outlines, key=len)[::3]) if outlines else shape


@dataclass(frozen=True, kw_only=True)
class PerforatedParts:
    """Round and square plates of one material with `crowded_holes`, in a hard beam."""

    photons: tuple[float, float] = (1e4, 3e5)

    def __call__(self, rng: Rng, geometry: ParallelBeam, name: str = "") -> Sample:
        field_radius = (geometry.columns - 1) / 2
        radius, turn = field_radius * rng.uniform(0.8, 0.95), rng.uniform(0, np.pi)
        body: Shape = Ellipse(
            rng.normal(0, 2), rng.normal(0, 2), radius, radius * min(1, rng.uniform(0.7, 1.5)), turn
        )
        if rng.random() < 0.25:
            body = rectangle(0, 0, radius * 0.72, radius * 0.72, turn)
        flaws = [Flaw(hole, -1.0) for hole in crowded_holes(rng, body, field_radius)]
        physics = Physics(
            photons=log_uniform(rng, *self.photons),
            blur_px=rng.uniform(0.6, 1.4),
            hardening=rng.uniform(0, 0.2),
            stripes=rng.uniform(0, 0.003),
            scatter=rng.uniform(0, 0.02),
        )
        unit = rng.uniform(1.5, 3.5) / (2 * radius)
        integrals = line_integrals([Region(body, 1.0, 1.0)], flaws, geometry) * unit
        return label(physics.measure(integrals, rng), geometry, flaws, name, unit)
