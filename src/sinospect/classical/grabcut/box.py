"""A box of pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Mask
from sinospect.errors import InputError

SMALLEST_SIDE = 4


class Box(NamedTuple):
    """Columns x0 to x1 and rows y0 to y1, from the top left corner. x1 and y1 are left out."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def within(cls, corners: Sequence[float], shape: tuple[int, ...]) -> "Box":
        if len(corners) != 4 or not np.isfinite(corners).all():
            raise InputError(f"the box {corners} is not four numbers; give X0,Y0,X1,Y1")
        box = cls(*(round(float(value)) for value in corners))
        text = ",".join(map(str, box))
        if min(box) < 0 or max(box[::2]) > shape[1] or max(box[1::2]) > shape[0]:
            raise InputError(
                f"the box {text} reaches outside the image; "
                f"keep x within 0..{shape[1]} and y within 0..{shape[0]}"
            )
        if min(box.size) < SMALLEST_SIDE:
            raise InputError(
                f"the box {text} is reversed, or under {SMALLEST_SIDE} px wide or high; "
                "give X0,Y0,X1,Y1: the top left corner, then the bottom right"
            )
        return box

    @classmethod
    def around(cls, mask: Mask) -> "Box":
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        return cls(x, y, x + width, y + height)

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        return self.x1 - self.x0, self.y1 - self.y0

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    def grown(self, share: ArrayLike, shape: tuple[int, ...]) -> "Box":
        """Move each side out by a share of the size, or by its own of four, within the image."""
        moves = np.ceil(np.multiply(share, self.size * 2)) * [-1, -1, 1, 1]
        return Box(*map(int, np.clip(moves + self, 0, (shape[1], shape[0]) * 2)))

    def mask(self, shape: tuple[int, ...]) -> Mask:
        inside = np.zeros(shape[:2], bool)
        inside[self.window] = True
        return inside
