"""Telling a volume from noise, which is what a raw file gives if it is read in the wrong way."""

import numpy as np

from sinospect.arrays import Floats
from sinospect.classical.shading import smooth
from sinospect.volumes.blocks import spread_depths
from sinospect.volumes.volume import Volume

_WINDOW_PX = 512
_LEAST_CORRELATION = 0.02
_LEAST_FEATURE = 7
"""In deviations of smoothed noise."""


def noise_doubt(volume: Volume) -> str | None:
    """Return a sentence if neighbouring voxels have little to do with each other."""
    top, left = (max(0, size - _WINDOW_PX) // 2 for size in volume.shape[1:])
    window = slice(top, top + _WINDOW_PX), slice(left, left + _WINDOW_PX)
    pages = np.stack([volume[z][window] for z in spread_depths(len(volume), 5)])
    if min(pages.shape[1:]) < 8:
        return None
    likeness = _correlation(ranks := _ranks(pages))
    if pages.itemsize > 1 and _correlation(_ranks(pages.byteswap())) > max(2 * likeness, 0.5):
        return (
            "It looks like noise, and like an image once its bytes are swapped: for a raw file, "
            "give --dtype in the other byte order, such as '>u2'."
        )
    if likeness > max(_LEAST_CORRELATION, 4 / np.sqrt(pages.size)) or _has_a_feature(ranks):
        return None
    return (
        "It looks like noise, as no voxel resembles its neighbours: check the region of interest "
        "and, for a raw file, --shape, --dtype and the byte order."
    )


def _ranks(pages: np.ndarray) -> Floats:
    """Return ranks about 0, which no wild value can sway."""
    _, places, counts = np.unique(pages, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[places].reshape(pages.shape)
    return (ranks / pages.size - 0.5).astype(np.float32)


def _correlation(ranks: Floats) -> float:
    """Return the lesser of those along rows and along columns, or 1 for a constant."""
    products = (ranks[:, 1:] * ranks[:, :-1], ranks[..., 1:] * ranks[..., :-1])
    variance = float(np.mean(ranks**2))
    return min(float(each.mean()) for each in products) / variance if variance else 1.0


def _has_a_feature(ranks: Floats) -> bool:
    """One small void in a noisy crop is enough."""
    smoothed = np.stack([smooth(page, 2.0)[3:-3, 3:-3] for page in ranks])
    return bool(np.abs(smoothed).max() > _LEAST_FEATURE * smoothed.std())
