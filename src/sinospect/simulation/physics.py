"""What a real detector does to line integrals."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from sinospect.arrays import Floats

_ENERGIES = np.linspace(0.25, 0.95, 8)
"""The bins of a polychromatic beam, as shares of the tube's voltage."""


@dataclass(frozen=True, kw_only=True)
class Physics:
    """Counts are Poisson with mean `photons · gain · exp(−p / (1 + hardening · p))`.

    p is the line integral, blurred along the detector by σ = `blur_px`. `photons=None` means no
    noise. With `photoelectric` above 0 the beam is a filtered tube's spectrum, and that share of
    the attenuation falls with the cube of the energy.

    Each column's gain departs from 1 by about `stripes`, and a few by ten times as much.
    `bands` is the greatest departure of a few runs of 2 to 8 columns, and `uneven` the size of a
    smooth one across the detector. `glare_px` blurs the counts, noise included, as a scintillator
    does. `scatter` is a share of the open beam that reaches every pixel, and `zingers` the share
    of pixels that read too high. `fringes` is the strength of the edge enhancement that a
    coherent beam gives.
    """

    photons: float | None = None
    blur_px: float = 0.0
    hardening: float = 0.0
    photoelectric: float = 0.0
    stripes: float = 0.0
    bands: float = 0.0
    uneven: float = 0.0
    glare_px: float = 0.0
    fringes: float = 0.0
    scatter: float = 0.0
    zingers: float = 0.0

    def measure(self, integrals: Floats, rng: np.random.Generator) -> Floats:
        """Return −log(counts / photons) for the true line integrals (views, [rows,] columns)."""
        transmission = self.transmission(integrals)
        transmission *= self._gain(rng, integrals.shape[1:])
        if self.photons is not None:
            for some in np.array_split(transmission, 1 + transmission.size // 2**20):
                counts = np.maximum(rng.poisson(self.photons * some), 0.5)
                some[:] = counts.astype(np.float32) / self.photons
        transmission = _blur(transmission, self.glare_px)
        if self.zingers:
            hit = rng.integers(integrals.size, size=rng.poisson(self.zingers * integrals.size))
            transmission.flat[hit] += rng.uniform(0.05, 0.8, len(hit))
        return -np.log(transmission)

    def transmission(self, integrals: Floats) -> Floats:
        """Return the share of the open beam that reaches each pixel, on average."""
        p = _blur(integrals.astype(np.float32, copy=False), self.blur_px)
        if self.fringes:
            p = p + self.fringes * (p - _blur(p, 2.0))
        p = p / (1 + self.hardening * p)
        passed = _through_spectrum(p, self.photoelectric) if self.photoelectric else np.exp(-p)
        return (passed + self.scatter) / (1 + self.scatter)

    def _gain(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        log_gain, columns = np.zeros(shape), shape[-1]
        if self.stripes:
            spread = self.stripes * np.where(rng.random(shape) < 0.01, 10, 1)
            log_gain += spread * rng.standard_normal(shape)
        for _ in range(rng.integers(2, 9) if self.bands else 0):
            first, width = rng.integers(columns), rng.integers(2, 9)
            log_gain[..., first : first + width] += self.bands * rng.uniform(-1, 1)
        for across in np.indices(shape, sparse=True) if self.uneven else ():
            waves = np.cos(
                np.pi * across[..., None] / columns * np.arange(5) + rng.uniform(0, 7, 5)
            )
            log_gain += waves @ rng.normal(0, self.uneven / np.arange(1, 6))
        return np.exp(log_gain)


def _through_spectrum(p: Floats, photoelectric: float) -> Floats:
    """Attenuate Kramers' spectrum, so that a thin object still measures p."""
    weights = (1 - _ENERGIES) * np.exp(-0.02 / _ENERGIES**3)
    weights /= weights.sum()
    factors = 1 - photoelectric + photoelectric * _ENERGIES**-3 / (weights @ _ENERGIES**-3)
    passed = np.zeros_like(p)
    for weight, factor in zip(weights.tolist(), factors.tolist(), strict=True):
        passed += weight * np.exp(-factor * p)
    return passed


def _blur(images: Floats, sigma: float) -> Floats:
    sigmas = [0] + [sigma] * (images.ndim - 1)
    return gaussian_filter(images, sigmas, mode="nearest") if sigma else images


PLAIN_INSTRUMENT = Physics(photons=50_000, blur_px=0.7, hardening=0.08)
"""The instrument of the parts test."""
