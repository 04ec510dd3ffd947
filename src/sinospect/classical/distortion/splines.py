"""Our model of distortion: a polynomial trend, and a penalised spline for the rest."""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np
from scipy import linalg, sparse
from scipy.interpolate import NdBSpline

from sinospect.arrays import Floats, Ints, Mask
from sinospect.classical.distortion.lattice import as_xy
from sinospect.classical.distortion.warps import Model, Warp, exponents, monomials

_ORDER = 5
_MOST_RADIAL_DOTS = 320
_LEAST_VARIANCE = 1e-12  # px², so that exact points divide nothing by zero

_Entries = tuple[tuple[Ints, Ints], Floats]


def spline(points: Floats, shifts: Floats) -> Model:
    """Few dots get the spline that makes the most of each, and many the one that scales."""
    return (RadialSpline if len(points) <= _MOST_RADIAL_DOTS else BicubicSpline)(points, shifts)


def _trend(terms: Floats, shifts: Floats) -> tuple[Floats, float]:
    """Return the weights of `monomials`, and the negative log of their marginal likelihood.

    Each is shrunk as far as the dots allow (MacKay, "Bayesian interpolation", 1992). The terms of
    one degree share a prior variance, but pincushion and twist have their own.
    """
    a, b = exponents(_ORDER)
    group = 2 * (a + b) + (a == b + 1)
    gram, moments = terms.conj().T @ terms, terms.conj().T @ shifts
    update = np.full(len(group), 1e-3)
    for _ in range(6):
        ridge, inverse = update, np.linalg.inv(gram + np.diag(update))
        weights, determined = inverse @ moments, 1 - ridge * inverse.diagonal().real
        misses, squares = terms @ weights - shifts, np.abs(weights) ** 2 + _LEAST_VARIANCE
        misfit = np.vdot(misses, misses).real
        noise = misfit / max(1, len(shifts) - determined.sum())
        count, power = (np.bincount(group, each)[group] for each in (determined, squares))
        update = np.clip(noise * count / power, 1e-9, 1e6)
    volume = -np.linalg.slogdet(inverse)[1] - np.log(ridge).sum()
    return weights, len(shifts) * np.log(misfit + ridge @ squares) + volume


def _descend(cost: Callable[..., float], start: tuple[int, ...], *limits: range) -> tuple[int, ...]:
    """Step along one axis at a time while the cost falls."""
    cost, before, best = cache(cost), None, start
    while best != before:
        before = best
        for axis, step in product(range(len(start)), (1, -1)):
            while best[axis] + step in limits[axis]:
                beside = (*best[:axis], best[axis] + step, *best[axis + 1 :])
                if not cost(*beside) < cost(*best):
                    break
                best = beside
    return best


class RadialSpline(Model):
    """A Gaussian at each dot, fitted together with the trend: a Gaussian process.

    The settings are the likeliest, as few dots are too few to choose them by holding some out.
    """

    def __init__(self, points: Floats, shifts: Floats) -> None:
        super().__init__(points, shifts)
        self._table = np.column_stack([monomials(points, _ORDER), shifts])

        def settings(stiffer: int, wider: int) -> dict[str, float]:
            return {"stiffness": 10.0**stiffer, "sigma": 0.3 * 1.5**wider}

        def surprise(*steps: int) -> float:
            return self._solve(np.ones(len(points), bool), **settings(*steps))[2]

        self.settings = settings(*_descend(surprise, (-2, 0), range(-6, 3), range(-1, 3)))

    def fit(self, kept: Mask) -> Warp:
        trend, weights, _ = self._solve(kept, **self.settings)

        def warp(at: Floats) -> Floats:
            bumps = _gaussians(at, self.points[kept], self.settings["sigma"])
            return monomials(at, _ORDER) @ trend + bumps @ as_xy(weights) @ [1, 1j]

        return warp

    def _solve(self, kept: Mask, stiffness: float, sigma: float) -> tuple[Floats, Floats, float]:
        """Return the trend, the Gaussians' weights, and the negative log of their likelihood."""
        covariance = _gaussians(self.points[kept], self.points[kept], sigma) / stiffness
        root = np.linalg.cholesky(covariance + np.eye(len(covariance)))
        white = linalg.solve_triangular(root, self._table[kept], lower=True)
        trend, surprise = _trend(white[:, :-1], white[:, -1])
        weights = linalg.solve_triangular(root.T, white[:, -1] - white[:, :-1] @ trend) / stiffness
        return trend, weights, surprise + 2 * np.log(root.diagonal()).sum()


