"""Porosity from a mixture of pore, material and the voxels that are part of each.

Blur moves material from voxel to voxel and keeps its total. So the porosity is the mean share
of pore in a voxel, and the fit has only to find the grey levels of the pure phases.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import approx_fprime, least_squares
from scipy.special import ndtr, ndtri

from sinospect.arrays import Floats
from sinospect.classical.global_thresholds import otsu
from sinospect.classical.porosity.estimate import Z_99, Estimate, around, by_threshold
from sinospect.volumes.histogram import Histogram

_SHARES = (1 - np.cos(np.linspace(0, np.pi, 49))) / 2  # of material; closer near the pure phases
_STEPS = np.r_[0, np.diff(_SHARES)[1:], 0]
_PROBITS = ndtri((_SHARES[1:] + _SHARES[:-1]) / 2)

# The pore's level, the contrast, two log noises, the log share of strays, then `_weights`' three.
_LOWEST = np.array([-20, 0.01, -8, -8, -20, -6, -1.5, -2])
_HIGHEST = np.array([1, 21, 0, 0, -2, 6, 7, 2])
_SCALES = np.array([0.02, 0.02, 0.1, 0.1, 2, 0.1, 0.2, 0.1])

_MOST_TRUSTED = 3e5  # voxels: beyond this the model's own error is greater than chance
_MOST_MISFIT = 0.035
_ONE_PHASE = "No pores stand out from the noise, so the volume is taken to be all material."
_MISFIT = (
    "Pore, material and their mixtures do not describe the histogram: the fit misplaces {:.1%} "
    "of the voxels. Look for another phase or for artefacts."
)
_NOT_EMPTY = "The darker phase is far brighter than the air outside, so it may be a light solid."


def _weights(depth: float, log_spread: float, skew: float) -> Floats:
    """Return the weight of each share, if a voxel's depth d in the material is nearly Gaussian.

    At d blur widths below the surface, a voxel holds the share Φ(d) of material.
    """
    bent = _PROBITS + np.tanh(skew) * (np.hypot(_PROBITS, 1) - 1)
    return _between(bent / np.exp(log_spread) - depth)


def _between(edges: Floats) -> Floats:
    """Return the standard Gaussian's shares below, between and above edges on the last axis."""
    below = ndtr(edges)
    shares = np.ones((*edges.shape[:-1], edges.shape[-1] + 1))
    shares[..., :-1] = below
    shares[..., 1:] -= below
    return shares


@dataclass(frozen=True)
class _Mixture:
    """Grey values run from 0 to 1 across the bins. The end bins hold what was clipped.

    The histogram counts for as much as one of `voxels` independent voxels would.
    """

    observed: Floats
    voxels: float

    @cached_property
    def _smoothing(self) -> Floats:
        return gaussian_filter1d(np.eye(len(self.observed)), len(self.observed) / 64)

    def table(self, values: Floats) -> Floats:
        """Return the probability of each share and bin. The last row is strays of any grey."""
        pore, contrast, log_pore_noise, log_material_noise, log_strays = values[:5]
        noises = np.exp(log_pore_noise + (log_material_noise - log_pore_noise) * _SHARES)
        noises = np.hypot(noises, contrast * _STEPS / 2)
        count = len(self.observed)
        offsets = np.arange(1, count) / count - (pore + contrast * _SHARES)[:, None]
        binned = _between(offsets / noises[:, None])
        weights = _weights(*values[5:]) * (1 - np.exp(log_strays))
        return np.vstack([weights[:, None] * binned, np.full(count, np.exp(log_strays) / count)])

    def misfit(self, expected: Floats) -> Floats:
        """Smoothing hides the lumps that a blur of under a voxel leaves in a histogram.

        The root of a count has the same noise, a half, whatever the count.
        """
        both = np.sqrt(np.array([expected, self.observed]) @ self._smoothing)
        return 2 * np.sqrt(self.voxels) * (both[0] - both[1])

    def residuals(self, values: Floats) -> Floats:
        """Weak priors follow the misfit: like noises, little skew, and few strays."""
        priors = (values[2] - values[3]) / 0.2, values[7] / 0.12, 30 * np.exp(values[4] / 2)
        return np.concatenate([self.misfit(self.table(values).sum(axis=0)), priors])

    def porosity(self, values: Floats) -> float:
        """Return the mean, over the voxels, of the share of pore to expect at their grey value."""
        table = self.table(values)
        weights = table[:-1] @ (self.observed / table.sum(axis=0))
        return float(1 - weights @ _SHARES / weights.sum())

    def misplaced(self, values: Floats, voxels: float) -> float:
        """Return the share of voxels that the fit has at other grey values, beyond chance."""
        table = self.table(values)
        expected, observed = np.array([table[:-1].sum(axis=0), self.observed]) @ self._smoothing
        return float(
            np.maximum(np.abs(expected - observed) - np.sqrt(expected / voxels), 0).sum() / 2
        )

    def fit(self, start: Floats) -> Any:
        start, bounds = np.clip(start, _LOWEST, _HIGHEST), (_LOWEST, _HIGHEST)
        return least_squares(
            self.residuals, start, bounds=bounds, x_scale=_SCALES, max_nfev=60, ftol=1e-4
        )

    def one_phase_fits_as_well(self, cost: float) -> bool:
        edges = np.arange(1, len(self.observed)) / len(self.observed)

        def residuals(values: Floats) -> Floats:
            return self.misfit(_between((edges - values[0]) / np.exp(values[1])))

        return bool(least_squares(residuals, [0.5, -2], bounds=(-8, 2)).cost < cost + 12)


