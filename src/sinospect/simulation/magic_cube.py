"""MagicCube: slices through a turned cube that is filled with overlapping solids."""

import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.simulation.chords import FORMS
from sinospect.simulation.solids import inside_unit, random_axes
from sinospect.tomography.geometry import Grid

SIZE = 512


def _section(
    solid: str, grid: Grid, centre: Floats, half_axes: Floats, rng: np.random.Generator
) -> Mask:
    """Cut a solid, turned at random, with the plane z = 0."""
    axes = random_axes(rng) / half_axes[:, None]
    x, y = (grid.x - centre[0]).astype(np.float32), (grid.y - centre[1]).astype(np.float32)
    u, v, w = (a * x + (b * y - c * float(centre[2])) for a, b, c in axes.tolist())
    return inside_unit(solid, u, v, w)


def magic_cube_slice(rng: np.random.Generator) -> tuple[Floats, Mask]:
    """Return the attenuation (512, 512) in one slice of a new phantom, and where the cube is."""
    grid = Grid.centred(SIZE, SIZE)
    half_side = rng.uniform(150, 178)
    centre = np.array([0, 0, rng.uniform(-0.6, 0.6) * half_side])
    cube = _section("box", grid, centre, np.full(3, half_side), rng)
    image = np.full(grid.shape, rng.uniform(0.2, 0.4), dtype=np.float32)
    spots = np.flatnonzero(cube)
    for _ in range(rng.integers(6, 16)):
        half_axes = rng.uniform(8, 60, 3)
        row, column = divmod(int(rng.choice(spots)), SIZE)
        reach = int(np.linalg.norm(half_axes)) + 2
        window = tuple(slice(max(0, at - reach), at + reach + 1) for at in (row, column))
        # So shallow a centre makes sure that the solid meets the slice.
        centre = np.append(grid.to_points((column, row)), rng.uniform(-0.4, 0.4) * half_axes.min())
        section = _section(rng.choice(FORMS), grid.crop(*window), centre, half_axes, rng)
        image[window] += section * np.float32(rng.uniform(-0.15, 0.3))
    return np.maximum(image, 0) * cube, cube
