"""A judge that knows the truth, and so labels the search's candidates for fitting a scorer."""

from collections import defaultdict

import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats, Ints
from sinospect.detection.search.filters import widened
from sinospect.detection.search.profiles import Candidates
from sinospect.tomography.outlines import disc


class Oracle:
    """Calls a candidate that is one true defect of its kind, or a stretch of a crack.

    `numbers` (slices, rows, columns) holds each defect's number, negative for a void. `table`
    collects the features of the candidates, with their "label", but for those that half match.
    """

    def __init__(self, numbers: Ints) -> None:
        window = (3 if len(numbers) > 1 else 1, 3, 3)
        self._numbers, self.table = numbers, defaultdict[str, list[Floats]](list)
        # Blur widens a defect, so each also owns the voxels that touch it.
        self._near = {
            sign: np.where(
                sign * numbers > 0,
                abs(numbers),
                ndimage.maximum_filter(sign * numbers, window).clip(0),
            )
            for sign in (-1, 1)
        }
        self._sizes = np.bincount(abs(numbers).ravel())
        deep = ~widened(numbers == 0, disc(2))
        self._thin = (
            np.bincount(abs(numbers[deep]), minlength=len(self._sizes)) < 0.15 * self._sizes
        )

    def __call__(self, found: Candidates) -> Floats:
        groups, binning, shape = found.groups, found.binning, self._numbers.shape
        points = np.array(np.unravel_index(groups.voxels, groups.shape)) * binning + binning // 2
        voxels = np.ravel_multi_index(tuple(points), shape, mode="clip")
        bright = found.signs[groups.owners] > 0
        near = np.where(bright, self._near[1].take(voxels), self._near[-1].take(voxels))
        # The defect that each candidate lies on most.
        pairs, counts = np.unique(groups.owners * len(self._sizes) + near, return_counts=True)
        owners, numbers = np.divmod(pairs, len(self._sizes))
        order, best = np.argsort(counts * (numbers > 0), kind="stable"), np.zeros(len(groups), int)
        best[owners[order]] = numbers[order]
        on_it = (near == best[groups.owners]) & (near > 0)
        within = groups.sums(on_it) / groups.sizes
        covered = groups.sums(on_it & (abs(self._numbers.take(voxels)) == near))
        covered = np.minimum(covered * binning**2 * min(binning, shape[0]) / self._sizes[best], 1)
        match = np.where(best > 0, within * covered, 0)
        # Stretches of cracks are joined afterwards, and so are cracks that cross.
        on_thin = groups.sums(self._thin[near] & (near > 0)) / groups.sizes
        match = np.where(found.features["thin"] > 0, np.maximum(match, on_thin + 0.25), match)
        least = 0.62 if binning == 1 else 0.5
        match = np.where(self._thin[best] & (binning > 1), match - 0.2, match)
        clear = (match >= least) | (match < least - 0.15)
        for name, values in (found.features | {"label": match >= least}).items():
            self.table[name].append(np.asarray(values, np.float32)[clear])
        return np.where(match >= least, 0.5 + match / 3, 0)
