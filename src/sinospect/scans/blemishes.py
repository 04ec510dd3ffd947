"""Pixels without a usable value."""

import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.errors import InputError


def _bridge(lines: Floats, missing: Mask) -> None:
    """Interpolate across each run of missing values, in each line that has any other."""
    width, flat = lines.shape[1], lines.reshape(-1)
    gaps = np.flatnonzero(missing)
    starts = (np.diff(gaps, prepend=-2) > 1) | (gaps % width == 0)
    before, after = gaps[starts] - 1, gaps[np.roll(starts, -1)] + 1
    # A run at an end of its line takes the one value beside it.
    from_start, to_end = before % width == width - 1, after % width == 0
    low = flat.take(np.where(from_start, after, before), mode="clip")
    high = flat.take(np.where(to_end, before, after), mode="clip")
    run = starts.cumsum() - 1
    gaps, run = (each[~(from_start & to_end)[run]] for each in (gaps, run))
    share = (gaps - before[run]) / (after - before)[run]
    flat[gaps] = low[run] + share * (high[run] - low[run])


def fill_gaps(sinogram: Floats, missing: Mask) -> Floats:
    """Interpolate the `missing` pixels along their view, and wholly missing views between views."""
    lost = missing.all(axis=1)
    if lost.all():
        raise InputError("the sinogram holds no usable value; check how it was saved")
    filled = np.array(sinogram, dtype=np.float32, order="C")
    _bridge(filled, missing)
    if lost.any():
        columns = filled.T.copy()
        _bridge(columns, np.tile(lost, (len(columns), 1)))
        filled = columns.T.copy()
    return filled
