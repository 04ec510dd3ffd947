"""The defects found so far, and the volume with them accounted for."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.defects.region import Region
from sinospect.detection.search.cracks import whole_cracks
from sinospect.detection.search.filters import binned, enlarged
from sinospect.detection.search.groups import Groups
from sinospect.detection.search.profiles import Candidates
from sinospect.detection.search.sizing import Filling

_WIDEST_FILLED_PX = 8
"""A defect of up to this half-width is filled in. A wider one is searched in its turn."""
_CRACK_GAP_PX = 3.7


class Ledger:
    """`cleaned` is the grey with small defects filled in, and `known` marks all their borders.

    `numbers` holds, for the voxels of each defect that was found unbinned, its place in `regions`
    from 1. `doubtful` are the candidates that fell short.
    """

    def __init__(self, grey: Floats) -> None:
        self.cleaned = grey.copy()
        self.known, self.numbers = np.zeros(grey.shape, bool), np.zeros(grey.shape, np.int32)
        self.regions: list[Region] = []
        self._sizes = np.zeros(1)  # negative for voids
        self.doubtful: list[Region] = []
        self._cracks, self._touching = np.zeros(0, bool), list[Ints]()
        self._known, self._cleaned = [self.known], [self.cleaned]

    def known_at(self, binning: int) -> Mask:
        return binned(self._known, binning)

    def cleaned_at(self, binning: int) -> Floats:
        return binned(self._cleaned, binning)

    def is_new(self, groups: Groups, signs: Ints, binning: int) -> Mask:
        """Say which groups do not repeat a defect of their kind and of about their size."""
        if not self.regions:
            return np.ones(len(groups), bool)
        voxels = groups.at_full_size(binning, self.numbers.shape)
        sizes = signs * groups.sizes * binning**2 * min(binning, len(self.numbers))
        return ~repeats(groups, sizes, self._sizes[self.numbers.take(voxels)])

    def account_for(self, found: Candidates, blur: float, background: Floats | None) -> None:
        """Mark unbinned defects. Small ones are filled in from `background` or their outer grey."""
        groups, _, near = found.groups.grown(min(2 * blur + 0.2, 4))
        small = (found.half_widths <= _WIDEST_FILLED_PX)[groups.owners]
        self.known.put(groups.voxels[near | small], True)
        filled = groups.voxels[small]
        greys = found.outer[groups.owners[small]] if background is None else background.take(filled)
        self.cleaned.put(filled, greys)
        del self._cleaned[1:]

    def enter(self, found: Candidates, filling: Filling, scores: Floats, cracks: Mask) -> None:
        """Add defects. Those that the stage for thin ones has found may be pieces of others."""
        first = len(self.regions) + 1
        regions = list(as_regions(found, filling, scores, self.known.shape))
        self.regions += regions
        self._cracks = np.concatenate([self._cracks, cracks])
        del self._known[1:]
        sizes = [np.count_nonzero(region.mask) for region in regions]
        self._sizes = np.concatenate([self._sizes, found.signs * sizes])
        if found.binning > 1:
            for number, region in enumerate(regions, first):
                numbers = self.numbers[region.box]
                numbers[region.mask & (numbers == 0)] = number
                self.known[region.box] |= _beside(region.mask & _beside(~region.mask))
            return
        self.numbers.put(found.groups.voxels, first + found.groups.owners)
        if len(self.regions) > 1 and found.features["thin"].any():
            about = found.groups.grown(_CRACK_GAP_PX)[0]
            pairs = np.array([about.owners + first, self.numbers.take(about.voxels)])
            self._touching.append(pairs[:, (pairs[1] > 0) & (pairs[0] != pairs[1])] - 1)

    def all_regions(self, grey: Floats, air: Mask) -> list[Region]:
        touching = np.concatenate([np.zeros((2, 0), int), *self._touching], axis=1)
        regions = whole_cracks(self.regions, self._cracks, touching, grey, air) + self.doubtful
        return without_cupped_cores(regions)


def _beside(mask: Mask) -> Mask:
    """Return a mask with the voxels that share a face with it."""
    wide = mask.copy()
    for axis in range(3):
        source, target = mask.swapaxes(0, axis), wide.swapaxes(0, axis)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return wide


def without_cupped_cores(regions: list[Region]) -> list[Region]:
    """Drop each void that is centred in an inclusion and keeps most of its density.

    A beam that hardens or starves in a dense thing leaves its middle darker than its rim.
    """
    contrasts = np.array([each.contrast for each in regions])
    if not (contrasts > 0).any():
        return regions
    shapes = np.array([each.mask.shape for each in regions])
    centres = np.array([each.corner for each in regions]) + shapes / 2
    cores = np.zeros(len(regions), bool)
    for k in np.flatnonzero((contrasts > 0) & (shapes[:, 1:].min(axis=1) > _WIDEST_FILLED_PX)):
        centred = (abs(centres - centres[k]) <= 0.5 + shapes[k] / 10).all(axis=1)
        centred &= (shapes <= shapes[k]).all(axis=1)
        cores |= centred & (contrasts < 0) & (contrasts > -0.4 * contrasts[k])
    return [each for each, core in zip(regions, cores, strict=True) if not core]


def repeats(groups: Groups, sizes: Floats, others: Floats) -> Mask:
    """Say which groups lie largely on others that are not far larger, and so no host to them.

    `sizes` is signed by kind. `others` is the same for what holds each voxel, or 0.
    """
    ratios = others / sizes.repeat(groups.sizes)
    return groups.sums((ratios > 0) & (ratios < 8)) > 0.3 * groups.sizes


def likeliest(found: Candidates, scores: Floats) -> Mask:
    """Say which candidates do not repeat a likelier one."""
    groups, sizes = found.groups, found.signs * found.groups.sizes
    if len(groups) < 2:
        return np.ones(len(groups), bool)
    order = np.argsort(-scores[groups.owners], kind="stable")
    _, firsts, places = np.unique(groups.voxels[order], return_index=True, return_inverse=True)
    holders = np.empty_like(order)
    holders[order] = groups.owners[order][firsts][places]
    return ~repeats(groups, sizes, sizes[holders] * (holders != groups.owners))


def as_regions(
    found: Candidates, filling: Filling, scores: Floats, shape: tuple[int, ...]
) -> Iterator[Region]:
    """Put each candidate's shares into a box on the unbinned grid of `shape`."""
    used = (filling.shares > 0) | filling.within
    groups, shares, within = filling.groups.kept(used), filling.shares[used], filling.within[used]
    points = np.array(np.unravel_index(groups.voxels, groups.shape))
    lows, highs = (f.reduceat(points, groups.starts[:-1], axis=1) for f in (np.minimum, np.maximum))
    if found.binning > 1:  # room to interpolate in
        lows, highs = np.maximum(lows - 1, 0), highs + 1
    sizes = highs - lows + 1
    z, y, x = points - lows[:, groups.owners]
    inside = (z * sizes[1, groups.owners] + y) * sizes[2, groups.owners] + x
    for k, (start, stop) in enumerate(pairwise(groups.starts.tolist())):
        share, mask = np.zeros(sizes[:, k], np.float32), np.zeros(sizes[:, k], bool)
        share.put(inside[start:stop], shares[start:stop])
        mask.put(inside[start:stop], within[start:stop])
        corner = lows[:, k] * found.binning
        if found.binning > 1:
            share = enlarged(share, found.binning, tuple(shape - corner))
            mask = share >= min(0.5, share.max())
        yield Region(
            kind="inclusion" if found.signs[k] > 0 else "void",
            corner=tuple(corner.tolist()),
            mask=mask,
            share=share,
            contrast=float(filling.contrasts[k]),
            score=float(scores[k]),
        )
