"""Models of the displacement at each point, and their cross-validation. Points are complex."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from sinospect.arrays import Floats, Ints, Mask

Warp = Callable[[Floats], Floats]
"""From points, scaled to lie within about ±1, to their displacements in px."""

FOLDS = 5


class Model(ABC):
    """A kind of map, with its `settings` chosen for these dots."""

    settings: dict[str, float]

    def __init__(self, points: Floats, shifts: Floats) -> None:
        self.points, self.shifts = points, shifts

    @abstractmethod
    def fit(self, kept: Mask) -> Warp:
        """Return the map that fits the `kept` dots."""

    @cached_property
    def warp(self) -> Warp:
        return self.fit(np.ones(len(self.points), bool))

    def folds(self, count: int = FOLDS) -> list[Mask]:
        """Return the dots of the first `count` folds."""
        fold = np.random.default_rng(0).permutation(len(self.points)) % FOLDS
        return [fold == k for k in range(count)]

    def held_out(self, folds: int = FOLDS) -> Floats:
        """Return each dot's error when its fold is held out; NaN past the first `folds` folds."""
        misses = np.full(len(self.points), np.nan, complex)
        for out in self.folds(folds):
            misses[out] = self.fit(~out)(self.points[out]) - self.shifts[out]
        return misses


@cache
def exponents(order: int) -> tuple[Ints, Ints]:
    """Return a and b for each of the `monomials`."""
    degree, b = np.tril_indices(order + 1)
    return degree - b, b


def monomials(points: Floats, order: int) -> Floats:
    """Return z^a conj(z)^b for each a + b up to `order`, by rising degree.

    With complex weights these span every polynomial in x and y. Those with a = b + 1 are scale,
    pincushion and twist.
    """
    powers = np.vander(points, order + 1, increasing=True)
    a, b = exponents(order)
    return powers[:, a] * powers.conj()[:, b]


class Polynomial(Model):
    """The paper's baseline."""

    ORDER = 4

    def __init__(self, points: Floats, shifts: Floats) -> None:
        super().__init__(points, shifts)
        self.settings, self._terms = {"order": self.ORDER}, monomials(points, self.ORDER)

    def fit(self, kept: Mask) -> Warp:
        weights = np.linalg.lstsq(self._terms[kept], self.shifts[kept], rcond=1e-6)[0]
        return lambda at: monomials(at, self.ORDER) @ weights
