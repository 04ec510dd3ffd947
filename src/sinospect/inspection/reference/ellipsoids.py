"""Ellipsoids, or ellipses in a single slice, fitted to residual rays."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import Self

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Mask
from sinospect.inspection.reference.frames import BLUR_PX, Beam, locate

_PAIRS = {2: [(0, 0), (1, 1), (0, 1)], 3: [(0, 0), (1, 1), (0, 1), (2, 2), (0, 2), (1, 2)]}
_PROBE_PX = 0.02
_SPREAD, _SOFTNESS, _INSET = 0.7 * BLUR_PX**2, 0.73 * BLUR_PX, 1.4
"""Fitted so that a shadow is within 5% of the blurred chords of a ball of any size."""


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The unit ball, stretched by the symmetric matrix `shape` and moved to `centre`.

    Both have two axes in a single slice. `mass` is its contrast times its volume, and `gain` the
    fall in chi-square that it brings.
    """

    centre: Floats
    shape: Floats
    mass: float = 0.0
    gain: float = 0.0

    @classmethod
    def ball(cls, centre: Floats, radius: float) -> Self:
        return cls(np.asarray(centre, dtype=float), radius * np.eye(len(centre)))

    @cached_property
    def half_axes(self) -> Floats:
        """In rising order."""
        return np.sort(np.abs(np.linalg.eigvalsh(self.shape)))

    @property
    def volume(self) -> float:
        return float(np.pi * (1 + (len(self.centre) == 3) / 3) * self.half_axes.prod())

    @property
    def round(self) -> bool:
        return bool(np.ptp(self.half_axes) < 1e-6)

    def resized(self, half_axes: Floats) -> Self:
        """Return it with other half-axes, which are given in the order of its own."""
        sizes, directions = np.linalg.eigh(self.shape)
        directions = directions[:, np.argsort(np.abs(sizes))]
        return replace(self, shape=directions * half_axes @ directions.T)

    def holds(self, points: Floats) -> Mask:
        """Say which points (n, 3) lie within it."""
        unit = (points[:, : len(self.centre)] - self.centre) @ np.linalg.pinv(self.shape)
        return (unit**2).sum(axis=1) <= 1

    def samples(self) -> Floats:
        """(n, 3): points that are spread evenly through it."""
        unit = _unit_ball(len(self.centre))
        points = np.zeros((len(unit), 3))
        points[:, : len(self.centre)] = self.centre + unit @ self.shape
        return points

    def _row(self) -> Floats:
        """The centre and the square of the shape, as the kernels take them."""
        row, axes = np.zeros((4, 3)), len(self.centre)
        row[0, :axes], row[1 : axes + 1, :axes] = self.centre, self.shape @ self.shape
        return row

    def add_to(self, rays: Floats, beam: Beam, factor: float = 1.0) -> None:
        """Add `factor` times its blurred projections to `rays` (views, rows, columns)."""
        _add(self._row(), beam, rays, factor * self.mass)


