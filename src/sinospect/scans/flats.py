"""Flat and dark correction."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.io.recording import some_frames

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


def flats_in_time(
    frames: Any,
    times: Any,
    shape: tuple[int, ...],
    adjusted: Callable[[np.ndarray], np.ndarray],
    views: Floats,
) -> tuple[Floats, Floats] | None:
    """Return the times and the means of the groups of flats, or None if there is only one.

    Without `times`, the flats are split where they change most, into a group at time 0 and one
    at 1, if the first and the last of `views` show the same change.
    """
    count = int(np.prod(np.shape(frames)) // np.prod(shape))
    if count < 2:
        return None
    frames = frames if hasattr(frames, "shape") else np.asarray(frames)
    frames = frames if len(frames.shape) == 3 else np.asarray(frames).reshape(count, *shape)
    if stated := times is not None:
        if np.shape(times) != (count,):
            raise InputError(f"flat_views must hold one number for each of the {count} flats")
    else:
        every = max(1, shape[0] // 16)
        some = np.nan_to_num([np.asarray(frames[k], np.float32)[::every] for k in range(count)])
        changes = np.abs(np.diff(some, axis=0)).mean(axis=(1, 2))
        times = np.arange(count) > changes.argmax()
    distinct, group = np.unique(np.asarray(times, float), return_inverse=True)
    if len(distinct) < 2:
        return None
    chosen = (some_frames(frames, np.flatnonzero(group == k)) for k in range(len(distinct)))
    flats = np.stack([adjusted(mean_frame(each, shape, "flats")) for each in chosen])
    return (distinct, flats) if stated or _changes_alike(flats, views) else None


def _changes_alike(flats: Floats, views: Floats) -> bool:
    """Say whether the fine pattern changes from one view to the other as between the flats."""
    expected, seen = (_fine_logarithm(pair[-1], pair[0]) for pair in (flats, views))
    most = 3 * expected.std()
    return bool((expected * seen.clip(-most, most)).sum() > 0.4 * np.square(expected).sum() > 0)


def halfway_flat(flats: Floats, views: Floats) -> Floats:
    """Return the flat halfway between two, from the first, the middle and the last view.

    A pattern that slides is not halfway there the mean of its two places. What it lacks is a
    multiple of the slope of their difference, and the views say which.
    """
    change = _fine_logarithm(flats[1], flats[0])
    lacking = _fine_logarithm(views[1], np.sqrt(np.abs(views[0] * views[2])))
    orders = [(1, 0), (0, 1), (3, 0)]
    slopes = np.stack([cv2.Sobel(change, -1, x, y, ksize=5).ravel() for x, y in orders], axis=1)
    most = 2 * change.std()
    amounts = np.linalg.lstsq(slopes, lacking.clip(-most, most).ravel())[0]
    return flats.mean(axis=0) * np.exp(slopes @ amounts).reshape(change.shape)


def _fine_logarithm(one: Floats, other: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.nan_to_num(np.log(one / other, dtype=np.float32), nan=0, posinf=0, neginf=0)
    return ratio - cv2.GaussianBlur(ratio, (0, 0), 12)


def transmission(counts: np.ndarray, flat: Floats | None, dark: Floats | None) -> Floats:
    """Return (counts − dark) / (flat − dark), in floats so that nothing wraps round.

    A pixel that sees no beam in the flat is NaN.
    """
    signal = counts.astype(np.float32) - (0 if dark is None else dark)
    if flat is None:
        return signal
    beam = flat - (0 if dark is None else dark)
    lit = beam > 0.02 * np.quantile(np.nan_to_num(beam[0] if beam.ndim == 3 else beam), 0.9)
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
