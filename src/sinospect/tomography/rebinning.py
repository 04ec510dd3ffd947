"""Resampling a sinogram: any views into a half turn, and columns into wider ones."""

from dataclasses import replace

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints
from sinospect.tomography.geometry import Geometry, ParallelBeam, usual_step

_SEAM_PX = 16.0


def fold(
    sinogram: Floats, geometry: ParallelBeam, views: int, window_rad: float = np.pi
) -> tuple[Floats, ParallelBeam]:
    """Return at most `views` views, in order, within a half turn.

    Views from the other half turn are mirrored about the axis. If there are any, the detector
    widens to reach equally far on both sides, which joins the halves of an offset scan. Each
    new view is the mean of those in its bin that lie within a window of `window_rad`.
    The sinogram may have leading axes.
    """
    if is_offset(geometry):
        sinogram, geometry = _with_opposites(sinogram, geometry)
    start = geometry.start_rad
    turns = np.floor((geometry.angles_rad - start) / np.pi + 1e-7)
    offsets = geometry.angles_rad - start - turns * np.pi
    mirrored = turns % 2 == 1
    if geometry.views <= views and not turns.any() and (np.diff(offsets) > 1e-6).all():
        return sinogram, geometry

    bins, kept = _bin_directions(offsets, geometry, views, window_rad)
    angles = start + np.bincount(bins, offsets[kept]) / np.bincount(bins)
    if not mirrored.any():
        sums, counts = _binned(sinogram, kept, bins, len(angles))
        return sums / counts, replace(geometry, angles_rad=angles)

    left = round(geometry.reach - geometry.center)
    right = round(geometry.reach - (geometry.columns - 1 - geometry.center))
    folded = ParallelBeam(
        angles_rad=angles, columns=geometry.columns + left + right, center=geometry.center + left
    )
    # The mirror image lies on the same columns, reversed, but for this shift of at most a px.
    shift = np.float32(2 * folded.center - (folded.columns - 1))
    places, last = np.arange(folded.columns, dtype=np.float32) - left, geometry.columns - 1
    # A ray counts less near the detector's ends, and only as a last resort beyond them.
    trusts = [
        np.clip((np.minimum(each, last - each) + 1.5) / _SEAM_PX, 1e-7, 1)
        for each in (places, places[::-1] + shift)
    ]
    (direct, directs), (opposite, opposites) = (
        _binned(sinogram, kept[side], bins[side], len(angles))
        for side in (~mirrored[kept], mirrored[kept])
    )
    unpadded = [(0, 0)] * (sinogram.ndim - 1)
    total = np.pad(direct, [*unpadded, (left, right)], "edge") * trusts[0]
    opposite = np.pad(opposite[..., ::-1], [*unpadded, (right + 1, left + 1)], "edge")
    total += opposite[..., 1:-1] * (trusts[1] * (1 - abs(shift)))
    total += (opposite[..., :-2] if shift > 0 else opposite[..., 2:]) * (trusts[1] * abs(shift))
    total /= directs * trusts[0] + opposites * trusts[1]
    return total, folded


def is_offset(geometry: Geometry) -> bool:
    """Say whether the axis is so far off the detector's middle that one side sees much more."""
    return 2 * geometry.reach > 1.25 * geometry.columns


def _with_opposites(sinogram: Floats, geometry: ParallelBeam) -> tuple[Floats, ParallelBeam]:
    """Interpolate the view opposite each one that has none, where the scan passes that angle."""
    angles = geometry.angles_rad % (2 * np.pi)
    paired, before, after, share = opposite_views(angles)
    lacking = (share > 1e-4) & (share < 1 - 1e-4)
    if not lacking.any():
        return sinogram, geometry
    weight = share[lacking, None].astype(np.float32)
    added = (
        sinogram[..., before[lacking], :] * (1 - weight) + sinogram[..., after[lacking], :] * weight
    )
    angles = np.append(geometry.angles_rad, geometry.angles_rad[paired[lacking]] + np.pi)
    return np.concatenate([sinogram, added], axis=-2), replace(geometry, angles_rad=angles)


