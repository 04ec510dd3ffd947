"""The MRF of "Markov random field segmentation for industrial computed tomography with metal
artefacts": its parameters are estimated once, and each slice is then labelled on its own.
"""

import itertools
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.classical.global_thresholds import otsu
from sinospect.classical.segmentation.icm import BACKGROUND, HOLE, Potentials, icm
from sinospect.volumes.blocks import Block, spread_depths
from sinospect.volumes.histogram import Histogram
from sinospect.volumes.volume import Volume

_RIM_PX = 7  # the "large neighbourhood" of the background, in which the paper allows no hole
_PRIOR_FITS = 4
_SQUARE = np.ones((3, 3), np.uint8)


def fit_gaussians(histogram: Histogram, labels: int) -> tuple[Floats, Floats]:
    """Return the means and deviations, darkest first, that make the histogram most likely."""
    coarse = histogram.coarser(512, tail=1e-6)
    grey, counts = coarse.centres, coarse.counts
    bright = grey > otsu(coarse)
    members = np.stack([~bright, bright]).astype(float)
    if labels == 3:
        # Holes start as the dark tail of the material's peak.
        tail = bright & ((counts * bright).cumsum() - counts < 0.05 * counts[bright].sum())
        members = np.stack([~bright, 0.9 * tail, bright - 0.9 * tail])
    for _ in range(300):
        mass = members @ counts + 1e-12
        means = members @ (counts * grey) / mass
        offsets = grey - means[:, None]
        deviations = np.sqrt((members * offsets**2) @ counts / mass + coarse.width**2 / 12)
        logs = np.log(mass / deviations)[:, None] - (offsets / deviations[:, None]) ** 2 / 2
        members = np.exp(logs - logs.max(axis=0))
        members /= members.sum(axis=0)
    order = np.argsort(means)
    return means[order], deviations[order]


def fit_prior(labellings: Iterable[Ints], labels: int) -> tuple[Floats, float]:
    """Return the single-site potentials and β by least squares (Derin and Elliott, 1987).

    Among pixels with the same neighbours, the log odds of two labels is linear in them. Each
    such equation is weighted by the inverse of its variance.
    """
    seen = np.zeros((9**labels, labels))
    for each in labellings:
        digits = (9 ** np.arange(labels, dtype=np.float32))[each]
        around = (cv2.boxFilter(digits, -1, (3, 3), normalize=False) - digits).astype(int)
        cases = (around * labels + each)[1:-1, 1:-1].ravel()
        seen += np.bincount(cases, minlength=seen.size).reshape(seen.shape)
    neighbours = np.arange(len(seen))[:, None] // 9 ** np.arange(labels) % 9
    equations = []
    for a, b in itertools.combinations(range(labels), 2):
        both = (seen[:, a] > 0) & (seen[:, b] > 0)
        rows = np.zeros((both.sum(), labels + 2))
        rows[:, a], rows[:, b] = 1, -1
        rows[:, -2] = 2 * (neighbours[both, a] - neighbours[both, b])
        rows[:, -1] = np.log(seen[both, b] / seen[both, a])
        equations.append(rows / np.sqrt(1 / seen[both, a] + 1 / seen[both, b])[:, None])
    system = np.concatenate(equations)
    solution = np.linalg.lstsq(system[:, 1:-1], system[:, -1])[0]
    return np.r_[0, solution[:-1]], float(solution[-1])


@dataclass(frozen=True)
class PaperMrf:
    """With `constrained`, holes never touch the background."""

    potentials: Potentials
    constrained: bool = False
    halo = None

    @classmethod
    def fit(cls, volume: Volume, histogram: Histogram, labels: int, constrained: bool) -> Self:
        means, deviations = fit_gaussians(histogram, labels)
        flat = Potentials(means=means, deviations=deviations, alphas=np.zeros(labels), beta=0.0)
        depths = spread_depths(len(volume), 2**21 * len(volume) // volume.size)
        images = [volume[z].astype(np.float32) for z in depths]
        model = cls(flat, constrained)
        # The prior is first fitted to the likeliest labels, then to those that it gives itself.
        for _ in range(_PRIOR_FITS):
            alphas, beta = fit_prior((model.label(image)[0] for image in images), labels)
            if beta >= model.potentials.beta:
                break
            model = cls(replace(flat, alphas=alphas, beta=beta), constrained)
        return model

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self.potentials)

    def start(self, image: Floats) -> tuple[Ints, Mask | None]:
        """Return the likeliest label of each pixel, and where no hole is allowed."""
        energies = self.potentials.likelihood_energies(image)
        labels = energies.argmin(axis=0).astype(np.uint8)
        if not self.constrained:
            return labels, None
        background = (labels == BACKGROUND).view(np.uint8)
        solid = cv2.morphologyEx(background, cv2.MORPH_OPEN, _SQUARE)
        barred = cv2.dilate(solid, _SQUARE, iterations=_RIM_PX) > 0
        energies[HOLE, barred] = np.inf
        labels = energies.argmin(axis=0).astype(np.uint8)
        beside = cv2.dilate((labels == BACKGROUND).view(np.uint8), _SQUARE) > 0
        labels[beside & (labels == HOLE)] = 2
        return labels, barred

    def label(self, image: Floats, **options: Any) -> tuple[Ints, Ints]:
        """Return the labels of a slice and the log of `icm`, which takes the `options`."""
        labels, barred = self.start(image)
        energies = self.potentials.site_energies(image)
        return labels, icm(labels, energies, self.potentials.beta, barred, **options)

    def __call__(self, block: Block) -> tuple[Mask, list[Ints]]:
        found = [self.label(page.astype(np.float32)) for page in block.pages]
        material = len(self.potentials.means) - 1
        return np.stack([labels < material for labels, _ in found]), [log for _, log in found]
