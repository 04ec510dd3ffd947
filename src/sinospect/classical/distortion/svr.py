"""The paper's model of distortion: support vector regression with a mixed kernel."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVR

from sinospect.arrays import Floats, Mask
from sinospect.classical.distortion.lattice import as_xy
from sinospect.classical.distortion.warps import FOLDS, Model, Warp
from sinospect.parallel.threads import thread_map

MOST_DOTS = 800
_CHOICES: dict[str, tuple[float, ...]] = {
    "sigma": (0.3, 0.15, 0.6, 1.2),
    "epsilon": (0.02, 0.006, 0.06, 0.2),
    "mix": (0.9, 0.5, 0.99),
    "degree": (5, 3, 7),
    "C": (100, 10, 1000),
}


def mixed_kernel(a: Floats, b: Floats, sigma: float, degree: float, mix: float) -> Floats:
    """Return `mix` of a polynomial kernel, and the rest of a Gaussian one."""
    dot = as_xy(a) @ as_xy(b).T
    squared = np.abs(a[:, None]) ** 2 + np.abs(b) ** 2 - 2 * dot
    power = np.ones_like(dot)
    for _ in range(int(degree)):
        power *= (1 + dot) / 2
    return mix * power + (1 - mix) * np.exp(-squared / (2 * sigma**2))


class SupportVectors(Model):
    """Fits each axis on at most MOST_DOTS dots. Settings are chosen in turn, on held-out dots."""

    def __init__(self, points: Floats, shifts: Floats) -> None:
        super().__init__(points, shifts)
        best = {name: values[0] for name, values in _CHOICES.items()}
        least = self._try(best)
        for name, values in _CHOICES.items():
            for value in values[1:]:
                if (error := self._try(best | {name: value})) < least:
                    best, least = best | {name: value}, error
        self.settings = best

    def _try(self, settings: dict[str, float]) -> float:
        self.settings = settings
        return float(np.nanmean(np.abs(self.held_out(FOLDS if len(self.points) < 300 else 1))))

    def fit(self, kept: Mask) -> Warp:
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(kept))[:MOST_DOTS]
        points, kernel = self.points[chosen], dict(self.settings)
        C, epsilon = kernel.pop("C"), kernel.pop("epsilon")
        gram = mixed_kernel(points, points, **kernel)

        def fit(target: Floats) -> SVR:
            steps = 15 * len(points)
            model = SVR(kernel="precomputed", C=C, epsilon=epsilon, tol=epsilon, max_iter=steps)
            return model.fit(gram, target)

        with warnings.catch_warnings():
            # Settings that converge slowly are stopped early, and lose in cross-validation.
            warnings.simplefilter("ignore", ConvergenceWarning)
            x, y = thread_map(fit, as_xy(self.shifts[chosen]).T)

        def warp(at: Floats) -> Floats:
            parts = np.array_split(at, len(at) // 2000 + 1)
            grams = (mixed_kernel(part, points, **kernel) for part in parts)
            return np.concatenate([x.predict(gram) + 1j * y.predict(gram) for gram in grams])

        return warp