def opposite_views(angles_rad: Floats) -> tuple[Ints, Ints, Ints, Floats]:
    """Return the views whose opposite angle the scan passes, and how to interpolate there.

    That is the views before and after the opposite angle, and the share of the latter.
    """
    order = np.argsort(angles_rad % (2 * np.pi), kind="stable")
    angles = angles_rad[order] % (2 * np.pi)
    step = usual_step(np.diff(angles))
    opposite = (angles + np.pi) % (2 * np.pi)
    after = np.searchsorted(angles, opposite) % len(angles)
    past = (opposite - angles[after - 1]) % (2 * np.pi)
    ahead = (angles[after] - opposite) % (2 * np.pi)
    paired = (np.minimum(past, ahead) < 1e-6) | (past + ahead < min(4 * step, np.pi / 2))
    share = past / np.maximum(past + ahead, 1e-12)
    return order[paired], order[after - 1][paired], order[after][paired], share[paired]


def _binned(sinogram: Floats, views: Ints, bins: Ints, count: int) -> tuple[Floats, Floats]:
    """Return the sum of the `views` in each of `count` bins, and a column of how many they are."""
    sums = np.zeros((*sinogram.shape[:-2], count, sinogram.shape[-1]), dtype=np.float32)
    sizes = np.bincount(bins, minlength=count)
    ordered, starts = views[np.argsort(bins, kind="stable")], sizes.cumsum() - sizes
    for rank in range(sizes.max()):
        filled = slice(None) if rank < sizes.min() else sizes > rank
        sums[..., filled, :] += sinogram.take(ordered[starts[filled] + rank], axis=-2)
    return sums, sizes[:, None].astype(np.float32)


def _bin_directions(
    offsets: Floats, geometry: ParallelBeam, views: int, window_rad: float
) -> tuple[Ints, Ints]:
    """Return the new view of each view that is kept, and the indices of those views."""
    if geometry.directions <= views:
        order = np.argsort(offsets, kind="stable")
        return np.cumsum(np.diff(offsets[order], prepend=offsets[order[0]]) > 1e-6), order
    step = geometry.arc_rad / geometry.directions
    span = offsets.max() + step  # more than the arc, if several wedges are missing
    width = (span if span > 1.05 * geometry.arc_rad else geometry.arc_rad) / views
    position = (offsets + step / 2) / width
    bins = np.minimum(position.astype(np.intp), views - 1)
    distance = np.abs(position - bins - 0.501) * width
    nearest = np.full(views, np.inf)
    np.minimum.at(nearest, bins, distance)
    kept = np.flatnonzero(distance <= np.maximum(window_rad / 2, nearest[bins] + 1e-9))
    return np.unique(bins[kept], return_inverse=True)[1], kept


def rescale(sinogram: Floats, geometry: ParallelBeam, factor: float) -> tuple[Floats, ParallelBeam]:
    """Resample to columns `factor` times as wide: a whole number, or one over a whole number."""
    if factor == 1:
        return sinogram, geometry
    columns = int(geometry.columns / factor)
    used = np.ascontiguousarray(sinogram[:, : round(columns * factor)], dtype=np.float32)
    method = cv2.INTER_AREA if factor > 1 else cv2.INTER_CUBIC
    center = np.clip((geometry.center + 0.5) / factor - 0.5, 0, columns - 1)
    resized = cv2.resize(used, (columns, geometry.views), interpolation=method)
    return resized, replace(geometry, columns=columns, center=center)


def blur_along(views: Floats, sigma: float) -> Floats:
    """Blur the last axis by σ = `sigma` px. Each end goes on at its own value."""
    size, lines = (2 * round(4 * sigma) + 1, 1), views.reshape(-1, views.shape[-1])
    return cv2.GaussianBlur(lines, size, sigma, borderType=cv2.BORDER_REPLICATE).reshape(
        views.shape
    )
