"""Explaining a residual with as few defects as it needs.

Traces cross where there is no defect, and from few views such a ghost can look stronger than a
real one. So defects are added one at a time, all are fitted again after each round, and any that
the others have made needless is dropped.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sinospect.arrays import Floats
from sinospect.inspection.reference.ellipsoids import Ellipsoid, Target
from sinospect.inspection.reference.frames import blurred
from sinospect.inspection.reference.matched import Responses, respond
from sinospect.inspection.reference.residual import Residual
from sinospect.inspection.reference.tolerance import Surfaces

_MOST_ROUNDS, _MOST_DEFECTS = 12, 400
_FALSE_CALLS = 0.01
"""The number of false calls in a scan that the threshold allows for."""
_SHAPE_ERROR = 0.05
"""The share of a defect's shadow that its ellipsoid is taken to miss."""
_LEAST_SUPPORT = 3.0


def threshold(rows: int, columns: int) -> float:
    """Return the signal-to-noise ratio that noise alone seldom reaches anywhere in a scan."""
    return float(np.sqrt(2 * np.log(rows * columns**2 / _FALSE_CALLS)))


class Pursuit:
    """`run` leaves the ellipsoids in `found`, and what they do not explain in `target`.

    `attenuation` gives the reference's at points (n, 3), and `part` lists points throughout it.
    """

    responses: Responses

    def __init__(
        self,
        residual: Residual,
        surfaces: Surfaces,
        attenuation: Callable[[Floats], Floats],
        part: Floats,
        reach: float,
    ) -> None:
        self._residual, self._surfaces, self._attenuation = residual, surfaces, attenuation
        self._part, self._reach = part, reach
        self._within = residual.predicted > 0.05 * residual.predicted.max()
        self._moved, self._drift, self.shadows = np.zeros((3, *residual.values.shape), np.float32)
        self.threshold = threshold(*residual.values.shape[1:])
        self.target = Target(residual.values.copy(), 1 / residual.variance, surfaces.beam)
        self.found: list[Ellipsoid] = []
        self.settled = False

    def run(self) -> None:
        self._fit_the_rest(robust=True)
        idle = 0
        for _ in range(_MOST_ROUNDS):
            least = self.threshold - (1.8 if self.target.rays.shape[1] == 1 else 1.3)
            self.responses = respond(self.target, self._within, self._part, self._reach, least)
            before = len(self.found)
            if not self._add(least):
                self.settled = True
                break
            self._refit()
            self._fit_the_rest()
            self._refit()
            idle += len(self.found) <= before  # the new ones only took the place of others
            self.settled = idle > 1
            if self.settled or len(self.found) > _MOST_DEFECTS:
                break

    def _fit_the_rest(self, robust: bool = False) -> None:
        """Weigh the rays anew, and fit the surfaces and the beam to what the defects leave."""
        residual, rays, beam = self._residual, self.target.rays, self.target.beam
        self.shadows = residual.values - self._moved - self._drift - rays
        # An ellipsoid is not a defect's true shape, and what it misses must not pass for others.
        missed = np.minimum(blurred(rays, 1.0) ** 2, (0.5 * self.shadows) ** 2)
        variance = residual.variance + blurred((_SHAPE_ERROR * self.shadows) ** 2 + missed, 1.5)
        self.target.weights[:] = weights = 1 / variance
        if robust:  # the defects are not known yet, and must not pull at the surfaces
            weights = weights / (1 + weights * blurred(rays, 1.5) ** 2 / 2)
        # The surfaces have the first claim on what they could have caused.
        faint = [each for each in self.found if self._surfaces.could_cause(each)]
        for each in faint:
            each.add_to(rays, beam)
        drift = residual.drift(rays + self._drift, weights, explained=not robust)
        rays += self._drift - drift
        moved = self._surfaces.fit(rays + self._moved, weights, self._moved)
        rays += self._moved - moved
        self._moved, self._drift = moved, drift
        for each in faint:
            each.add_to(rays, beam, -1)

    def _add(self, least: float) -> bool:
        """Add the defects at the filter's peaks, down to half of the first one's height."""
        ratio, first, tried = self.responses.ratio, 0.0, list[Floats]()
        for peak in self.responses.peaks:
            if ratio(peak) < first / 2:
                break
            radius = peak.half_axes[0]
            if any(np.linalg.norm(peak.centre - other) < radius for other in tried):
                continue
            ball = self.target.weighed(peak)
            if ratio(ball) < max(least - 0.3, 0.7 * ratio(peak)) or ball.mass * peak.mass < 0:
                continue
            best = self._shaped(ball)
            if self._counts(best):
                first = first or ratio(peak)
                best.add_to(self.target.rays, self.target.beam, -1)
                self.found.append(best)
            else:
                tried.append(peak.centre)
        return first > 0

    def _shaped(self, start: Ellipsoid) -> Ellipsoid:
        """Return a ball, unless the data pay for an ellipsoid's further parameters."""
        if not start.round:
            return self.target.fit(start, free=True, steps=6)
        ball = self.target.fit(start, free=False)
        other = self.target.stretched(ball)
        price = 8 * len(ball.centre) - 4 + 0.01 * ball.gain
        ratio = self.responses.ratio
        return (
            other if other.gain - ball.gain > price * ball.gain / max(ratio(ball), 1) ** 2 else ball
        )

    def _counts(self, ellipsoid: Ellipsoid) -> bool:
        ratio = self.responses.ratio(ellipsoid)
        if ratio < self.threshold + 0.7 * (not ellipsoid.round):
            return False
        # A fault of the detector shows in one view, and nothing is emptier than empty.
        support, share = self.target.support(ellipsoid)
        if support * ratio / np.sqrt(ellipsoid.gain) < _LEAST_SUPPORT or share < 0.4:
            return False
        material = self._material(ellipsoid)
        if not material:  # few things float beside a part, and many traces cross there
            return ellipsoid.mass > 0 and ratio > 2 * self.threshold and share > 0.7
        return -ellipsoid.mass < 1.5 * material

    def _material(self, ellipsoid: Ellipsoid) -> float:
        """Return the reference's mass in and about an ellipsoid."""
        grown = ellipsoid.resized(ellipsoid.half_axes + 2.5)
        levels = self._attenuation(grown.samples())
        return float(np.mean(levels * (levels > 0.1 * self._surfaces.level))) * grown.volume

    def _refit(self) -> None:
        """Fit each defect again, the weakest first, to what the others leave."""
        rays, beam, kept = self.target.rays, self.target.beam, []
        for old in sorted(self.found, key=lambda each: each.gain):
            old.add_to(rays, beam)
            # A ball that is far from empty may stand for a crack, or for two pores side by side.
            weak = abs(old.mass) < 0.7 * self._surfaces.level * old.volume
            new = self._shaped(old) if weak else self.target.fit(old, not old.round, steps=6)
            for each in self._halves(new) or filter(self._counts, [new]):
                each.add_to(rays, beam, -1)
                kept.append(each)
        self.found = kept

    def _halves(self, whole: Ellipsoid) -> list[Ellipsoid]:
        """Return two balls, if they fit better than one stretched ellipsoid across both."""
        short, long = whole.half_axes[[0, -1]]
        if not (1.3 * short < long < 5 * short and long < 30):
            return []
        rays, beam = self.target.rays, self.target.beam
        along = whole.resized(np.eye(len(whole.centre))[-1]).shape
        along = along[np.diag(along).argmax()] / np.sqrt(np.diag(along).max())
        balls = [
            replace(Ellipsoid.ball(whole.centre + side * long * along, short), mass=whole.mass / 2)
            for side in (-0.55, 0.55)
        ]
        for k in (0, 1, 0, 1):
            balls[1 - k].add_to(rays, beam, -1)
            balls[k] = self.target.fit(balls[k], free=False, steps=4)
            balls[1 - k].add_to(rays, beam)
        alone = self.target.weighed(balls[0])
        gain = alone.gain * (1 - (1 - balls[0].mass / (alone.mass or np.inf)) ** 2) + balls[1].gain
        return balls if gain > whole.gain + 4 and all(map(self._counts, balls)) else []