def _gaussians(at: Floats, centres: Floats, sigma: float) -> Floats:
    powers = as_xy(at / sigma) @ as_xy(centres / sigma).T
    powers -= np.abs(at[:, None] / sigma) ** 2 / 2
    powers -= np.abs(centres / sigma) ** 2 / 2
    return np.exp(powers, out=powers)


class BicubicSpline(Model):
    """Eilers and Marx's P-spline, with up to a knot for each dot, on what the trend leaves."""

    def __init__(self, points: Floats, shifts: Floats) -> None:
        super().__init__(points, shifts)
        xy = as_xy(points)
        # A solve takes time as the square of the knots, so dense grids get fewer knots than dots.
        self._spacing = 2 / min(len(points) ** 0.5, 3.2 * len(points) ** 0.35, 100)
        margin = 0.05 + 2 * self._spacing
        self._corner = xy.min(axis=0) - margin
        self._sizes = np.ceil((np.ptp(xy, axis=0) + 2 * margin) / self._spacing).astype(int) + 3
        # The shorter axis varies fastest, which keeps the normal equations' band narrow.
        self._axes = np.argsort(-self._sizes)
        self._terms, self._design = monomials(points, _ORDER), self._basis(points)
        self._penalty = _lower(self._roughness())
        self.settings = {"stiffness": self._best_stiffness()}

    def fit(self, kept: Mask) -> Warp:
        trend, gram, moments = self._equations(kept)
        weights = self._solve(gram, moments, **self.settings)
        return lambda at: monomials(at, _ORDER) @ trend + self._basis(at) @ weights

    def _basis(self, points: Floats) -> sparse.csr_array:
        places = np.clip((as_xy(points) - self._corner) / self._spacing, 0, self._sizes - 3 - 1e-9)
        knots = tuple(np.arange(-3.0, size + 1) for size in self._sizes[self._axes])
        basis = NdBSpline.design_matrix(places.take(self._axes, axis=1), knots, 3)
        basis.resize(len(points), self._sizes.prod())  # it ends at the last spline in use
        return basis

    def _roughness(self) -> sparse.csr_array:
        def along(size: int, order: int) -> sparse.csr_array:
            differences = sparse.csr_array(np.diff(np.eye(size), order, axis=0))
            return differences.T @ differences

        slow, fast = self._sizes[self._axes]
        # Far from the dots, this lets the spline fade to nothing.
        total = (2 * self._spacing) ** 6 * sparse.eye_array(slow * fast, format="csr")
        for k, count in enumerate((1, 3, 3, 1)):
            total += sparse.kron(count * along(slow, k), along(fast, 3 - k), "csr")
        return total

    def _equations(self, kept: Mask) -> tuple[Floats, _Entries, Floats]:
        """Return the trend, and both sides of the normal equations for what it leaves."""
        terms, design = self._terms[kept], self._design[kept]
        trend, _ = _trend(terms, self.shifts[kept])
        return trend, _lower(design.T @ design), design.T @ (self.shifts[kept] - terms @ trend)

    def _solve(self, gram: _Entries, moments: Floats, stiffness: float) -> Floats:
        bands = np.zeros((3 * self._sizes.min() + 4, len(moments)), order="F")
        bands[self._penalty[0]] = stiffness * self._penalty[1]
        bands[gram[0]] += gram[1]
        weights = linalg.solveh_banded(
            bands, as_xy(moments), overwrite_ab=True, lower=True, check_finite=False
        )
        return weights @ [1, 1j]

    def _best_stiffness(self) -> float:
        folds = self.folds(2 if len(self.points) < 600 else 1)
        trials = [(out, *self._equations(~out)) for out in folds]

        def error(exponent: int) -> float:
            total = 0.0
            for out, trend, gram, moments in trials:
                weights = self._solve(gram, moments, 10.0**exponent)
                fitted = self._terms @ trend + self._design @ weights
                total += np.abs(fitted - self.shifts)[out].sum()
            return total

        return 10.0 ** _descend(error, (-1,), range(-4, 5))[0]


def _lower(matrix: sparse.sparray) -> _Entries:
    """Return where a symmetric matrix's entries go in LAPACK's lower bands, and their values."""
    entries = matrix.tocoo()
    below = entries.row >= entries.col
    return ((entries.row - entries.col)[below], entries.col[below]), entries.data[below]
