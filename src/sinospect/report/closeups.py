"""The slices through each defect, gathered in one pass and laid out as tiles of a picture."""

import math
from typing import Any

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints
from sinospect.defects.measures import Measures
from sinospect.report.page import encoded

_PIXELS = 7_000_000
"""Tiles of this many pixels in all take 2 to 3 MB."""
_LEAST_SIDE, _USUAL_SIDE, _WIDE_SIDE, _MOST_WIDE = 16, 48, 160, 16


class Sheet:
    """Tiles of `side` pixels for some defects: across z and, with 3 `planes`, across y and x."""

    def __init__(self, measures: Measures, chosen: Ints, side: int, planes: int) -> None:
        voxels, self.chosen, self.side = measures.voxels, chosen, side
        spacing, shape = np.array(voxels.spacing), np.array(voxels.shape)[:, None]
        self._centres = np.rint(measures.centres[chosen]).astype(int).clip(0, shape[:, 0] - 1)
        reach = _reach(measures)[chosen]
        self.window_px = np.maximum(2.6 * reach + 8, side)
        offsets = (np.arange(side) - side // 2) * self.window_px[:, None] / side
        self._near = abs(offsets) <= reach[:, None] + 3
        places = self._centres[..., None] + np.rint(offsets[:, None] / spacing[:, None]).astype(int)
        self._inside, self._places = (places >= 0) & (places < shape), places.clip(0, shape - 1)
        self._grey = np.zeros((len(chosen), planes, side, side), np.float32)
        self._own = np.zeros(self._grey.shape, bool)
        self.wanted = np.unique(self._places[:, 0] if planes > 1 else self._centres[:, 0]).tolist()
        self._by_slice = np.argsort(self._places[:, 0], axis=None, kind="stable")
        self._starts = (
            self._places[:, 0].ravel()[self._by_slice].searchsorted(range(shape[0, 0] + 1))
        )

    def add(self, z: int, page: np.ndarray, labels: Ints) -> None:
        """Take what the tiles need of slice `z`, and of its labels."""
        rows, columns = self._places[:, 1], self._places[:, 2]
        k = np.flatnonzero(self._centres[:, 0] == z)
        at = rows[k, :, None], columns[k, None]
        self._grey[k, 0], self._own[k, 0] = page[at], labels[at] == self.chosen[k, None, None] + 1
        k, line = np.divmod(self._by_slice[self._starts[z] : self._starts[z + 1]], self.side)
        sides = (self._centres[k, 1:2], columns[k]), (rows[k, ::-1], self._centres[k, 2:])
        for plane, at in zip(range(1, self._grey.shape[1]), sides, strict=False):
            self._grey[k, plane, line] = page[at]
            self._own[k, plane, line] = labels[at] == self.chosen[k, None] + 1

    @property
    def data(self) -> dict[str, Any]:
        """The grey tiles and the defects' masks, with `across` tiles in each row of the picture."""
        planes, (z, row, column) = self._grey.shape[1], self._inside.swapaxes(0, 1)
        pairs = ((row, column), (z, column), (z, row[:, ::-1]))[:planes]
        inside = np.stack([down[:, :, None] & right[:, None] for down, right in pairs], axis=1)
        # Each defect gets the grey scale of its own surroundings, so that a faint one shows.
        near = inside & (self._near[:, :, None] & self._near[:, None])[:, None]
        within: dict[str, Any] = {"axis": (1, 2, 3), "keepdims": True, "where": near}
        mean, spread = self._grey.mean(**within), 3 * self._grey.std(**within)
        low = np.maximum(self._grey.min(initial=np.inf, **within), mean - spread)
        high = np.minimum(self._grey.max(initial=-np.inf, **within), mean + spread)
        levels = (self._grey - low) * (205 / np.where(high > low, high - low, np.inf)) + 20
        grey = (levels.clip(0, 255) * inside).astype(np.uint8)
        across = planes * math.ceil(math.sqrt(len(grey) / planes))
        quality = 72 if grey.size < _PIXELS / 2 else 45
        return {
            "side": self.side,
            "across": across,
            "grey": encoded(_tiled(grey, across), ".jpg", cv2.IMWRITE_JPEG_QUALITY, quality),
            "mask": encoded(
                _tiled((self._own & inside).view(np.uint8), across),
                ".png",
                *(cv2.IMWRITE_PNG_BILEVEL, 1, cv2.IMWRITE_PNG_COMPRESSION, 6),
            ),
        }


def sheets(measures: Measures, count: int, planes: int, room: float) -> list[Sheet]:
    """Return empty sheets for the first `count` defects. The widest few get larger tiles."""
    order = np.argsort(-(reach := _reach(measures)[:count]), kind="stable")
    wide = min(math.ceil(_MOST_WIDE * room), np.count_nonzero(reach > _USUAL_SIDE / 2))
    side = 8 * int(math.sqrt(_PIXELS * room / planes / max(count, 1)) / 8)
    groups = (order[:wide], _WIDE_SIDE), (order[wide:], min(max(side, _LEAST_SIDE), _USUAL_SIDE))
    return [Sheet(measures, np.sort(some), side, planes) for some, side in groups if len(some)]


def _reach(measures: Measures) -> Floats:
    """Return how far in px each defect's box reaches from its centre."""
    farthest = np.maximum(measures.high - measures.centres, measures.centres - measures.low) + 0.5
    return (farthest * measures.voxels.spacing).max(axis=1)


def _tiled(tiles: Ints, across: int) -> Ints:
    side = tiles.shape[-1]
    tiles = tiles.reshape(-1, side, side)
    tiles = np.pad(tiles, ((0, -len(tiles) % across), (0, 0), (0, 0)))
    return tiles.reshape(-1, across, side, side).swapaxes(1, 2).reshape(-1, across * side)
