"""The defects and the part's surface, coarse enough for a browser to turn them."""

import numpy as np

from sinospect.arrays import Floats, Ints
from sinospect.defects.measures import Measures
from sinospect.defects.voxels import Voxels, painted_owners
from sinospect.volumes.runs import FIRST, LAST, OWNER, ROW, Z

_RUNS, _LEAST_RUNS, _MOST_RUNS = 50_000, 6, 6000
_CELLS, _MOST_POINTS = 110, 60_000
_LARGEST_BALL_PX = 4


def coarse_runs(measures: Measures, count: int, room: float) -> tuple[Ints, Ints]:
    """Return the side of each defect's cells, and the table of their runs on those cells.

    A small, round defect is drawn as a ball. It has no runs, and its cells have the side 0.
    """
    columns, box = measures.columns, (measures.high - measures.low + 1)[:count]
    ball = ((columns["shape"] == "round") & (columns["radius_px"] <= _LARGEST_BALL_PX))[:count]
    wanted = np.minimum(box[:, 0] * box[:, 1], _MOST_RUNS) * ~ball
    allowed = np.maximum(wanted * min(1, _RUNS * room / max(wanted.sum(), 1)), _LEAST_RUNS)
    sides = np.ceil(np.sqrt(box[:, 0] * box[:, 1] / allowed)).astype(np.int32) * ~ball
    sides_of_all = np.pad(sides, (0, len(measures) - count))
    runs = np.empty((0, 5), np.int32)
    for table in measures.voxels.defects:
        table = table[sides_of_all[table[:, OWNER]] > 0]
        table[:, Z:] //= sides_of_all[table[:, OWNER], None]
        runs = _merged(np.concatenate([runs, table]), measures.voxels.shape)
    return sides, runs


def _merged(runs: Ints, shape: tuple[int, ...]) -> Ints:
    """Sort runs, and join those of one owner that overlap."""
    lines = np.ravel_multi_index(tuple(runs[:, :FIRST].T), (2**18, *shape[:2])) * (shape[2] + 1)
    order = np.argsort(lines + runs[:, FIRST])
    runs, lines = runs[order], lines[order]
    reached = np.maximum.accumulate(lines + runs[:, LAST])
    starts = np.flatnonzero(lines + runs[:, FIRST] > np.r_[-2, reached[:-1]] + 1)
    joined = runs[starts]
    joined[:, LAST] = np.maximum.reduceat(runs[:, LAST], starts)
    return joined


def shell(voxels: Voxels, room: float) -> tuple[Ints, Ints, Floats]:
    """Return the sides in voxels of a grid's cells, those (n, 3) on the surface, and normals."""
    spacing = np.array(voxels.spacing)
    steps = np.ceil((spacing * voxels.shape).max() / _CELLS / spacing).astype(int)
    z, row, column = (
        np.arange(0, size, step) for size, step in zip(voxels.shape, steps, strict=True)
    )
    y, x = voxels.corner[1] - row[:, None], voxels.corner[2] + column
    part = np.hypot(y, x) < voxels.field_px[z, None, None]
    for table in voxels.air:
        table = table[(table[:, Z] % steps[0] == 0) & (table[:, ROW] % steps[1] == 0)]
        table[:, OWNER], table[:, FIRST] = 0, -(-table[:, FIRST] // steps[2])
        table[:, ROW] = table[:, Z] // steps[0] * len(row) + table[:, ROW] // steps[1]
        table[:, LAST] //= steps[2]
        air = painted_owners(table, (len(z) * len(row), len(column)), np.dtype(bool))
        part &= ~air.reshape(part.shape)
    padded = np.pad(part, 3)
    inner, smooth = padded.copy(), padded.astype(np.float32)
    for axis in range(3):
        inner &= np.roll(padded, 1, axis) & np.roll(padded, -1, axis)
        for _ in range(2):
            smooth = np.roll(smooth, 1, axis) + 2 * smooth + np.roll(smooth, -1, axis)
    cells = np.argwhere(padded & ~inner)
    if len(cells) > (most := int(_MOST_POINTS * room)):
        cells = np.random.default_rng(0).choice(cells, most, replace=False)
    rises = [smooth[*(cells - step).T] - smooth[*(cells + step).T] for step in np.eye(3, dtype=int)]
    normals = np.transpose(rises) / (steps * spacing)
    return steps, cells - 3, normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-6)
