"""From fitted ellipsoids to defects, as regions on the grid of the slices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from sinospect.arrays import Floats, Ints
from sinospect.defects.region import Region
from sinospect.inspection.reference.ellipsoids import Ellipsoid
from sinospect.tomography.geometry import Grid

_THINNEST_PX = 0.75
"""A thinner half-axis is drawn this thick and fainter, so that its voxels hang together."""
_GAP_PX = 1.0


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Patch:
    """The attenuation (z, y, x) that a defect adds, in a box of voxels that starts at `corner`."""

    corner: Ints
    added: Floats

    @classmethod
    def of(cls, group: list[Ellipsoid], grid: Grid, depth: int) -> Self:
        """Draw some ellipsoids in a volume of `depth` slices."""
        ends = np.array([_box(each, grid) for each in group])
        last = np.array([depth, *grid.shape]) - 1
        low = (np.floor(ends[:, 0].min(axis=0)) - 1).clip(0, last).astype(int)
        high = (np.ceil(ends[:, 1].max(axis=0)) + 1).clip(0, last).astype(int)
        patch = cls(corner=low, added=np.zeros(high - low + 1, np.float32))
        points = patch.points(grid)
        for each in group:
            drawn = each.resized(np.maximum(each.half_axes, _THINNEST_PX))
            inverse = np.linalg.inv(drawn.shape).astype(np.float32)
            unit = (points[..., : len(inverse)] - each.centre.astype(np.float32)) @ inverse
            reach = np.sqrt(np.einsum("...i,...i", unit, unit)) + 1e-6
            normal = unit @ inverse
            steepness = np.sqrt(np.einsum("...i,...i", normal, normal)) / reach + 1e-6
            cover = (0.5 + (1 - reach) / steepness).clip(0, 1)
            patch.added[:] += cover * (each.mass / max(drawn.volume, cover.sum()))
        return patch

    def points(self, grid: Grid) -> Floats:
        """(z, y, x, 3): the place of each voxel, as (x, y, z) in px."""
        z, row, column = np.indices(self.added.shape) + self.corner.reshape(3, 1, 1, 1)
        return np.stack([grid.left + column, grid.top - row, z], axis=-1, dtype=np.float32)

    def region(self, score: float, contrast: float | None = None) -> Region | None:
        """Its contrast is by default the one that holds the median of its mass."""
        sign = np.sign(self.added.sum())
        sizes = np.maximum(sign * self.added, 0)
        ranked = np.sort(sizes[sizes > 0])
        if not ranked.size:
            return None
        typical = float(ranked[np.searchsorted(ranked.cumsum(), 0.5 * ranked.sum())])
        full = abs(contrast or typical)
        return Region(
            kind="void" if sign < 0 else "inclusion",
            corner=tuple(self.corner.tolist()),
            mask=sizes >= 0.45 * min(typical, full),
            share=sizes / full,
            contrast=float(sign * full),
            score=score,
        )


def _box(ellipsoid: Ellipsoid, grid: Grid) -> Floats:
    """(2, 3): the least and the greatest (z, row, column) that it reaches."""
    x, y, z = np.append(ellipsoid.centre, 0)[:3]
    spans = np.append(np.linalg.norm(ellipsoid.shape, axis=0) + _THINNEST_PX, 0)[2::-1]
    return np.array([z, grid.top - y, x - grid.left]) + np.outer([-1, 1], spans)


def groups(found: list[Ellipsoid]) -> list[list[Ellipsoid]]:
    """Join the ellipsoids that are pieces of one defect."""
    joined = np.zeros((len(found), len(found)), dtype=bool)
    centres = np.array([each.centre for each in found])
    longest = np.array([each.half_axes[-1] for each in found])
    for i, one in enumerate(found):
        apart = np.linalg.norm(centres[:i] - one.centre, axis=1)
        for j in np.flatnonzero(apart < 1.5 * (longest[:i] + longest[i]) + 2 * _GAP_PX):
            joined[i, j] = _belong(one, found[j])
    count, labels = connected_components(joined, directed=False)
    return [[found[k] for k in np.flatnonzero(labels == label)] for label in range(count)]


def _belong(one: Ellipsoid, other: Ellipsoid) -> bool:
    """Pieces of one kind belong together if they touch. A long one's ends are less sure.

    A weak piece of the other kind that overlaps a strong one only trims its shape.
    """
    weak, strong = sorted((one, other), key=lambda each: each.gain)
    if one.mass * other.mass < 0 and weak.gain > 0.3 * strong.gain:
        return False
    grown = [
        each.resized(each.half_axes + _GAP_PX / 2 + 0.2 * (each.half_axes - each.half_axes[0]))
        for each in (one, other)
    ]
    first, second = (each.shape @ each.shape for each in grown)
    # The contact function of Perram and Wertheim (J. Comput. Phys. 58, 1985) is under 1 at overlap.
    shares, apart = np.linspace(0.02, 0.98, 25)[:, None, None], one.centre - other.centre
    inverses = np.linalg.inv(first / shares + second / (1 - shares))
    return bool((apart @ inverses @ apart).max() < 1)


def emptied(
    void: Ellipsoid, level: float, weighed: Callable[[Ellipsoid], Ellipsoid], leeway: float
) -> Ellipsoid:
    """Return a void at the size that its mass has if it is empty, unless the data deny that.

    The mass of a small or thin void is known far better than its size. `level` is the attenuation
    about it, and `leeway` the chi-square that may be given up.
    """
    sizes = void.half_axes
    if void.mass >= 0 or level <= 0:
        return void
    factor = -void.mass / level / max(void.volume, 1e-9)
    if sizes[-1] < 2 * sizes[0] + 1:
        sizes = sizes * factor ** (1 / len(sizes))
    elif len(sizes) == 3 and sizes[1] < 2 * sizes[0] + 1:
        sizes = sizes * np.array([factor, factor, 1]) ** 0.5
    else:
        sizes = np.r_[sizes[0] * factor, sizes[1:]]
    empty = void.resized(sizes)
    return empty if void.gain - weighed(empty).gain < leeway else void
