"""Lines across the border of each candidate, and the statistics of the grey along them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints, Mask
from sinospect.detection.search.groups import FACES, Groups, clamped, is_deep, place

_LINES = 32
_DISTANCES = np.array([-3, -1.5, -0.5, 0.5, 1.5, 3, 5, 8])
CORE, INSIDE, RIM, BESIDE, OUTSIDE, NEAR, FAR, FARTHEST = range(len(_DISTANCES))
PERCENTILES = (5, 25, 50, 75, 95)
PROFILES = ("near", "far", "farthest", "edge", "flank", "fall")
"""Three greys outside the border, then three steps across it."""
_OUTER = (NEAR, FAR, FARTHEST, BESIDE, OUTSIDE, NEAR)
_INNER = (-1, -1, -1, RIM, INSIDE, CORE)


@dataclass(frozen=True, eq=False)
class Crossings:
    """For each group, as flat indices: `lines` (n, distances, lines), and `cores` within it.

    `half_widths` are in voxels, and `faces` (n, 2) counts the border's within slices and between.
    """

    lines: Ints
    cores: Ints
    half_widths: Floats
    faces: Floats

    @classmethod
    def of(cls, groups: Groups, reaches: Floats) -> Self:
        """`reaches` stretches the lines across a blurred group's border."""
        count, stamps = len(groups), np.zeros(groups.shape, np.uint8)
        lines, cores = (
            np.empty((count, len(_DISTANCES), _LINES), int),
            np.empty((count, _LINES), int),
        )
        chords, faces = np.empty((count, _LINES)), np.zeros((count, 2))
        border = np.empty(6 * groups.sizes.max(initial=0), int)
        _cross(groups.voxels, groups.starts, reaches, stamps, border, lines, cores, chords, faces)
        chords.sort()
        return cls(lines, cores, (chords[:, _LINES // 2 - 1] + chords[:, _LINES // 2]) / 4, faces)

    def profiles(self, grey: Floats, signs: Ints, air: Mask) -> Floats:
        """Return (n, PROFILES, PERCENTILES) along the border, as if each group were the brighter.

        Lines that end in the air are left out, unless few others remain.
        """
        table = np.empty((len(signs), len(PROFILES), _LINES), np.float32)
        picks = np.empty((len(signs), len(PROFILES), len(PERCENTILES)), int)
        _profiles(grey.ravel(), air.ravel(), self.lines, signs, table, picks)
        table.sort()
        return table.take(picks)

    def shares(self, mask: Mask) -> Floats:
        """Return (n, distances): the share of the lines that lie in a mask."""
        return mask.take(self.lines) @ np.full(_LINES, 1 / _LINES)

    def turned_contrasts(self, grey: Floats, axis: tuple[float, float]) -> Floats:
        """Return (2, n): each group's contrast when turned just clear of itself about the axis.

        A ring has the same contrast there, and a defect has none.
        """
        steps = np.empty((2, len(self.lines), _LINES), np.float32)
        _turn(grey, self.lines, complex(*axis[::-1]), steps)
        steps.sort()
        return steps[..., _LINES // 4 : -_LINES // 4].sum(axis=-1) / (_LINES // 2)


@njit(nogil=True, cache=True)
def _profiles(
    grey: Floats, air: Mask, lines: Ints, signs: Ints, table: Floats, picks: Ints
) -> None:
    """`picks` are the flat places of the percentiles, once the rows of `table` are sorted."""
    for group in range(len(lines)):
        for row in range(len(_OUTER)):
            outer, inner, valid = lines[group, _OUTER[row]], lines[group, _INNER[row]], 0
            for k in range(_LINES):
                valid += not air[outer[k]]
            for k in range(_LINES):
                value = grey[outer[k]] if _INNER[row] < 0 else grey[inner[k]] - grey[outer[k]]
                left_out = valid >= 4 and air[outer[k]]
                table[group, row, k] = np.inf if left_out else signs[group] * value
            for k in range(len(PERCENTILES)):
                rank = round(((valid if valid >= 4 else _LINES) - 1) * PERCENTILES[k] / 100)
                picks[group, row, k] = (group * len(_OUTER) + row) * _LINES + rank


@njit(nogil=True, cache=True, fastmath=True)
def _turn(grey: Floats, lines: Ints, axis: complex, steps: Floats) -> None:
    shape, values = grey.shape, grey.ravel()
    slices, points = np.empty((2, _LINES), np.intp), np.empty((2, _LINES), np.complex128)
    for group in range(len(lines)):
        middle, low, high = 0j, np.pi, -np.pi
        for k in range(_LINES):
            for side in range(2):
                z, y, x = place(lines[group, NEAR if side else CORE, k], shape)
                slices[side, k], points[side, k] = z, complex(x, y) - axis
            middle += points[1, k]
        for k in range(_LINES):
            point = points[1, k] * middle.conjugate()
            angle = np.arctan2(point.imag, point.real)
            low, high = min(low, angle), max(high, angle)
        turn = complex(np.cos(min(high - low, 1.2)), np.sin(min(high - low, 1.2)))
        for way in range(2):
            turn = turn.conjugate()
            for k in range(_LINES):
                for side in range(2):
                    point = points[side, k] * turn + axis + (0.5 + 0.5j)
                    value = values[
                        clamped(slices[side, k], int(point.imag), int(point.real), shape)
                    ]
                    steps[way, group, k] = steps[way, group, k] - value if side else value


@njit(nogil=True, cache=True, fastmath=True)
def _cross(
    voxels: Ints,
    starts: Ints,
    reaches: Floats,
    stamps: Ints,
    border: Ints,
    lines: Ints,
    cores: Ints,
    chords: Floats,
    faces: Floats,
) -> None:
    """Lay lines along the normals of faces spread over each border, and pick voxels within."""
    shape, members = stamps.shape, stamps.ravel()
    deep = 2 if shape[0] > 1 else 0
    for group in range(len(starts) - 1):
        own, count = voxels[starts[group] : starts[group + 1]], 0
        for voxel in own:
            members[voxel] = 1
        for voxel in own:
            if is_deep(members, voxel, shape):
                continue
            z, y, x = place(voxel, shape)
            for k in range(len(FACES)):
                near = clamped(z + FACES[k, 0], y + FACES[k, 1], x + FACES[k, 2], shape)
                if not members[near]:
                    border[count] = 6 * voxel + k
                    faces[group, k // 4] += 1
                    count += 1
        if not count:
            border[0], count = 6 * own[0], 1
        for line in range(_LINES):
            cores[group, line] = own[len(own) * line // _LINES]
            # The golden ratio keeps the picks from falling in step with the rows.
            face = border[int(count * (line + line * 0.618034 % 1) / _LINES)]
            z, y, x = place(face // 6, shape)
            fz, fy, fx = FACES[face % 6, 0], FACES[face % 6, 1], FACES[face % 6, 2]
            nz, ny, nx = 3.0 * fz, 3.0 * fy, 3.0 * fx
            for dz in range(-deep, deep + 1, 2):
                for dy in range(-2, 3):
                    for dx in range(-2, 3):
                        if members[clamped(z + dz, y + dy, x + dx, shape)]:
                            nz, ny, nx = nz - dz, ny - dy, nx - dx
            norm = max(np.sqrt(nz * nz + ny * ny + nx * nx), 1e-6)
            nz, ny, nx, chord = nz / norm, ny / norm, nx / norm, 1
            while chord < 40:
                u, v, w = round(z - chord * nz), round(y - chord * ny), round(x - chord * nx)
                if not members[clamped(u, v, w, shape)]:
                    break
                chord += 1
            chords[group, line] = chord
            for k in range(len(_DISTANCES)):
                t = max(_DISTANCES[k] * reaches[group], -chord / 2) + 0.5
                u, v, w = round(z + t * nz), round(y + t * ny), round(x + t * nx)
                lines[group, k, line] = clamped(u, v, w, shape)
        for voxel in own:
            members[voxel] = 0
