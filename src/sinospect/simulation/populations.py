"""The kinds of defect that castings and printed parts have, in slices and in volumes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sinospect.arrays import Floats
from sinospect.simulation.hosts import Rng
from sinospect.simulation.sample import log_uniform

Form = Literal["ball", "oval", "any", "ragged", "crack", "flat"]
Place = Literal["anywhere", "shallow", "surface", "cluster"]


@dataclass(frozen=True, kw_only=True)
class Population:
    """Defects of one kind. The pairs are inclusive ranges.

    `radius_px` is that of the disc or ball of equal size, or half the length of a crack or a flat
    defect, which is `opening_px` thick. The share `void_odds` of them lose `loss` of the material's
    attenuation, and the others gain `gain` times it. With `fill`, there are as many as take up
    that share of the part.
    """

    count: tuple[int, int]
    radius_px: tuple[float, float]
    form: Form = "ball"
    place: Place = "anywhere"
    opening_px: tuple[float, float] = (0.6, 2)
    depth_px: tuple[float, float] = (2.5, 5)
    void_odds: float = 1.0
    loss: tuple[float, float] = (1, 1)
    gain: tuple[float, float] = (1, 3)
    fill: float = 0.0

    def number(self, rng: Rng, room: float, dimensions: int) -> int:
        """Draw how many there are in a part whose area or volume is `room`."""
        count = int(rng.integers(self.count[0], self.count[1] + 1))
        each = np.pi * np.mean(self.radius_px) ** dimensions * (4 / 3 if dimensions == 3 else 1)
        return round(self.fill * room / each) if self.fill else count

    def sizes(self, rng: Rng, count: int) -> list[Floats]:
        """Draw each one's radius, and smaller ones to fall back on if it is large.

        The largest come first, as they are the hardest to find room for.
        """
        low, high = self.radius_px
        draw = log_uniform if high > 4 * low else np.random.Generator.uniform
        radii = sorted((draw(rng, low, high) for _ in range(count)), reverse=True)
        return [radius * 0.8 ** np.arange(6 if radius > 8 else 1) for radius in radii]

    def contrast(self, rng: Rng) -> float:
        """Draw the attenuation that a defect adds, as a share of the material's."""
        void = rng.random() < self.void_odds
        return -rng.uniform(*self.loss) if void else log_uniform(rng, *self.gain)


POPULATIONS = {
    "huge": Population(count=(1, 1), radius_px=(70, 115), form="oval", void_odds=0.5),
    "ordinary": Population(
        count=(1, 8), radius_px=(3, 30), form="any", void_odds=0.55, gain=(0.25, 4)
    ),
    "faint": Population(
        count=(2, 6),
        radius_px=(7, 18),
        form="oval",
        void_odds=0.5,
        loss=(0.04, 0.1),
        gain=(0.04, 0.1),
    ),
    "dense": Population(count=(1, 4), radius_px=(2, 12), form="any", void_odds=0, gain=(5, 20)),
    "surface_crack": Population(count=(1, 2), radius_px=(15, 45), form="crack", place="surface"),
    "crack": Population(count=(1, 2), radius_px=(15, 45), form="crack"),
    "fusion": Population(count=(2, 6), radius_px=(6, 25), form="flat", opening_px=(1, 3)),
    "shrinkage": Population(count=(6, 25), radius_px=(1.5, 6), form="ragged", place="cluster"),
    "shallow": Population(count=(4, 10), radius_px=(2, 6), place="shallow"),
    "packed": Population(count=(0, 0), radius_px=(4, 4), fill=0.25),
    "crowd": Population(count=(300, 300), radius_px=(1.5, 4)),
    "tiny": Population(count=(5, 20), radius_px=(1, 2)),
    "none": Population(count=(0, 0), radius_px=(1, 1)),
}
"""In the order in which they are placed."""
