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
        boxes = ndimage.find_objects(abs(numbers))
        spans = [
            0,
            *(max(along.stop - along.start for along in box) if box else 0 for box in boxes),
        ]
        self._cracks = self._thin & (np.array(spans) > 9)

    def __call__(self, found: Candidates) -> Floats:
        groups, binning, shape = found.groups, found.binning, self._numbers.shape
        voxels = groups.at_full_size(binning, shape)
        bright = found.signs[groups.owners] > 0
        near = np.where(bright, self._near[1].take(voxels), self._near[-1].take(voxels))
        # The defect that each candidate lies on most.
        pairs, counts = np.unique(
            groups.owners * np.int64(len(self._sizes)) + near, return_counts=True
        )
        owners, numbers = np.divmod(pairs, len(self._sizes))
        order, best = np.argsort(counts * (numbers > 0), kind="stable"), np.zeros(len(groups), int)
        best[owners[order]] = numbers[order]
        on_it = (near == best[groups.owners]) & (near > 0)
        within = groups.sums(on_it) / groups.sizes
        covered = groups.sums(on_it & (abs(self._numbers.take(voxels)) == near))
        covered = np.minimum(covered * binning**2 * min(binning, shape[0]) / self._sizes[best], 1)
        match = np.where(best > 0, within * covered, 0)
        # Stretches of cracks are joined afterwards, and so are cracks that cross.
        on_cracks = groups.sums(self._cracks[near]) / groups.sizes + 0.2
        blurred = np.minimum(within + 0.3, covered + 0.1) * (best > 0)
        match = np.where(found.features["thin"] > 0, np.maximum(blurred, on_cracks), match)
        least = 0.62 if binning == 1 else 0.5
        match = np.where(self._thin[best] & (binning > 1), match - 0.2, match)
        clear = (match >= least) | (match < least - 0.15)
        for name, values in (found.features | {"label": match >= least}).items():
            self.table[name].append(np.asarray(values, np.float32)[clear])
        return np.where(match >= least, 0.5 + match / 3, 0)
