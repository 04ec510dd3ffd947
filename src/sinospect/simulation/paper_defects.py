"""The paper's defects: discs and squares of Gaussian noise, added to a slice."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.defects.shapes import Ellipse, rectangle
from sinospect.errors import InputError
from sinospect.ranges import check_fields
from sinospect.simulation.flaws import FreeSpace
from sinospect.simulation.sample import CONTRASTS, COUNTS, RADII_PX, Flaw
from sinospect.tomography.geometry import Grid

Window = tuple[slice, slice]


@dataclass(frozen=True, kw_only=True)
class PaperDefects:
    """Each adds noise of mean c and deviation `texture` · c, with c drawn from `contrast`.

    `count` and the other pairs are inclusive ranges. A square's radius is its half-side.
    """

    count: tuple[int, int] = (1, 3)
    shapes: tuple[str, ...] = ("disc", "square")
    radius_px: tuple[float, float] = (8, 30)
    contrast: tuple[float, float] = (0.5, 1.0)
    texture: float = 0.25

    def __post_init__(self) -> None:
        pairs = {"count": COUNTS, "radius_px": RADII_PX, "contrast": CONTRASTS}
        check_fields(self, pairs, texture=CONTRASTS, **pairs)
        if not self.shapes or not set(self.shapes) <= {"disc", "square"}:
            raise InputError(f"a defect is a disc or a square, not {list(self.shapes)}")

    def draw(self, rng: np.random.Generator, body: Mask) -> Iterator[tuple[Flaw, Window, Floats]]:
        """Yield defects within `body`, each with a window of the slice and what it adds there."""
        grid = Grid.centred(*body.shape)
        space = FreeSpace(body, grid)
        for _ in range(rng.integers(self.count[0], self.count[1] + 1)):
            square = rng.choice(self.shapes) == "square"
            radius, contrast = rng.uniform(*self.radius_px), rng.uniform(*self.contrast)
            for x, y in space.spots(rng, 500):
                turn = rng.uniform(0, np.pi / 2)
                shape = (rectangle if square else Ellipse)(x, y, radius, radius, turn)
                if space.levels_under(shape, gap=2)[0] > 0:
                    break
            else:
                raise InputError(
                    f"a defect of radius {radius:.0f} px finds no room in the object; "
                    "ask for fewer or smaller defects"
                )
            space.occupy(shape)
            pixels = grid.to_pixels(shape.outline).astype(int)
            (left, top), (right, bottom) = pixels.min(axis=0) - 1, pixels.max(axis=0) + 3
            window = slice(top, bottom), slice(left, right)
            patch = grid.crop(*window)
            local = (patch.x - x + 1j * (patch.y - y)) * np.exp(-1j * turn)
            distances = (abs(local.real), abs(local.imag)) if square else (abs(local),)
            cover = np.prod([np.clip(radius + 0.5 - d, 0, 1) for d in distances], axis=0)
            noise = rng.normal(contrast, self.texture * contrast, patch.shape)
            yield Flaw(shape, contrast), window, (cover * noise).astype(np.float32)


def in_view(body: Mask) -> Mask:
    """Cut a slice's mask down to the inscribed circle, which every view sees."""
    grid = Grid.centred(*body.shape)
    return body & (grid.x**2 + grid.y**2 <= (min(body.shape) / 2) ** 2)
