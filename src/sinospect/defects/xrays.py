"""Views through a part along z, y and x, as an X-ray would show it."""

import math

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.volumes.blocks import spread_depths

_MOST_SLICES = 256


class Views:
    """Sums a volume of `shape` in at most `most` pixels a side, from the slices in `wanted`."""

    def __init__(self, shape: tuple[int, ...], most: int = 512) -> None:
        self.wanted = spread_depths(shape[0], _MOST_SLICES)
        self._size = [math.ceil(side / math.ceil(side / most)) for side in shape[:0:-1]]
        # The sum of many slices is smooth already, and sampling is far quicker than averaging.
        self._kind = cv2.INTER_AREA if shape[0] < _MOST_SLICES / 8 else cv2.INTER_NEAREST_EXACT
        self._along_z = np.zeros(self._size[::-1], np.float32)
        self._along_y: list[Floats] = []
        self._along_x: list[Floats] = []

    def add(self, page: np.ndarray) -> None:
        """Add the next of the wanted slices."""
        if page.dtype not in (np.uint8, np.uint16, np.int16, np.float32):
            page = page.astype(np.float32)
        small = cv2.resize(page, self._size, interpolation=self._kind).astype(np.float32)
        self._along_z += small
        self._along_y.append(small.sum(axis=0))
        self._along_x.append(small.sum(axis=1))

    @property
    def images(self) -> list[Floats]:
        """The views as (row, column), (slice, column) and (slice, row). A slice is its own."""
        return [self._along_z, np.array(self._along_y), np.array(self._along_x)]


def grey_range(image: Floats) -> tuple[float, float]:
    """Return black and white for a view, so that a dense inclusion does not darken the part."""
    coarse = np.minimum(image.shape[::-1], 64)  # in which noise counts for little
    some = cv2.resize(image, coarse.tolist(), interpolation=cv2.INTER_AREA)
    black, bright = np.quantile(some, [0.02, 0.998])
    above = some[some > black + 0.08 * (bright - black)] - black
    host = np.quantile(above, 0.7) if above.size else 1.0
    return float(black), float(black + min(1.2 * (bright - black), 2.5 * host))