@dataclass(frozen=True, eq=False, repr=False)
class Target:
    """Rays (views, rows, columns) to be explained, with the inverses of their variances."""

    rays: Floats
    weights: Floats
    beam: Beam

    def _products(self, ellipsoids: list[Ellipsoid]) -> Floats:
        rows = np.stack([each._row() for each in ellipsoids])
        return _products(rows, self.beam, self.rays, self.weights)

    def weighed(self, ellipsoid: Ellipsoid) -> Ellipsoid:
        """Return the ellipsoid with the mass that fits best."""
        energy, overlap = self._products([ellipsoid]).sum(axis=0)[0]
        mass = overlap / max(energy, 1e-30)
        return replace(ellipsoid, mass=mass, gain=mass * overlap)

    def support(self, ellipsoid: Ellipsoid) -> tuple[float, float]:
        """Return the least signal-to-noise ratio and share of its mass that it keeps.

        Each view is left out in turn or, of many views, each sector of 15°.
        """
        sums, (cos, sin) = self._products([ellipsoid])[:, 0], self.beam.normals.T
        if len(sums) > 24:
            sectors = (np.arctan2(sin, cos) % np.pi * 12 / np.pi).astype(int)
            sums = sums if np.ptp(sectors) < 3 else np.eye(13)[sectors].T @ sums
        energy, overlap = np.maximum(sums.sum(axis=0) - sums, [1e-30, -np.inf]).T
        ratios = overlap * np.sign(ellipsoid.mass) / np.sqrt(energy)
        return float(ratios.min()), float((overlap / energy / ellipsoid.mass).min())

    def fit(self, start: Ellipsoid, free: bool, steps: int = 25) -> Ellipsoid:
        """Move and resize an ellipsoid, and reshape it if it is `free`.

        These are Levenberg-Marquardt steps on sums that the kernel gathers. SciPy's solvers need
        the Jacobian of every ray, which takes several times as long on projections.
        """
        axes = len(start.centre)
        shapes = [np.zeros((axes, axes)) for _ in _PAIRS[axes]] if free else [np.eye(axes)]
        for shape, (i, j) in zip(shapes, _PAIRS[axes] if free else (), strict=False):
            shape[i, j] = shape[j, i] = 1
        moves = np.zeros((axes + len(shapes), axes + 1, axes))
        moves[:axes, 0], moves[axes:, 1:] = np.eye(axes), shapes
        differences = np.eye(len(moves) + 1)
        differences[1:, 0] = -1
        best, damping = self.weighed(start), 1e-2
        for _ in range(steps):
            probes = [best, *(_moved(best, _PROBE_PX * move) for move in moves)]
            sums = differences @ self._products(probes).sum(axis=0)
            scales = np.r_[1, [best.mass / _PROBE_PX] * len(moves)]
            normal = sums[:, :-1] @ differences.T * np.outer(scales, scales)
            slope = (sums[:, -1] - best.mass * sums[:, 0]) * scales
            for _ in range(6):
                ridge = np.diag(damping * np.r_[0, np.diag(normal)[1:] + 1] + 1e-30)
                step = np.linalg.solve(normal + ridge, slope)[1:]
                step /= max(1, np.abs(step).max() / (2 + best.half_axes[-1] / 2))
                trial = _moved(best, np.tensordot(step, moves, 1))
                if self._holds(trial):
                    trial = self.weighed(trial)
                    if trial.gain > best.gain and trial.mass * best.mass > 0:
                        break
                damping *= 8
            else:
                break
            risen, best, damping = trial.gain - best.gain, trial, damping / 6
            if risen < 0.1 + 3e-4 * best.gain:
                break
        return best

    def _holds(self, ellipsoid: Ellipsoid) -> bool:
        """Say whether it has a size and a place that the detector could show."""
        _, rows, columns = self.rays.shape
        spans = np.linalg.norm(ellipsoid.shape, axis=0)
        if len(spans) == 3 and (spans[2] > 2 * rows + 8 or not -2 < ellipsoid.centre[2] < rows + 1):
            return False
        return bool(spans[:2].max() < columns / 2 and np.abs(ellipsoid.centre[:2]).max() < columns)

    def stretched(self, ball: Ellipsoid) -> Ellipsoid:
        """Return the best ellipsoid about a ball, which may be a piece of a crack or a bore."""
        radius, axes = ball.half_axes[-1], len(ball.centre)
        turns = np.arange(16) * np.pi / 16
        lines = np.column_stack([np.cos(turns), np.sin(turns)])
        if axes == 3:
            lines = np.array(list(product((-1.0, 0, 1), repeat=3))[:13])
        outers = [np.outer(line, line) / (line @ line) for line in lines]
        thin, long = radius / 3, 2 * radius + 4
        shapes = [thin * np.eye(axes) + (long - thin) * outer for outer in outers]
        if axes == 3:
            shapes += [1.5 * radius * (np.eye(3) - outer) + thin * outer for outer in outers]
        starts = [ball, *(self.weighed(replace(ball, shape=shape)) for shape in shapes)]
        return self.fit(
            max(starts, key=lambda each: each.gain * np.sign(each.mass * ball.mass)), True
        )


