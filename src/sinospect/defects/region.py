"""What every way of detecting returns: the defects as voxels, and the part that holds them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.defects.defect import Kind
from sinospect.tomography.geometry import Grid
from sinospect.volumes.volume import Volume


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Region:
    """One defect, as a box of voxels on the grid of the reconstructed slices.

    Attributes:
        corner: The (slice, row, column) of the box's first voxel. Slices count from the first
            detector row that is used. The box lies within the grid.
        mask: (slices, rows, columns): the voxels within the defect's border, of which there is at
            least one. They give its extent, depth, gap, shape and label.
        share: How much of each voxel of the box the defect fills, so that the sum is its true
            size even if it is thinner than the blur. It gives the size and the centre. None
            stands for the mask.
        contrast: Its attenuation per px, less that of its surroundings.
        outline: (n, 2): in a single slice, its border as x and y in px. If there is one, it gives
            the centre, the size and the extents.
    """

    kind: Kind
    corner: tuple[int, int, int]
    mask: Mask
    share: Floats | None = None
    contrast: float = float("nan")
    score: float = 1.0
    outline: Floats | None = None

    def __repr__(self) -> str:
        return f"Region({self.kind}, {np.count_nonzero(self.mask)} voxels from {self.corner})"

    @property
    def box(self) -> tuple[slice, ...]:
        """Where its mask lies in the volume."""
        return tuple(slice(a, a + n) for a, n in zip(self.corner, self.mask.shape, strict=True))

    @cached_property
    def size(self) -> float:
        """Its volume in voxels, which in a single slice is its area."""
        if self.outline is not None:
            size = cv2.contourArea((self.outline - self.outline[0]).astype(np.float32))
        else:
            size = 0.0 if self.share is None else float(self.share.sum(dtype=float))
        return size if size > 0 else float(np.count_nonzero(self.mask))

    @classmethod
    def from_outline(
        cls,
        kind: Kind,
        outline: Floats,
        grid: Grid,
        *,
        contrast: float = float("nan"),
        score: float = 1.0,
        z: int = 0,
    ) -> Self:
        """Return the region in slice `z` within the polygon `outline` (n, 2), of x and y in px."""
        pixels = grid.to_pixels(outline)
        last = np.array(grid.shape[::-1]) - 1
        low = np.rint(pixels.min(axis=0)).clip(0, last).astype(int)
        high = np.rint(pixels.max(axis=0)).clip(0, last).astype(int)
        share = _covered(pixels - low, *(high - low + 1)[::-1])
        mask = share >= 0.5
        if share.sum() < 0.4 * np.count_nonzero(share > 0.01) or not mask.any():  # too thin
            mask = share >= share.max() / 4
        return cls(
            kind=kind,
            corner=(z, int(low[1]), int(low[0])),
            mask=mask[None],
            share=share[None],
            contrast=contrast,
            score=score,
            outline=outline,
        )


def _covered(pixels: Floats, rows: int, columns: int, lines: int = 4) -> Floats:
    """Return the share of each pixel within a polygon, measured along some `lines` in each row."""
    heights = (np.arange(rows * lines)[:, None] + 0.5) / lines - 0.5
    (x, y), (to_x, to_y) = pixels.T, np.concatenate([pixels[1:], pixels[:1]]).T
    line, edge = np.nonzero((y <= heights) != (to_y <= heights))
    rise = (to_y - y)[edge]
    crossings = x[edge] + (heights[line, 0] - y[edge]) / rise * (to_x - x)[edge]
    beyond, column = np.modf((crossings + 0.5).clip(0, columns))
    places, sign = line // lines * (columns + 2) + column.astype(int), np.sign(rise) / lines
    size = rows * (columns + 2)
    steps = np.bincount(places, sign * (1 - beyond), size)
    steps = steps + np.bincount(places + 1, sign * beyond, size)
    return abs(steps.reshape(rows, -1).cumsum(axis=1)[:, :columns]).astype(np.float32)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Findings:
    """What a way of detecting found in a scan, not yet measured.

    Attributes:
        regions: The defects, in any order.
        part: bool, on the regions' grid: the part with its defects filled in. It is read once,
            slice by slice, and may be a `SliceSpool`'s volume.
        slices: The reconstruction on the same grid, for the report: `Volume.of(image)`, or a
            `SliceSpool`'s volume. With None, the report reconstructs the scan again.
        doubts: Plain sentences on what could not be judged, besides the scan's own.
        detectable_diameter_px: The smallest empty void that would be found nine times in ten in
            the worst part of the object, or None if that is not known.
        unread_rows: Detector rows that held no usable values, besides those that the scan names.
        details: Anything more for `result.json`, as plain JSON.
    """

    regions: tuple[Region, ...]
    part: Volume
    slices: Volume | None = None
    doubts: tuple[str, ...] = ()
    detectable_diameter_px: float | None = None
    unread_rows: tuple[int, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Findings({len(self.regions)} regions in {self.part.shape}, doubts={self.doubts})"
