"""Rays that measure the same line from its two ends, and how well they agree.

In the source's plane the two are equal. Off it they climb through the part in opposite ways, so
they count for less where the projections change with height.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numba import njit

from sinospect.arrays import Floats
from sinospect.scans.cone_survey import scatter
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import usual_step

_DRAWN, _KEPT = 20_000, 5_000
FEWEST_PAIRS = 300


@dataclass(frozen=True, kw_only=True)
class Guess:
    """A geometry to try. The fan's angles are `fan` times as wide as its own, so -1 is the other
    direction of rotation, and the part turns `turn` times as far as its angles say."""

    geometry: ConeBeam
    fan: float = 1.0
    turn: float = 1.0


class Opposites:
    """A fixed sample of the places where a scan shows edges.

    `bands` is (views, bands, columns): line integrals with the rows averaged into bands.
    """

    def __init__(self, bands: Floats, geometry: ConeBeam) -> None:
        self.geometry = geometry
        order, self._angles = _one_turn(geometry)
        self._step = usual_step(np.diff(self._angles))
        flat = cv2.GaussianBlur(bands[order].reshape(-1, geometry.columns), (7, 1), 1.0)
        self._bands = flat.reshape(len(order), *bands.shape[1:])
        self.finest = max(1.5, geometry.columns / 512)

        rng = np.random.default_rng(0)
        half_width = geometry.columns - 1 - geometry.reach - 2 * self.finest
        widest = np.arctan(half_width / geometry.source_px)
        last = min(self._angles[-1], self._angles[-1] - np.pi + 3 * widest)
        self._angle = np.sort(rng.uniform(0, max(last, 0), _DRAWN))
        self._across = rng.uniform(-1, 1, _DRAWN) * max(half_width, 0)
        self._z = rng.uniform(-0.5, geometry.rows - 0.5, _DRAWN)
        strength = np.abs(self.slopes(Guess(geometry=geometry), 2 * self.finest)[0])
        kept = np.sort(np.argsort(-np.nan_to_num(strength))[:_KEPT])
        self._angle, self._across, self._z = (
            each[kept] for each in (self._angle, self._across, self._z)
        )

    def slopes(self, guess: Guess, reach: float, lift: float = 0, lag: float = 0) -> Floats:
        """Return (2, pairs): the rise between parallel lines `reach` px to either side of each
        pair's own, seen from both ends, or NaN where it was not measured.

        A rise is blind to the open beam. `lift` moves the lines in z, and `lag` by views.
        """
        geometry = guess.geometry
        across = self._across + np.array([[-reach], [reach]])
        own, slant = (
            guess.fan * np.arctan(each / geometry.source_px) for each in (self._across, across)
        )
        ends = np.array([1, -1])[:, None, None]
        angles = (
            self._angle
            + lag * self._step
            + ((1 - ends) * np.pi / 2 + ends * slant - own) / guess.turn
        )
        columns, rows = geometry.to_detector(ends * across, self._z + lift)
        bands = (rows + 0.5) * self._bands.shape[1] / geometry.rows - 0.5
        places = np.stack([angles, bands, columns]).reshape(3, -1)
        values = _look_up(self._bands, self._angles, 4 * self._step, places).reshape(2, 2, -1)
        return values[:, 1] - values[:, 0]

    def tolerance(self, guess: Guess, reach: float) -> Floats:
        """Return how far each pair may disagree in the right geometry."""
        geometry = guess.geometry
        band = geometry.rows / self._bands.shape[1]
        own, above, below = (self.slopes(guess, reach, lift) for lift in (0, band, -band))
        change = np.fmax(np.abs(above - own), np.abs(below - own)).max(axis=0)
        climb = np.abs(self._z - geometry.center_row) * geometry.field_radius / geometry.source_px
        noise = scatter(own[0] - own[1]) + 1e-3 * scatter(own) + 1e-30
        return np.hypot(noise, change * np.minimum(climb / band, 2))

    def fit(self, guess: Guess, *names: str) -> tuple[Guess, dict[str, float]]:
        """Return the guess whose `names`, of center, roll, fan and turn, suit best.

        Also return their standard errors, each as the shift in px that it makes far from the axis.
        """
        errors = np.zeros(len(names))
        reaches = self.geometry.columns / np.array([24, 80, np.inf])
        for reach in np.unique(np.maximum(reaches, self.finest))[::-1] if names else ():
            for attempt in range(8):
                gaps = self._gaps(guess, reach)
                if attempt % 4 == 0:
                    tolerance, step = self.tolerance(guess, reach), reach / 4
                    slopes = np.array(
                        [
                            self._gaps(_moved(guess, {name: step}), reach)
                            - self._gaps(_moved(guess, {name: -step}), reach)
                            for name in names
                        ]
                    ) / (2 * step * tolerance)
                known = np.isfinite(gaps / tolerance + slopes.sum(axis=0))
                gaps = (gaps / tolerance)[known]
                weighted = slopes[:, known] / (1 + (gaps / 3) ** 2)
                spread = np.linalg.inv(weighted @ slopes[:, known].T + 1e-2 * np.eye(len(names)))
                change = np.clip(-spread @ weighted @ gaps, -reach, reach)
                guess = _moved(guess, dict(zip(names, change, strict=True)))
                errors = np.sqrt(spread.diagonal())
                if np.abs(change).max() < 0.01 * reach:
                    break
        return guess, dict(zip(names, errors, strict=True))

    def _gaps(self, guess: Guess, reach: float) -> Floats:
        return np.subtract(*self.slopes(guess, reach))

    def count(self, guess: Guess) -> int:
        """Return how many pairs were measured from both ends."""
        return int(np.isfinite(self._gaps(guess, self.finest)).sum())

    def gains(self, guess: Guess, others: list[Guess]) -> Floats:
        """Return (others, 2): how much better each suits, as a share of the guess's misfit and
        in standard errors."""
        reach = 2 * self.finest
        tolerance = self.tolerance(guess, reach)
        own, *rest = (
            np.log1p((self._gaps(each, reach) / tolerance / 3) ** 2) for each in (guess, *others)
        )
        results = np.zeros((len(others), 2))
        for result, other in zip(results, rest, strict=True):
            known = np.isfinite(own + other)
            if known.sum() >= FEWEST_PAIRS:
                gain = (own - other)[known]
                result[:] = gain.mean() / (
                    np.array([own[known].mean(), gain.std() / np.sqrt(len(gain))]) + 1e-30
                )
        return results

    def misfit(self, guess: Guess) -> tuple[float, float]:
        """Return the shares of the coarse edges that the two ends disagree on: beyond noise, and
        by noise."""
        reach = max(self.geometry.columns / 48, self.finest)
        own, later = (self.slopes(guess, reach, lag=lag) for lag in (0, 1))
        squares = np.array([(own[0] - own[1]) ** 2, (own[0] - later[0]) ** 2, (own**2).sum(axis=0)])
        apart, noise, whole = squares[:, np.isfinite(squares).all(axis=0)].sum(axis=1)
        return float((apart - noise) / (whole + 1e-30)), float(noise / (whole + 1e-30))


def _moved(guess: Guess, shifts: dict[str, float]) -> Guess:
    geometry, shift = guess.geometry, defaultdict(float, shifts)
    radius = geometry.field_radius
    center = np.clip(geometry.center + shift["center"], 0, geometry.columns - 1)
    roll = np.clip(geometry.roll_rad + shift["roll"] / lever(geometry), -0.7, 0.7)
    return Guess(
        geometry=replace(geometry, center=center, roll_rad=roll),
        fan=guess.fan + shift["fan"] * min(2 * geometry.source_px / radius**2, 0.2),
        turn=guess.turn * np.exp(shift["turn"] / (2 * radius)),
    )


def lever(geometry: ConeBeam) -> float:
    """Return the px by which a roll of one radian moves the detector's far edge."""
    return max(geometry.rows, geometry.columns) / 2


