"""A judge that knows the truth, and so labels the search's candidates for fitting a scorer."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats
from sinospect.defects.region import Region
from sinospect.detection.search.ledger import box_of
from sinospect.detection.search.profiles import Candidates

_THIN_PX = 2.5
"""Any piece of a defect with less than this half-width counts, as pieces of cracks are joined."""


class Oracle:
    """Calls a candidate that lies within a true defect of its kind, and is most of it.

    `table` collects the features of all that it has judged, with their "label".
    """

    def __init__(self, truth: Sequence[Region], shape: tuple[int, ...]) -> None:
        numbers = np.zeros(shape, np.int32)
        self._signs, self._sizes, self._thin = (np.zeros(len(truth) + 1) for _ in range(3))
        for number, region in sorted(enumerate(truth, 1), key=lambda each: -each[1].mask.size):
            numbers[box_of(region)][region.mask] = number
            within = np.pad(region.mask, [(int(shape[0] > 1),) * 2, (1, 1), (1, 1)])
            self._thin[number] = ndimage.distance_transform_edt(within.squeeze()).max() < _THIN_PX
            self._signs[number] = 1 if region.kind == "inclusion" else -1
            self._sizes[number] = np.count_nonzero(region.mask)
        self._near = np.where(numbers > 0, numbers, ndimage.maximum_filter(numbers, 3))
        self._numbers, self.table = numbers, defaultdict[str, list[Floats]](list)

    def __call__(self, found: Candidates) -> Floats:
        groups, binning = found.groups, found.binning
        points = np.array(np.unravel_index(groups.voxels, groups.shape)) * binning + binning // 2
        points = np.minimum(points, np.array(self._numbers.shape)[:, None] - 1)
        near, numbers = self._near[*points], self._numbers[*points]
        hits = self._signs[near] == found.signs[groups.owners]
        voxel = binning**2 * min(binning, len(self._numbers))
        shares = hits * (numbers > 0) * voxel / np.maximum(self._sizes[numbers], 1)
        covered = groups.sums(shares)
        thin = groups.sums(hits * self._thin[near]) > 0.5 * groups.sizes
        thin &= (found.features["thin"] > 0) | (found.features["faint"] + binning == 1) & (covered > 0.3)
        within = groups.sums(hits) > np.where(thin, 0.4, 0.6) * groups.sizes
        alone = (covered < 1.5) | (found.features["thin"] > 0)
        labels = (within & alone & ((covered > 0.5) | thin)).astype(np.float32)
        for name, values in (found.features | {"label": labels}).items():
            self.table[name].append(np.asarray(values, np.float32))
        return labels
