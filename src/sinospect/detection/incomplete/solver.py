"""A piecewise constant slice that explains the measured rays, at one resolution.

It minimises the ramp-weighted misfit plus a total variation, by the primal-dual method of Chambolle
and Pock (J. Math. Imaging Vis. 40, 2011). Every few steps the concave parts of the prior are
linearised anew, and the beam hardening is fitted again.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from numba import njit
from numpy.polynomial.polynomial import polyval

from sinospect.arrays import Floats
from sinospect.detection.incomplete.rays import Rays

Prior = Literal["one material", "any materials"]
"""The simpler one comes first."""

ROUND = 10
"""The steps between two linearisations."""
_RELAXATION = np.float32(1.7)
_EDGE = 0.3
"""A jump this high, from one cell to the next, costs half as much for its height as a low one."""
_WELL_DEPTH, _WELL_WIDTH = 0.35, 0.3
_QUIET = 0.025


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """`smoothing` weighs the total variation, and `gain` bounds that of `rays.shown`.

    `outline` is each cell's cost of material, by what the silhouette says. `degree` is that of
    the curve that undoes beam hardening.
    """

    rays: Rays
    smoothing: float
    gain: float
    outline: Floats
    degree: int


class Solver:
    """Improves `image`, in which air is 0 and the part's main material 1.

    `curve` holds the coefficients of the polynomial that turns a measured line integral into
    the px of that material which give it, and so undoes beam hardening.
    """

    def __init__(self, problem: Problem, prior: Prior, image: Floats, curve: Floats) -> None:
        self.problem, self.rays, self.prior, self.curve = problem, problem.rays, prior, curve
        cells = self.rays.grid.rows
        self.image: Floats = cv2.resize(image, (cells, cells)) * self.rays.field
        self._lead, self._back = self.image.copy(), np.zeros_like(self.image)
        self._flux = np.zeros((2, cells + 1, cells + 1), np.float32)
        self._dual = np.zeros_like(self.rays.measured)

    def advance(self, stride: float, sharpen: bool = True, wells: bool = True) -> float:
        """Take a round of steps, and return the greatest change of any few cells.

        A long `stride` moves borders fast, but sends ripples through the flat regions.
        With `sharpen`, high jumps cost less than the ramps that the missing views would allow.
        With `wells`, cells are drawn to air and to the main material.
        """
        smoothing, before = self.problem.smoothing, self.image.copy()
        # A concave prior would harden strong noise into specks.
        noisy = max(1, smoothing / _QUIET)
        costs = np.zeros((3, *before.shape), np.float32)
        costs[0], costs[1] = smoothing, self.problem.outline
        if sharpen:
            steps = cv2.magnitude(*(np.roll(before, -1, axis) - before for axis in (0, 1)))
            costs[0] /= 1 + cv2.GaussianBlur(steps, (0, 0), 0.7) / (_EDGE * noisy)
        depth = _WELL_DEPTH * smoothing * wells / noisy
        if self.prior == "one material":
            costs[1] += depth * (1 - 2 * before)
            costs[2] = 1e3
        elif wells:
            smooth = cv2.GaussianBlur(before, (0, 0), 1)
            near = depth * np.maximum(1 - np.abs(smooth - 1) / (2 * _WELL_WIDTH), 0)
            costs[1] += depth * np.maximum(1 - smooth / _WELL_WIDTH, 0) - near
            costs[2] = 2 * near
        primal, lengths = stride * np.sqrt(noisy) / smoothing, self.lengths()
        dual = 0.45 / (primal * self.problem.gain)
        share = np.float32(_RELAXATION * dual / (1 + dual))
        for _ in range(ROUND):
            _step(self.image, self._lead, self._flux, self._back, costs, self.rays.field, primal)
            self._dual += share * (
                self.rays.weigh(self.rays.project(self._lead) - lengths) - self._dual
            )
            self._back = self.rays.backproject(self._dual)
        return float(cv2.blur(np.abs(self.image - before), (3, 3)).max())

    def lengths(self) -> Floats:
        """Return the measured rays as path lengths through the main material, in cells."""
        return polyval(self.rays.measured, (self.curve / self.rays.grid.step).astype(np.float32))

    def residual(self) -> Floats:
        return self.lengths() - self.rays.project(self.image)

    def misfit(self, noise: float = 0.0) -> float:
        """Return the share of the weighted data's energy that is left, beyond a ray's `noise`."""
        rays = self.rays
        expected = noise**2 * rays.seen.sum(axis=1) @ rays.response.mean(axis=1)
        left, whole = (np.vdot(v, self.rays.weigh(v)) for v in (self.residual(), self.lengths()))
        return float((left - expected) / max(whole, 1e-30))

    def rescale(self) -> None:
        """Make the commonest material the main one."""
        material = self.image[self.image > 0.05 * self.image.max()]
        if material.size:
            level = np.quantile(material[material > np.quantile(material, 0.7) / 4], 0.55)
            self.image /= level
            self._dual /= level
            self.curve = self.curve / level

    def calibrate(self) -> None:
        """Fit the curve to the image with its materials made pure. It stays convex."""
        if self.prior == "one material":
            pure = np.clip(2.5 * self.image - 0.75, 0, 1)
        else:
            pure = np.where(np.abs(self.image - 1) < _WELL_WIDTH, 1, self.image) * (
                self.image > 0.1
            )
        if pure.sum() < 0.6 * self.image.sum():  # too little of the image is near that material
            self.rescale()
            return
        from scipy.optimize import nnls  # slow to import, and complete scans do without

        weighted, factor = self._powers
        lengths = self.rays.project(pure.astype(np.float32)).ravel() * self.rays.grid.step
        fitted = nnls(factor.T, np.linalg.solve(factor, weighted @ lengths))[0]
        if fitted.any():
            self.curve = np.append(0, fitted)

    @cached_property
    def _powers(self) -> tuple[Floats, Floats]:
        """The weighted powers of the measured rays, and the Cholesky factor of their products."""
        powers = [self.rays.measured**k for k in range(1, self.problem.degree + 1)]
        weighted = np.reshape([self.rays.weigh(power) for power in powers], (len(powers), -1))
        products = weighted.astype(float) @ np.reshape(powers, (len(powers), -1)).T
        return weighted, np.linalg.cholesky(
            products + 1e-6 * np.diag(np.diag(products)) + 1e-12 * np.eye(len(powers))
        )


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _step(
    image: Floats,
    lead: Floats,
    flux: Floats,
    back: Floats,
    costs: Floats,
    field: Floats,
    primal: float,
) -> None:
    """`costs` are those of a cell's gradient, of its value, and of its value above 1."""
    rate, flux_rate = np.float32(primal), np.float32(0.55 / 8 / primal)
    zero, one, cells = np.float32(0), np.float32(1), len(image)
    right, down = flux[0], flux[1]
    for i in range(cells):
        for j in range(cells):
            inflow = right[i, j + 1] - right[i, j] + down[i + 1, j] - down[i, j]
            value = image[i, j] - rate * (back[i, j] - inflow + costs[1, i, j])
            value = max(value - rate * costs[2, i, j], min(value, one), zero) * field[i, j]
            lead[i, j] = value + value - image[i, j]
            image[i, j] += _RELAXATION * (value - image[i, j])
    for i in range(cells - 1):
        for j in range(cells - 1):
            a = right[i, j + 1] + flux_rate * (lead[i, j + 1] - lead[i, j])
            b = down[i + 1, j] + flux_rate * (lead[i + 1, j] - lead[i, j])
            kept = costs[0, i, j] / max(costs[0, i, j], np.sqrt(a * a + b * b))
            right[i, j + 1] += _RELAXATION * (a * kept - right[i, j + 1])
            down[i + 1, j] += _RELAXATION * (b * kept - down[i + 1, j])
