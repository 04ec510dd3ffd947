"""Flat and dark correction."""

from typing import Any

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.errors import InputError

_GROUP = 5


def mean_frame(frames: Any, shape: tuple[int, ...], name: str) -> Floats:
    """Average one or many frames of `shape`. A median over every few drops bright outliers."""
    frames = frames if hasattr(frames, "shape") else np.asarray(frames)
    given, pixels = tuple(frames.shape), int(np.prod(shape))
    wanted = tuple(size for size in shape if size > 1)
    sizes = tuple(size for size in given if size > 1)
    if sizes != wanted and (sizes[1:] != wanted or given[0] * pixels != np.prod(given)):
        raise InputError(
            f"the {name} have the shape {given}, and a projection has {shape}; "
            f"give --{name} frames of the same detector, binning and crop"
        )
    if sizes == wanted:
        mean = np.asarray(frames[:], dtype=np.float32).reshape(shape)
    else:
        total = np.zeros(shape, dtype=np.float64)
        for start in range(0, given[0], _GROUP):
            group = np.asarray(frames[start : start + _GROUP], dtype=np.float32).reshape(-1, *shape)
            total += np.median(group, axis=0) * len(group)
        mean = (total / given[0]).astype(np.float32)
    if not np.isfinite(mean).any():
        raise InputError(f"the {name} are NaN or infinite throughout; check how they were saved")
    return mean


def transmission(counts: np.ndarray, flat: Floats | None, dark: Floats | None) -> Floats:
    """Return (counts − dark) / (flat − dark), in floats so that nothing wraps round.

    A pixel that sees no beam in the flat is NaN.
    """
    signal = counts.astype(np.float32) - (0 if dark is None else dark)
    if flat is None:
        return signal
    beam = flat - (0 if dark is None else dark)
    lit = beam > 0.02 * np.quantile(np.nan_to_num(beam), 0.9)
    if not (lit & (beam > 0)).any():
        raise InputError("the flats are no brighter than the darks; check --flats and --darks")
    return signal / np.where(lit & (beam > 0), beam, np.float32(np.nan))


def unwrap(counts: np.ndarray) -> np.ndarray:
    """Zero the unsigned counts that an earlier dark subtraction took below zero.

    They read as nearly the type's greatest value, amid the very darkest pixels.
    """
    if counts.dtype.kind != "u" or counts.dtype.itemsize < 2:
        return counts
    top = np.iinfo(counts.dtype).max
    if counts.max() < 0.98 * top:
        return counts
    high = counts > 0.98 * top
    lines = high.reshape(-1, high.shape[-1]).astype(np.uint8)
    beside = cv2.dilate(lines, np.ones((3, 3), np.uint8)).view(bool).reshape(high.shape) & ~high
    wrapped = beside.any() and np.median(counts[beside]) < 0.01 * top
    return np.where(high, 0, counts) if wrapped else counts
