"""Pictures with marks on them."""

from collections.abc import Mapping

import cv2
import numpy as np
from markupsafe import Markup

from sinospect.arrays import Floats, Mask
from sinospect.classical.grey import to_bytes
from sinospect.report.page import encoded

GREEN, RED, YELLOW = "#2fe06a", "#ff4d3d", "#ffc933"
_SIDE, _FRACTION_BITS = 720, 4


class Canvas:
    """An image as a picture of the report's size. It covers `shape`, whose px points are in."""

    def __init__(self, image: np.ndarray, shape: tuple[int, ...] | None = None) -> None:
        sides = (shape or image.shape)[1::-1]
        self.zoom = _SIDE / max(sides)
        self._size = [max(1, round(self.zoom * side)) for side in sides]
        self._scale = np.divide(self._size, sides)
        exact = image if image.dtype == np.uint8 else image.astype(np.float32, copy=False)
        kind = cv2.INTER_AREA if max(image.shape) > _SIDE else cv2.INTER_LINEAR
        small = to_bytes(cv2.resize(exact, self._size, interpolation=kind))
        self.picture = small if small.ndim == 3 else cv2.cvtColor(small, cv2.COLOR_GRAY2RGB)

    def lines(self, paths: Floats, colour: str, width: int = 2) -> None:
        """Draw each of the paths (n, k, 2) as a closed line."""
        places = np.rint(((paths + 0.5) * self._scale - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
        rgb = _rgb(colour)
        cv2.polylines(self.picture, list(places), True, rgb, width, cv2.LINE_AA, _FRACTION_BITS)

    def discs(self, centres: Floats, colour: str, width: float) -> None:
        self.lines(centres[:, None].repeat(2, axis=1), colour, max(2, round(width)))

    def border(self, mask: np.ndarray, colour: str) -> None:
        inside = cv2.resize(
            mask.astype(np.uint8), self._size, interpolation=cv2.INTER_NEAREST_EXACT
        )
        self.picture[cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0] = _rgb(
            colour
        )

    @property
    def uri(self) -> str:
        """The picture as a JPEG whose thin coloured lines stay sharp."""
        options = [cv2.IMWRITE_JPEG_QUALITY, 90]
        options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
        return encoded(self.picture[..., ::-1], ".jpg", *options)

    def figure(self, caption: str, key: str = "") -> Markup:
        html = Markup('<figure><img src="{0}" alt="{1}"><figcaption>{1}. {2}</figcaption></figure>')
        return html.format(self.uri, caption, key)


def overlay(grey: Floats, limits: tuple[float, float], masks: Mapping[str, Mask]) -> Canvas:
    """Draw a slice, with each mask's border in the colour that keys it."""
    low, high = map(float, limits)
    scaled = np.nan_to_num((grey.astype(np.float32).clip(low, high) - low) / (high - low or 1))
    canvas = Canvas((scaled * 255).astype(np.uint8))
    for colour, mask in masks.items():
        canvas.border(mask, colour)
    return canvas


def _rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))
