"""The method of "Determination of bone porosity based on histograms of 3D μCT images"."""

import numpy as np
from scipy.optimize import least_squares
from scipy.special import betainc

from sinospect.arrays import Floats
from sinospect.classical.global_thresholds import otsu
from sinospect.classical.porosity.estimate import Z_99, Estimate, around
from sinospect.errors import InputError
from sinospect.volumes.histogram import Histogram

RESTARTS = 20
# For the pores, then the material: the support's two limits, and the logs of the two shapes.
_LOWEST = np.array([-1, 0.1, 0, 0, -0.5, 0.9, 0, 0])
_HIGHEST = np.array([0.1, 1.5, 5, 5, 0.85, 2, 5, 5])


def densities(values: Floats, count: int) -> Floats:
    """Return (2, count): the share of the pores, and of the material, in each bin of 0..1."""
    low, high, log_a, log_b = values.reshape(2, 4).T[..., None]
    places = np.clip((np.linspace(0, 1, count + 1) - low) / (high - low + 1e-9), 0, 1)
    return np.diff(betainc(np.exp(log_a), np.exp(log_b), places))


def best_porosity(observed: Floats, pore: Floats, material: Floats) -> float:
    """Return the porosity that fits best by least squares, for given densities."""
    apart = pore - material
    return float(np.clip((observed - material) @ apart / (apart @ apart + 1e-30), 0, 1))


def fit_beta_mixture(histogram: Histogram, seed: int = 0) -> Estimate:
    """Average the restarts whose error is within half as much again as the best one's.

    The interval comes from their spread, or from the fit's residuals if that is wider.
    """
    bins = histogram.coarser(128, tail=1e-5)
    count = len(bins.counts)
    if np.count_nonzero(bins.counts) < 12:
        raise InputError("it has too few grey levels for a beta mixture; use the method otsu")
    observed = bins.counts[1:-1] / bins.total  # the end bins hold what was clipped

    def residuals(values: Floats) -> Floats:
        pore, material = densities(values, count)[:, 1:-1]
        return material + best_porosity(observed, pore, material) * (pore - material) - observed

    rng = np.random.default_rng(seed)
    fits = [
        least_squares(
            residuals, _start(bins, rng), bounds=(_LOWEST, _HIGHEST), max_nfev=40, gtol=1e-12
        )
        for _ in range(RESTARTS)
    ]
    fits.sort(key=lambda fit: fit.cost)
    good = [fit for fit in fits if fit.cost <= 1.5**2 * fits[0].cost]
    found = [best_porosity(observed, *densities(fit.x, count)[:, 1:-1]) for fit in good]
    porosity, (pore, material) = float(np.mean(found)), densities(fits[0].x, count)
    error = float(np.std(fits[0].fun))
    half = Z_99 * max(np.std(found), error / (np.linalg.norm((pore - material)[1:-1]) + 1e-15))
    shapes = fits[0].x.reshape(2, 4)
    shapes = np.c_[bins.start + shapes[:, :2] * bins.width * count, np.exp(shapes[:, 2:])]
    names = [f"{phase}_{x}" for phase in ("pore", "material") for x in ("low", "high", "a", "b")]
    return Estimate(
        porosity=porosity,
        interval=around(porosity, half, half),
        threshold=histogram.quantile(porosity),
        bins=bins,
        parts={
            "pore": bins.total * found[0] * pore,
            "material": bins.total * (1 - found[0]) * material,
        },
        parameters=dict(zip(names, shapes.ravel().tolist(), strict=True))
        | {"fit_error": error, "restarts_kept": len(good)},
    )


def _start(bins: Histogram, rng: np.random.Generator) -> Floats:
    """Draw supports at random, with shapes that put a peak near each of Otsu's classes."""
    dark, start = bins.share_below(otsu(bins)), rng.uniform(_LOWEST, _HIGHEST).reshape(2, 4)
    for values, share in zip(start, (dark / 2, (1 + dark) / 2), strict=True):
        middle = (bins.quantile(share) - bins.start) / (bins.width * len(bins.counts))
        mean = np.clip((middle - values[0]) / (values[1] - values[0]), 0.1, 0.9)
        values[2:] = np.log(rng.uniform(10, 60) * np.array([mean, 1 - mean]))
    return np.clip(start.ravel(), _LOWEST, _HIGHEST)