def fit_partial_volume(histogram: Histogram, air: float | None = None) -> Estimate:
    """Fit the mixture. `air` is the grey value round the sample, if there is any."""
    bins = histogram.coarser(128, tail=1e-5)
    if np.count_nonzero(histogram.counts) == 2:
        return by_threshold(histogram, otsu(histogram))
    span = bins.width * len(bins.counts)
    mixture = _Mixture(bins.counts / bins.total, min(bins.total, 3e4))
    best = min(map(mixture.fit, _starts(bins)), key=lambda fit: fit.cost)
    for _ in range(2):
        # Trust the histogram no further than the model can follow it.
        scatter = np.mean(best.fun[: len(bins.counts)] ** 2) + 1e-12
        voxels = min(mixture.voxels / scatter / 3, bins.total, _MOST_TRUSTED)
        mixture = replace(mixture, voxels=voxels)
        best = mixture.fit(best.x)
    values, table = best.x, mixture.table(best.x) * bins.total
    pore, contrast, noises = bins.start + span * values[0], span * values[1], np.exp(values[2:4])
    darkest, middle, brightest = np.interp(
        [2e-4, 0.5, 0.9998], _weights(*values[5:]).cumsum(), _SHARES
    )
    hidden = (brightest - darkest) * values[1] < 1.8 * noises.min()
    shallow = (
        air is not None and (brightest - darkest) * contrast < (pore + middle * contrast - air) / 6
    )
    misfit, warning = mixture.misplaced(values, bins.total), None
    if shallow or (
        misfit <= _MOST_MISFIT and (hidden or mixture.one_phase_fits_as_well(best.cost))
    ):
        # Only air round the sample proves that the one phase is material.
        interval = (0.0, 1.0 if air is None else 0.002)
        return Estimate(
            porosity=0.0, interval=interval, threshold=bins.start, bins=bins, warning=_ONE_PHASE
        )
    porosity = mixture.porosity(values)
    low, high = _interval(mixture, values, best.jac, bins.total)
    if air is not None and pore - air > 0.5 * (pore + contrast - air) and _shows_pure_pore(values):
        low, warning = 0.0, _NOT_EMPTY
    if misfit > _MOST_MISFIT:
        reach = max(2 * misfit, min(porosity, 1 - porosity) / 2)
        low, high = around(porosity, porosity - low + reach, high - porosity + reach)
        warning = _MISFIT.format(misfit)
    mostly = np.digitize(_SHARES, [0.02, 0.98])
    names = "pore", "partial volume", "material"
    return Estimate(
        porosity=porosity,
        interval=(low, high),
        warning=warning,
        threshold=histogram.quantile(porosity),
        bins=bins,
        parts={name: table[:-1][mostly == k].sum(axis=0) for k, name in enumerate(names)}
        | {"strays": table[-1]},
        parameters={
            "pore_level": pore,
            "material_level": pore + contrast,
            "pore_noise": span * noises[0],
            "material_noise": span * noises[1],
            "blurred_share": _blurred_share(values),
            "misfit": misfit,
        },
        levels=(pore, pore + contrast),
    )


def _starts(bins: Histogram) -> list[Floats]:
    """Start at Otsu's split, and at each end, since Otsu misses a small phase."""
    span = bins.width * len(bins.counts)
    dark = float(np.clip(bins.share_below(otsu(bins)), 0.01, 0.99))
    starts = []
    for share, low, high in ((dark, 0.4, 0.4), (0.03, 0.2, 0.5), (0.95, 0.5, 0.2)):
        pore, material = bins.quantile(share * low), bins.quantile(1 - (1 - share) * high)
        levels = (pore - bins.start) / span, (material - pore) / span
        starts.append(np.array([*levels, -3, -3, -10, -ndtri(share), 1, 0]))
    return starts


def _shows_pure_pore(values: Floats) -> bool:
    return _blurred_share(values) < 0.5


def _blurred_share(values: Floats) -> float:
    """Return the share of the two phases' variance that blur took: 0 in a sharp volume."""
    weights = _weights(*values[5:])
    mean = weights @ _SHARES
    return float(weights @ (_SHARES * (1 - _SHARES)) / max(mean * (1 - mean), 1e-9))


def _interval(
    mixture: _Mixture, values: Floats, jacobian: Floats, voxels: float
) -> tuple[float, float]:
    """Add two allowances to the fit's own error, both set on simulated volumes.

    A phase that is thinner than the blur never shows its pure level, and so seems more
    abundant than it is: the interval reaches further towards less of the rarer phase, and the
    more so as noise hides where the histogram ends.
    """
    porosity, blurred = mixture.porosity(values), _blurred_share(values)
    gradient = approx_fprime(values, mixture.porosity)
    variance = gradient @ np.linalg.pinv(jacobian.T @ jacobian, rcond=1e-12) @ gradient
    noise = np.exp(values[2:4]).mean() / values[1]
    variance += noise**2 / voxels
    rarer = min(porosity, 1 - porosity)
    thin = 1.7 * rarer * (1 - 2 * rarer) ** 3 * blurred**2
    either_way = 0.001 + rarer * (0.03 * blurred + 0.1 * blurred**3) + thin / 6
    half = np.hypot(Z_99 * np.sqrt(max(variance, 0)), either_way)
    thin = np.hypot(half, thin * min(0.3 + 2.5 * noise, 1))
    return around(porosity, thin, half) if porosity < 0.5 else around(porosity, half, thin)
