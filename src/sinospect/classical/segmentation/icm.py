"""Iterated conditional modes on 8 neighbours, with stability tracking, as the paper has it."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints, Mask

BACKGROUND, HOLE = 0, 1
"""Labels count up from the darkest. HOLE exists only among three."""


@dataclass(frozen=True, kw_only=True)
class Potentials:
    """Gaussian likelihoods, a single-site potential for each label, and the pair-site β.

    A pair of equal labels adds β to the energy, and an unequal pair −β, so β < 0 smooths.
    """

    means: Floats
    deviations: Floats
    alphas: Floats
    beta: float

    def likelihood_energies(self, image: Floats) -> Floats:
        """Return (labels, rows, columns): the negative log likelihood of each label."""
        means, deviations = (
            each.astype(np.float32)[:, None, None] for each in (self.means, self.deviations)
        )
        return ((image - means) / deviations) ** 2 / 2 + np.log(deviations * (2 * np.pi) ** 0.5)

    def site_energies(self, image: Floats) -> Floats:
        return self.likelihood_energies(image) + self.alphas.astype(np.float32)[:, None, None]

    def energy(self, image: Floats, labels: Ints) -> float:
        """Return the posterior energy of a labelling."""
        sites = np.take_along_axis(self.site_energies(image), labels[None], axis=0)
        pairs = (
            labels[1:] == labels[:-1],
            labels[:, 1:] == labels[:, :-1],
            labels[1:, 1:] == labels[:-1, :-1],
            labels[1:, :-1] == labels[:-1, 1:],
        )
        agreement = sum(2 * int(equal.sum()) - equal.size for equal in pairs)
        return float(sites.sum(dtype=float) + self.beta * agreement)


def icm(
    labels: Ints,
    site_energies: Floats,
    beta: float,
    barred: Mask | None = None,
    tracking: bool = True,
    most_sweeps: int = 200,
) -> Ints:
    """Lower the energy of `labels` in place. Returns (evaluated, changed) for each sweep.

    Border pixels keep their labels. With `barred`, those pixels cannot become holes, and no
    change may put a hole beside the background.
    """
    unstable, log = np.ones(labels.shape, bool), []
    constrained = barred is not None
    barred = np.zeros(labels.shape, bool) if barred is None else barred
    for _ in range(most_sweeps):
        log.append(_sweep(labels, site_energies, beta, unstable, barred, constrained))
        if log[-1][1] == 0:
            break
        unstable |= not tracking
    return np.array(log)


@njit(nogil=True, cache=True)
def _sweep(
    labels: Ints, energies: Floats, beta: float, unstable: Mask, barred: Mask, constrained: bool
) -> tuple[int, int]:
    evaluated = changed = 0
    around = np.zeros(len(energies), np.int64)
    for y in range(1, labels.shape[0] - 1):
        for x in range(1, labels.shape[1] - 1):
            if not unstable[y, x]:
                continue
            evaluated += 1
            best = present = labels[y, x]
            around[:] = 0
            for row in range(y - 1, y + 2):
                for column in range(x - 1, x + 2):
                    around[labels[row, column]] += 1
            around[present] -= 1
            least = energies[present, y, x] + 2 * beta * around[present]
            for label in range(len(energies)):
                if constrained and (
                    (label == HOLE and (barred[y, x] or around[BACKGROUND] > 0))
                    or (label == BACKGROUND and around[HOLE] > 0)
                ):
                    continue
                energy = energies[label, y, x] + 2 * beta * around[label]
                if energy < least:
                    best, least = label, energy
            if best != present:
                changed += 1
                labels[y, x] = best
                unstable[y - 1 : y + 2, x - 1 : x + 2] = True
            unstable[y, x] = False
    return evaluated, changed
