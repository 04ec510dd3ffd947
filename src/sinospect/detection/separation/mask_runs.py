"""A mask as runs of rays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Runs:
    """The view and the two edges of each run, from top to bottom and from left to right."""

    view: Ints
    lower: Floats
    upper: Floats
    views: int

    @classmethod
    def of(cls, mask: Mask) -> Self:
        """Specks and pinholes, which a network's mask has and a true one has not, are removed."""
        clean = cv2.medianBlur(np.ascontiguousarray(mask).view(np.uint8), 3).view(np.int8)
        view, column = np.nonzero(np.diff(clean, axis=1, prepend=0, append=0))
        return cls(view[::2], column[::2] - 0.5, column[1::2] - 0.5, len(mask))

    def by_view(self) -> Iterator[Ints]:
        """Yield the indices of each view's runs."""
        yield from np.split(np.arange(len(self.view)), self.view.searchsorted(range(1, self.views)))