def _one_turn(geometry: ConeBeam) -> tuple[np.ndarray, Floats]:
    """Return the views of one turn in the order of their angles, and those angles from 0."""
    angles = geometry.angles_rad
    steps = np.diff(angles)
    steady = (np.abs(steps) < 1).all() and (np.ptp(np.sign(steps)) < 2)
    if steady:
        views = np.flatnonzero(np.abs(angles - angles[0]) < 2 * np.pi)
        start = angles[views].min()
    else:
        views, folded = np.arange(len(angles)), np.sort(angles % (2 * np.pi))
        start = folded[np.diff(folded, prepend=folded[-1] - 2 * np.pi).argmax()]
    turned, first = np.unique((angles[views] - start + 1e-9) % (2 * np.pi), return_index=True)
    return views[first], turned


@njit(nogil=True, cache=True)
def _look_up(bands: Floats, angles: Floats, widest: float, places: Floats) -> Floats:
    """Interpolate at (angle, band, column). NaN marks what was not measured."""
    values = np.full(places.shape[1], np.nan)
    views, tall, wide = bands.shape
    for k in range(len(values)):
        angle, band, column = places[0, k], places[1, k], places[2, k]
        if angles[0] <= angle < angles[-1] and 0 <= column < wide - 1 and -1 < band < tall:
            view = int(angle / angles[-1] * (views - 1))
            if not angles[view] <= angle < angles[view + 1]:
                view = np.searchsorted(angles, angle, side="right") - 1
            gap = angles[view + 1] - angles[view]
            if gap <= widest:
                band = min(max(band, 0), tall - 1.001)
                top, left, total = int(band), int(column), 0.0
                for later in range(2):
                    for down in range(2):
                        line = bands[view + later, top + down]
                        share = abs(1 - later - (angle - angles[view]) / gap) * abs(
                            1 - down - band + top
                        )
                        total += share * (
                            line[left] + (column - left) * (line[left + 1] - line[left])
                        )
                values[k] = total
    return values
