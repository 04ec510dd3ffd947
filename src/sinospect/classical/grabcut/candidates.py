"""Objects that the box's middle does not suggest, and a score that chooses among cuts.

A thin, curved organ may miss the middle of its box altogether. It is still a region of one grey
that reaches towards all four sides.
"""

import cv2
import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.classical.grabcut.box import Box
from sinospect.classical.grabcut.grid import Grid

_MOST_REGIONS = 3
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_BANDS = [(low, low + width) for width in (0.12, 0.24, 0.45) for low in np.arange(0, 1, width / 3)]
_WEIGHTS = np.array([1.8, 2.3, -8.2, -4.2, -3.1, -3.3, 1.8, -8.3])
"""Of `_traits`, fitted to choose the cut with the best Dice on simulated and measured organs."""


def band_regions(grid: Grid) -> list[Mask]:
    """Return the best few regions that lie within one band of grey and span much of the box."""
    grey = cv2.medianBlur(grid.values[..., 0].astype(np.float32), 3)
    size, regions = np.array(Box.around(grid.inside).size), []
    for low, high in _BANDS:
        band = ((grey >= low) & (grey <= high) & grid.inside).view(np.uint8)
        opened = cv2.morphologyEx(band, cv2.MORPH_OPEN, _CROSS)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(opened, connectivity=4)
        spanning = (stats[1:, 2:4] >= 0.5 * size).all(axis=1) & (stats[1:, 2:4] < size).any(axis=1)
        regions += [labels == label for label in np.flatnonzero(spanning) + 1]
    chosen: list[Mask] = []
    for region in sorted(regions, key=lambda region: -merit(grid, region)):
        if all((region & other).sum() < 0.7 * (region | other).sum() for other in chosen):
            chosen.append(region)
    return chosen[:_MOST_REGIONS]


def merit(grid: Grid, mask: Mask) -> float:
    """Score how much a mask looks like what the box was drawn round."""
    return float(_WEIGHTS @ _traits(grid, mask)) if mask.any() else -np.inf


def _traits(grid: Grid, mask: Mask) -> Floats:
    box, own = Box.around(grid.inside), Box.around(mask)
    margins = np.subtract(own, box) * [1, 1, -1, -1] / np.tile(own.size, 2)
    is_open = np.not_equal(box, (0, 0, *mask.shape[::-1]))  # the image may cut the object
    eroded = cv2.erode(mask.view(np.uint8), _CROSS, borderValue=(0,)).view(bool)
    border, core = mask & ~eroded, eroded if eroded.any() else mask
    return np.array(
        [
            np.log(np.quantile(grid.slope[border], 0.2) + 0.002),  # an edge nearly all round
            grid.evidence(mask, ~mask)[mask].mean(),  # values unlike the surroundings'
            np.maximum(margins - 0.33, 0).sum(),  # too far from the box's sides
            (np.maximum(1 - margins / 0.05, 0) * is_open).sum(),  # or cut by them
            np.log(grid.slope[core].mean() + 0.002),  # edges within
            np.log(grid.values[core].std(axis=0).mean() + 0.02),  # several greys within
            np.log(mask.sum() / grid.inside.sum()),
            np.log(border.sum() / (2 * sum(own.size))),  # a ragged outline
        ]
    )
