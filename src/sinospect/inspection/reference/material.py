"""The reference part's attenuation, and its surfaces as points."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter, map_coordinates

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.inspection.reference.frames import scatter
from sinospect.inspection.reference.pose import Pose
from sinospect.tomography.geometry import Grid

FAINTEST = 0.035
"""The share of their attenuation by which two good parts are allowed to differ."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Material:
    """A smoothed reconstruction (z, y, x), in attenuation per px.

    Attributes:
        level: The attenuation of the commonest material.
        noise: The change from one voxel to the next that noise gives.
        inside: (n, 3): a sample of the points (x, y, z) within the part.
        points: (n, 3): points on every surface between two materials, or a material and air.
        normals: (n, 3): their unit vectors towards the denser side.
        weights: The attenuation that each adds if its surface moves by 1 px.
    """

    slices: Floats
    grid: Grid
    level: float
    noise: float
    inside: Floats
    points: Floats
    normals: Floats
    weights: Floats

    @classmethod
    def of(cls, slices: Floats, grid: Grid) -> Self:
        """Take over a reconstruction, which is smoothed in place."""
        flat = len(slices) == 1
        gaussian_filter(slices, (0 if flat else 0.7, 0.7, 0.7), output=slices, mode="nearest")
        stride = max(1, round((slices.size / 2**17) ** (1 / 2 if flat else 1 / 3)))
        some = slices[:: min(stride, -(-len(slices) // 16)), ::stride, ::stride]
        steps = slices[:: -(-len(slices) // 16), ::stride]
        steps = (steps[..., 2:] - steps[..., :-2]) / 2
        noise = scatter(steps[steps != 0])
        level = _commonest_level(some[some > 4 * noise])
        z, row, column = np.nonzero(some > level / 2)
        z = z * min(stride, -(-len(slices) // 16))
        inside = np.column_stack([grid.to_points(np.column_stack([column, row]) * stride), z])
        spacing = 1 if len(slices) < 16 else 2
        found = _surfaces(slices, max(0.07 * level, 4.5 * noise), spacing)
        return cls(
            slices=slices,
            grid=grid,
            level=level,
            noise=2 * noise,
            inside=inside,
            points=np.column_stack([grid.to_points(found[:, [2, 1]]), found[:, 0]]),
            normals=found[:, [5, 4, 3]] * (1, -1, 1),
            weights=found[:, 6].copy(),
        )

    def at(self, points: Floats, pose: Pose) -> Floats:
        """Return the attenuation at points (n, 3) of the part in a pose."""
        points = pose.to_reference(points)
        column, row = self.grid.to_pixels(points[:, :2]).T
        return map_coordinates(self.slices, [points[:, 2], row, column], order=1, mode="nearest")

    def about(self, points: Floats, pose: Pose) -> Floats:
        """Return the attenuation that a void would lack at points, even at those by a surface."""
        steps = 2.5 * np.concatenate([np.eye(3), -np.eye(3), np.zeros((1, 3))])
        return np.max([self.at(points + step, pose) for step in steps], axis=0).clip(0, self.level)

    def page(self, pose: Pose, z: int) -> Floats:
        """Return slice `z` of the part in a pose."""
        corners = np.array([[0, 0], [1, 0], [0, 1]], dtype=np.float32)
        sources = pose.to_reference(np.column_stack([self.grid.to_points(corners), [z] * 3]))
        matrix = np.linalg.solve(np.c_[corners, [1] * 3], self.grid.to_pixels(sources[:, :2])).T
        low, past = divmod(float(np.clip(sources[0, 2], 0, len(self.slices) - 1)), 1)
        one, other = self.slices[int(low)], self.slices[int(np.ceil(low + past))]
        return cv2.warpAffine(
            one + np.float32(past) * (other - one),
            matrix,
            self.grid.shape[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        )


def _commonest_level(values: Floats) -> float:
    """Return the attenuation that holds the median of the mass, leaving dense inserts aside."""
    if values.size < 8:
        raise InputError("no part shows in it above the noise; check its angles and its exposure")
    ranked = np.sort(values)
    rough = ranked[np.searchsorted(ranked.cumsum(dtype=float), 0.3 * ranked.sum(dtype=float))]
    return float(np.median(ranked[ranked > rough / 2]))


@njit(nogil=True, cache=True, fastmath=True)
def _surfaces(slices: Floats, least: float, spacing: int) -> Floats:
    """List (z, row, column), the normal and the weight wherever the gradient peaks.

    A peak is sought along the axis nearest to the normal, on every `spacing`-th line.
    """
    depth, height, width = slices.shape
    found, line, slope = [], np.empty(9), np.empty(3)
    for z in range(depth):
        below, above = slices[max(z - 1, 0)], slices[min(z + 1, depth - 1)]
        for y in range(4, height - 4):
            for x in range(4, width - 4):
                slope[0] = (above[y, x] - below[y, x]) / 2
                slope[1] = (slices[z, y + 1, x] - slices[z, y - 1, x]) / 2
                slope[2] = (slices[z, y, x + 1] - slices[z, y, x - 1]) / 2
                size = np.sqrt(slope[0] ** 2 + slope[1] ** 2 + slope[2] ** 2)
                if size < least:
                    continue
                axis = np.abs(slope).argmax()
                dz, dy, dx = int(axis == 0), int(axis == 1), int(axis == 2)
                if z * (1 - dz) % spacing or y * (1 - dy) % spacing or x * (1 - dx) % spacing:
                    continue
                for k in range(-4, 5):
                    page = min(max(z + k * dz, 0), depth - 1)
                    line[k + 4] = np.sign(slope[axis]) * slices[page, y + k * dy, x + k * dx]
                before, here, after = line[4] - line[2], line[5] - line[3], line[6] - line[4]
                if here <= before or here < after:
                    continue
                past = (after - before) / (2 * (2 * here - before - after))
                area = spacing**2 * size / abs(slope[axis])
                nz, ny, nx = slope[0] / size, slope[1] / size, slope[2] / size
                step = line[4:].max() - line[:5].min()
                found.append((z + past * dz, y + past * dy, x + past * dx, nz, ny, nx, step * area))
    table = np.empty((len(found), 7))
    for number, point in enumerate(found):
        table[number] = point
    return table
