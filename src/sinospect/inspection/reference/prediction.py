"""A part's projections, predicted from the reference's without any reconstruction.

Every ray through a turned and shifted part is a ray of the reference's scan: exactly so in a
parallel or a fan beam, and but for its slope along the axis in a cone. Interpolation therefore
predicts the scan with its beam hardening, scatter and blur.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numba import njit
from scipy import fft

from sinospect.arrays import Floats, Mask
from sinospect.inspection.reference.frames import Beam
from sinospect.inspection.reference.pose import Pose

_TURN = 2 * np.pi
_WIDEST_GAP = 4
"""A gap of more steps than this between two views is not bridged."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RayTable:
    """Line integrals (views, columns, rows) at rising angles within one turn.

    `middle` is the (x, y) at which a cone's ray is matched in height.
    """

    values: Floats
    angles_rad: Floats
    beam: Beam
    middle: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, integrals: Floats, beam: Beam, middle: tuple[float, float], radius: float) -> Self:
        """Tabulate projections (views, rows, columns) of a part within `radius` px of the axis."""
        angles = np.arctan2(beam.normals[:, 1], beam.normals[:, 0]).round(7) % _TURN
        angles, views = np.unique(angles, return_index=True)
        values = np.empty((len(views), *integrals.shape[:0:-1]), dtype=np.float32)
        for place, view in enumerate(views):
            values[place] = integrals[view].T
        table = cls(values=values, angles_rad=angles, beam=beam, middle=middle)
        table = table if beam.cone else table._whole_turn(radius)
        # These columns stand for all the air beyond them, which must not share their noise.
        for column in np.array([0, -1])[table._ends_in_air]:
            table.values[:, column] = table.values[:, column].mean()
        return table

    @cached_property
    def step_rad(self) -> float:
        return float(np.quantile(np.diff(self.angles_rad), 0.75))

    @cached_property
    def _ends_in_air(self) -> Mask:
        """(2,): whether the first and the last column see only air."""
        ends = self.values[:, [0, 1, -2, -1]].reshape(len(self.values), 2, -1).mean(axis=2)
        return np.quantile(ends, 0.9, axis=0) < 0.05 * self.values[::8].mean(axis=2).max()

    def _places(self, directions: Floats, offsets: Floats) -> tuple[Floats, Floats, Mask]:
        """Return the view and the column of lines, and whether each was measured."""
        slant = np.arcsin(np.clip(offsets * self.beam.fan, -0.9, 0.9))
        columns = self.beam.center + offsets / np.cos(slant)
        angles = np.append(self.angles_rad, self.angles_rad[0] + _TURN)
        wanted = (directions + slant - angles[0]) % _TURN + angles[0]
        before = np.searchsorted(angles, wanted, side="right").clip(1, len(angles) - 1) - 1
        past, gap = wanted - angles[before], np.diff(angles)[before]
        bridged = gap < _WIDEST_GAP * self.step_rad
        known = bridged | (np.minimum(past, gap - past) < 0.01 * self.step_rad)
        known &= (columns > -1) | self._ends_in_air[0]
        known &= (columns < self.values.shape[1]) | self._ends_in_air[1]
        return before + np.where(bridged, past / gap, np.rint(past / gap)), columns, known

    def _whole_turn(self, radius: float) -> Self:
        """Average each ray with its opposite, which also completes a half turn or a half field."""
        beam, width = self.beam, self.values.shape[1]
        margin = int(max(0, width - 1 - 2 * beam.center))
        width = max(width + margin, int(2 * beam.center) + 1)
        views = round(_TURN / self.step_rad)
        angles = self.angles_rad[0] + np.arange(views) * (_TURN / views)
        wide = beam._replace(center=beam.center + margin)
        directions, offsets = _lines(angles, np.arange(width) - wide.center, beam.fan)
        values = np.zeros((views, width, self.values.shape[2]), dtype=np.float32)
        total = np.zeros((views, width))
        for turn, side in ((0, 1), (np.pi, -1)):
            places, columns, known = self._places(directions + turn, side * offsets)
            # The weight fades at the detector's ends, so that no seam shows where they overlap.
            room = np.minimum(columns + 1, self.values.shape[1] - columns)
            weight = (room / 8).clip(1e-3, 1) * (known + 1e-6)
            unmoved = np.broadcast_to([0.0, 1.0], (*places.shape, 2)).copy()
            _add_rays(self.values, places, columns, unmoved, weight, values)
            total += weight
        values /= total[..., None]
        # A few lines may be missing, as they are at the rim of a fan over a half turn and a bit.
        whole = (total > 1e-4).mean(axis=1) > 0.9
        if whole.all():
            _keep_bow_tie(values, radius / max(1 - radius * beam.fan, 0.2) ** 1.5)
        elif whole.sum() < views / 4:
            return self
        return replace(self, values=values[whole], angles_rad=angles[whole], beam=wide)

    def predict(self, angles_rad: Floats, across: Floats, pose: Pose) -> tuple[Floats, Mask]:
        """Return a part's rays (views, rows, columns), and which (views, 1, columns) are known.

        `across` lists each column's distance from the axis. `pose`'s fields may have one value
        for each view, as arrays (views, 1).
        """
        beam, across = self.beam, across - pose.center_px
        directions, offsets = _lines(angles_rad, across, beam.fan)
        cos, sin = np.cos(directions), np.sin(directions)
        turned, moved = directions - pose.turn_rad, offsets - pose.x * cos - pose.y * sin
        places, columns, known = self._places(turned, moved)
        rows = np.empty((*places.shape, 2))
        rows[..., 0], rows[..., 1] = -np.asarray(pose.z), 1.0
        if beam.cone:
            depth = self.middle[1] * np.cos(turned) - self.middle[0] * np.sin(turned)
            there = _magnification(moved, depth, beam.cone)
            here = _magnification(offsets, depth + pose.y * cos - pose.x * sin, beam.cone)
            rows[..., 1] = there / here
            rows[..., 0] = beam.center_row * (1 - there / here) - pose.z * there
        rays = np.zeros((*places.shape, self.values.shape[2]), dtype=np.float32)
        _add_rays(self.values, places, columns, rows, np.ones(places.shape), rays)
        return rays.swapaxes(1, 2), known[:, None]


