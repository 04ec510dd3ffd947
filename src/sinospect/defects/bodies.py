"""Joining the sections that the rows of a volume show into 3D defects."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.defects import Defect
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import cover
from sinospect.volumes.pieces import connected

_ROWS_BRIDGED = 2
"""A defect that is missed in one row stays one defect."""


@dataclass(frozen=True, eq=False)
class Section:
    row: int
    defect: Defect
    outline: Floats


@dataclass(frozen=True, kw_only=True)
class Body(Defect):
    """A defect in a volume. `z_px` is a detector row, and `radius_px` that of the equal ball.

    Length, width and orientation are those of its shadow along z, and `area_px2` is that of its
    largest section. `sphericity` is the equal ball's surface over its own.
    """

    volume_px3: float
    height_px: float
    sphericity: float
    sections: tuple[Section, ...] = field(repr=False, compare=False)

    @property
    def largest(self) -> Section:
        return max(self.sections, key=lambda section: section.defect.radius_px)

    @property
    def area_px2(self) -> float:
        return self.largest.defect.area_px2


def join(sections: Sequence[Section]) -> list[Body]:
    """Join sections of one kind that overlap in neighbouring rows."""
    by_row = defaultdict(list)
    for index, section in enumerate(sections):
        by_row[section.row, section.defect.kind].append(index)
    boxes = np.array([[s.outline.min(axis=0), s.outline.max(axis=0)] for s in sections])
    links: list[tuple[int, int]] = []
    for index, section in enumerate(sections):
        for back in range(1, _ROWS_BRIDGED + 1):
            earlier = np.array(by_row.get((section.row - back, section.defect.kind), []), dtype=int)
            low, high = boxes[index]
            near = earlier[((boxes[earlier, 0] < high) & (boxes[earlier, 1] > low)).all(axis=1)]
            touching = [int(k) for k in near if _overlap(section.outline, sections[k].outline)]
            links += [(index, other) for other in touching]
            if touching:
                break
    groups, count = connected(len(sections), *np.array(links, dtype=int).reshape(-1, 2).T)
    bodies: list[list[Section]] = [[] for _ in range(count)]
    for group, section in zip(groups, sections, strict=True):
        bodies[group].append(section)
    return list(map(_measure, bodies))


def _overlap(one: Floats, other: Floats) -> bool:
    """Rods that only touch side by side share too little to count."""
    grid = Grid.around(np.concatenate([one, other]), 1)
    first, second = cover(grid, one), cover(grid, other)
    return bool((first & second).sum() > 0.2 * min(first.sum(), second.sum()))


def _measure(sections: list[Section]) -> Body:
    rows = np.array([section.row for section in sections])
    areas = np.array([section.defect.area_px2 for section in sections])
    centres = np.array([(section.defect.x_px, section.defect.y_px) for section in sections])
    rims = [cv2.arcLength(section.outline.astype(np.float32), True) for section in sections]
    seen, span = np.unique(rows), np.arange(rows.min(), rows.max() + 1)

    def in_each_row(values: Floats) -> Floats:
        return np.interp(span, seen, np.bincount(seen.searchsorted(rows), values))

    area, rim = in_each_row(areas), in_each_row(np.array(rims))
    x, y = (in_each_row(areas * along) / area for along in centres.T)
    volume = float(area.sum())
    # Between two rows the surface rises by one px, and spreads by the area that they do not share.
    middle_rim = (rim[1:] + rim[:-1]) / 2
    slid = np.hypot(np.diff(x), np.diff(y)) * 2 * middle_rim / np.pi
    surface = np.hypot(middle_rim, np.hypot(np.diff(area), slid)).sum()
    surface += np.hypot(area[[0, -1]], rim[[0, -1]] / 2).sum()
    radius = (3 * volume / (4 * np.pi)) ** (1 / 3)
    points = np.concatenate([section.outline for section in sections]).astype(np.float32)
    shadow = Defect.from_outline("void", cv2.convexHull(points)[:, 0].astype(float))
    scores = sorted(section.defect.score for section in sections)
    return Body(
        kind=sections[0].defect.kind,
        x_px=float(x @ area / volume),
        y_px=float(y @ area / volume),
        z_px=float(span @ area / volume),
        radius_px=radius,
        length_px=shadow.length_px,
        width_px=shadow.width_px,
        orientation_deg=shadow.orientation_deg,
        contrast=float(np.average([s.defect.contrast for s in sections], weights=areas)),
        score=float(np.mean(scores[-3:])),
        volume_px3=volume,
        height_px=float(len(span)),
        sphericity=float(min(1.0, 4 * np.pi * radius**2 / surface)),
        sections=tuple(sections),
    )