@cache
def _unit_ball(axes: int) -> Floats:
    cube = np.array(list(product(np.linspace(-0.95, 0.95, 32 // (axes - 1) ** 2 + 2), repeat=axes)))
    return cube[(cube**2).sum(axis=1) < 1]


def _moved(ellipsoid: Ellipsoid, move: Floats) -> Ellipsoid:
    return replace(ellipsoid, centre=ellipsoid.centre + move[0], shape=ellipsoid.shape + move[1:])


@njit(nogil=True, cache=True, fastmath=True)
def _shadow(row: Floats, beam: Beam, view: int) -> tuple[float, float, float, float, float, float]:
    """Return the column and the row of a shadow, its squared shape and its magnification."""
    column, across, along = locate(beam, view, row[0, 0], row[0, 1])
    cos, sin = beam.normals[view, 0], beam.normals[view, 1]
    height = along * (row[0, 2] - beam.center_row)
    slant, climb = (column - beam.center) * beam.fan, height * beam.cone
    right = across * (cos + slant * sin), across * (sin - slant * cos), 0.0
    down = along * climb * sin, -along * climb * cos, along
    uu, uv, vv = _SPREAD, 0.0, _SPREAD
    for i in range(3):
        for j in range(3):
            uu += right[i] * row[i + 1, j] * right[j]
            uv += right[i] * row[i + 1, j] * down[j]
            vv += down[i] * row[i + 1, j] * down[j]
    scale = across * along * np.sqrt(1 + slant**2 + climb**2)
    return column, beam.center_row + height, uu, uv, vv, scale


@njit(nogil=True, cache=True, fastmath=True)
def _render(rows: Floats, beam: Beam, view: int, flat: bool) -> tuple[Floats, int, int]:
    """Return the shadows (h, w, n) of similar ellipsoids of mass 1, and their first row and column.

    A shadow is the chord's length, with its rim rounded by a softplus as the blur rounds it.
    """
    column, line, uu, _, vv, _ = _shadow(rows[0], beam, view)
    wide, tall = np.sqrt(uu) + 3 * BLUR_PX, 0.0 if flat else np.sqrt(vv) + 3 * BLUR_PX
    left, top = int(np.ceil(column - wide)), 0 if flat else int(np.ceil(line - tall))
    height = 1 if flat else int(np.floor(line + tall)) + 1 - top
    shadows = np.zeros((height, int(np.floor(column + wide)) + 1 - left, len(rows)))
    for k in range(len(rows)):
        column, line, uu, uv, vv, scale = _shadow(rows[k], beam, view)
        total, inverse = 1e-30, 1 / (uu * vv - uv * uv)
        for i in range(height):
            v = 0.0 if flat else top + i - line
            for j in range(shadows.shape[1]):
                u = left + j - column
                du, dv = (vv * u - uv * v) * inverse, (uu * v - uv * u) * inverse
                reach = u * du + v * dv + 1e-9
                soft = _SOFTNESS * np.sqrt((du * du + dv * dv + 1e-9 / uu) / reach)
                depth = (1 - reach) / soft - _INSET
                if depth > -9:
                    chord = np.sqrt(soft * (depth if depth > 9 else np.log(1 + np.exp(depth))))
                    shadows[i, j, k] = chord
                    total += chord
        shadows[:, :, k] *= scale / total
    return shadows, top, left


@njit(nogil=True, cache=True, fastmath=True)
def _products(rows: Floats, beam: Beam, rays: Floats, weights: Floats) -> Floats:
    """(views, n, n + 1): the weighted products of n shadows with each other and with the rays."""
    views, height, width = rays.shape
    sums = np.zeros((views, len(rows), len(rows) + 1))
    for view in range(views):
        shadows, top, left = _render(rows, beam, view, height == 1)
        for i in range(max(top, 0), min(top + shadows.shape[0], height)):
            for j in range(max(left, 0), min(left + shadows.shape[1], width)):
                here = shadows[i - top, j - left]
                for k in range(len(rows)):
                    if here[k]:
                        weighted = here[k] * weights[view, i, j]
                        sums[view, k, -1] += weighted * rays[view, i, j]
                        for other in range(len(rows)):
                            sums[view, k, other] += weighted * here[other]
    return sums


@njit(nogil=True, cache=True, fastmath=True)
def _add(row: Floats, beam: Beam, rays: Floats, mass: float) -> None:
    views, height, width = rays.shape
    for view in range(views):
        shadows, top, left = _render(row.reshape(1, 4, 3), beam, view, height == 1)
        for i in range(max(top, 0), min(top + shadows.shape[0], height)):
            for j in range(max(left, 0), min(left + shadows.shape[1], width)):
                rays[view, i, j] += mass * shadows[i - top, j - left, 0]