def _lines(angles_rad: Floats, across: Floats, fan: float) -> tuple[Floats, Floats]:
    """Return the direction of each ray's normal, and its distance from the axis."""
    slant = np.arctan(across * fan)
    directions, offsets = np.broadcast_arrays(angles_rad[:, None] - slant, across * np.cos(slant))
    return directions, offsets


def _magnification(offsets: Floats, depth: Floats, cone: float) -> Floats:
    """That of the point `depth` px beyond the one at which its ray comes nearest to the axis."""
    cos = np.sqrt(np.maximum(1 - (offsets * cone) ** 2, 0.1))
    return 1 / (cos * (cos + depth * cone))


def _keep_bow_tie(values: Floats, radius: float) -> None:
    """Remove the noise that changes faster from view to view than any point of the part moves.

    Rattey and Lindgren, IEEE Trans. Acoust. Speech Signal Process. 29(5), 1981.
    """
    views, columns, rows = values.shape
    allowed = 1.1 * radius * np.pi * np.arange(columns) / columns + 12
    keep = np.clip((1.15 - np.arange(views // 2 + 1)[:, None] / allowed) / 0.15, 0, 1)
    for row in range(rows):
        spectrum = fft.rfft(fft.dct(values[..., row]), axis=0) * keep.astype(np.float32)
        values[..., row] = fft.idct(fft.irfft(spectrum, views, axis=0))


@njit(nogil=True, cache=True, fastmath=True, inline="always")
def _cubic(f: float) -> tuple[float, float, float, float]:
    """The weights of Catmull and Rom for four samples, `f` past the second."""
    g = 1 - f
    return (
        -0.5 * f * g * g,
        1 + f * f * (1.5 * f - 2.5),
        1 + g * g * (1.5 * g - 2.5),
        -0.5 * g * f * f,
    )


@njit(nogil=True, cache=True, fastmath=True)
def _add_rays(
    table: Floats, views: Floats, columns: Floats, rows: Floats, weights: Floats, out: Floats
) -> None:
    """Row r of each line of `out` is row `rows[..., 0] + r * rows[..., 1]` of the table."""
    count, width, height = table.shape
    line = np.empty(height, dtype=np.float32)
    for i in range(views.shape[0]):
        for j in range(views.shape[1]):
            column = min(max(columns[i, j], 0.0), width - 1.0)
            view, past = int(views[i, j]), views[i, j] % 1
            taps = _cubic(column % 1)
            line[:] = 0
            for k in range(4):
                place = min(max(int(column) + k - 1, 0), width - 1)
                one, other = table[view % count, place], table[(view + 1) % count, place]
                a = np.float32(weights[i, j] * taps[k] * (1 - past))
                b = np.float32(weights[i, j] * taps[k] * past)
                for r in range(height):
                    line[r] += a * one[r] + b * other[r]
            for r in range(height):
                row = min(max(rows[i, j, 0] + r * rows[i, j, 1], 0.0), height - 1.0)
                low, last = int(row), height - 1
                p, q, s, t = _cubic(row - low)
                out[i, j, r] += (
                    p * line[max(low - 1, 0)]
                    + q * line[low]
                    + s * line[min(low + 1, last)]
                    + t * line[min(low + 2, last)]
                )
