"""Faulty columns: runs that are offset in all views or in some, or stuck.

Such a run begins and ends with a step from one column to the next, which stays in its place. An
edge of the part is followed by a slope, and moves unless it is mirrored across the axis.
"""

import cv2
import numpy as np
from numba import njit
from scipy.ndimage import median_filter

from sinospect.arrays import Floats, Mask

_WIDEST = 48
_SIGNIFICANCE = 5.0


def stuck_columns(sinogram: Floats) -> Mask:
    """Mark the runs of columns that keep one value, far from that of neighbours that do not."""
    some = sinogram[:: max(1, len(sinogram) // 32)]
    still = (some[1:] == some[:-1]).mean(axis=0)
    stuck, least = np.zeros(len(still), bool), 0.02 * np.ptp(some)
    for start, stop in np.flatnonzero(np.diff(still > 0.8, prepend=0, append=0)).reshape(-1, 2):
        if start and stop < len(still) and stop - start <= _WIDEST:
            beside = some[:, [start - 1, stop]] - some[:, [start, stop - 1]]
            lively = still[[start - 1, stop]].max() < 0.5
            stuck[start:stop] = lively and np.abs(beside).min(axis=1).max() > least
    return stuck


def mend_columns(sinogram: Floats, blocks: Floats, center: float | None, partial: bool) -> int:
    """Mend a sinogram in place, and return how many columns changed.

    `blocks` holds the means of equal groups of its views, in order. `partial` also looks for
    faults in only some of the views, which needs an arc over which every trace moves.
    """
    steps, bends = _steps(blocks)
    ranked, count = np.sort(steps, axis=0), len(blocks)
    step = (ranked[count // 2] + ranked[(count - 1) // 2]) / 2
    spread = ranked[-1 - count // 6] - ranked[count // 6]
    least = 2e-4 * float(np.ptp(blocks)) + 1e-30
    scatter = np.maximum(1.48 * median_filter(np.abs(step), 41, mode="mirror"), least)
    noise = np.maximum(median_filter(spread, 41, mode="mirror") / 2, least)

    edges = (np.abs(step) > 3.5 * scatter) & (spread < 0.4 * np.abs(step) + 3.5 * noise)
    edges &= spread < 2 * np.abs(step)
    bend = np.abs(np.median(bends[:, edges], axis=0))
    edges[edges] = bend < 0.2 * np.abs(step[edges]) + 2.5 * scatter[edges]
    if center is not None:
        edges &= ~_mirrored(step, edges, center)
    offsets = _paired(np.where(edges, step, 0), scatter, np.cumsum(step))
    if center is not None:
        _spare_axis(offsets, center, 250 * least)
    faulty = offsets != 0
    if faulty.any():
        sinogram -= offsets
        steps -= np.diff(offsets)
    if partial:
        for start, stop, hit in _unsteady_runs(steps, bends, np.hypot(noise, scatter), center):
            views = hit[np.arange(len(sinogram)) * count // len(sinogram)]
            _follow_neighbours(sinogram, start, stop, views)
            faulty[start:stop] = True
    return int(faulty.sum())


@njit(nogil=True, cache=True, fastmath=True)
def _steps(blocks: Floats) -> tuple[Floats, Floats]:
    """Return each rise to the next column, less the slope about it, and that slope's change."""
    steps = np.zeros((len(blocks), blocks.shape[1] - 1), np.float32)
    bends, slopes = np.zeros_like(steps), np.empty(steps.shape[1] + 4, np.float32)
    for block in range(len(blocks)):
        rises = blocks[block, 1:] - blocks[block, :-1]
        for k in range(len(rises) - 2):
            a, b, c = rises[k], rises[k + 1], rises[k + 2]
            slopes[k + 3] = max(min(a, b), min(max(a, b), c))
        slopes[:3], slopes[-3:] = slopes[3], slopes[-4]
        for k in range(len(rises)):
            steps[block, k] = rises[k] - (slopes[k] + slopes[k + 4]) / 2
            bends[block, k] = slopes[k + 4] - slopes[k]
    return steps, bends


def _mirrored(step: Floats, edges: Mask, center: float) -> Mask:
    """Mark the steps away from the axis that have a mirror image, as a centred tube's do."""
    mirrored = np.zeros_like(edges)
    for edge in np.flatnonzero(edges):
        across = 2 * center - edge - 1
        if abs(across - edge) > 2 * _WIDEST / 3 and 1 <= across < len(step) - 2:
            shares = -step[int(across - 0.5) : int(across + 2.5)] / step[edge]
            mirrored[edge] = 0.6 < shares[shares > 0].sum() < 1.8
    return mirrored


@njit(nogil=True, cache=True)
def _paired(steps: Floats, scatter: Floats, profile: Floats) -> Floats:
    """Return each column's offset, from the steps that add up to nothing within a short way.

    `profile` adds up all steps, and not only those that may be a run's.
    """
    offsets, edges, first = np.zeros(len(steps) + 1, np.float32), np.flatnonzero(steps), 0
    while first < len(edges):
        level, height, start = 0.0, 0.0, edges[first]
        for last in range(first, len(edges)):
            stop = edges[last]
            level += steps[stop]
            if stop - start > _WIDEST:
                break
            if abs(level) < min(0.15 * height + 3 * scatter[stop], 0.5 * height):
                # The flanks of two spikes pair up as well, but no level lasts between them.
                lasting = height
                if stop - start > 3:
                    rise, fall = _lasting(profile, start), _lasting(profile, stop)
                    lasting = min(abs(rise), abs(fall)) * (rise * fall < 0)
                if lasting > max(_SIGNIFICANCE * scatter[stop], 0.5 * height):
                    offsets[start + 1 : stop + 1] = np.cumsum(steps[start:stop]) - level / 2
                    first = last
                break
            height = max(height, abs(level))
        first += 1
    return offsets


@njit(nogil=True, cache=True)
def _lasting(profile: Floats, edge: int) -> float:
    """Return how far the three columns after a step lie above the three before it."""
    before = np.median(profile[max(edge - 3, 0) : edge]) if edge else 0.0
    return float(np.median(profile[edge : edge + 3]) - before)


def _spare_axis(offsets: Floats, center: float, gross: float) -> None:
    """Keep a run that is centred on the axis: a pore there looks the same."""
    start = stop = round(center)
    while start > 0 and offsets[start - 1]:
        start -= 1
    while stop < len(offsets) and offsets[stop]:
        stop += 1
    run = offsets[start:stop]
    if len(run) and run.all():
        middle = np.average(np.arange(start, stop), weights=np.abs(run))
        flat = np.ptp(run) < 0.05 * np.abs(run).max() > 0.05 * gross
        if abs(middle - center) < 0.3 + 0.05 * min(len(run), 10) and not flat:
            run[:] = 0


def _unsteady_runs(
    steps: Floats, bends: Floats, noise: Floats, center: float | None
) -> list[tuple[int, int, Mask]]:
    """Return the first column, the end and the blocks of each fault that varies with the view."""
    size, fewest = np.abs(steps), max(4, len(steps) // 8)
    sharp = (size > _SIGNIFICANCE * noise) & (np.abs(bends) < 0.2 * size + 2.5 * noise)
    edges, runs = np.flatnonzero(sharp.sum(axis=0) >= fewest), list[tuple[int, int, Mask]]()
    for left in edges:
        if runs and left < runs[-1][1]:
            continue
        for right in edges[(edges > left) & (edges <= left + _WIDEST)][:6]:
            balance = np.abs(steps[:, left : right + 1].sum(axis=1)) / (size[:, left] + 1e-30)
            hit = sharp[:, left] & sharp[:, right] & (steps[:, left] * steps[:, right] < 0)
            if hit.sum() < fewest or np.median(balance[hit]) > 0.35:
                continue
            # A trace lingers in a column where it turns, and then moves to the next ones.
            near = np.convolve(hit, np.ones(3), "same") > 0
            beside = np.r_[left - 3 : left, right + 1 : right + 4].clip(0, len(noise) - 1)
            beside = beside[(beside < left) | (beside > right)]
            height = np.median(size[hit, left])
            inside = size[hit, left + 1 : right].max(initial=0)
            if size[near][:, beside].max(initial=0) > 0.33 * height or inside > 2 * height:
                continue
            if center is None or not _is_concentric(size, int(left), right, center):
                # A fault in most views is in the others too, hidden by the part's edges.
                hit = (np.convolve(near, np.ones(3), "same") > 0) | (hit.mean() > 0.5)
                runs.append((int(left) + 1, right + 1, hit))
            break
    return runs


def _is_concentric(size: Floats, left: int, right: int, center: float) -> bool:
    """Say whether a run has a likeness across the axis, or on it, that is not far fainter."""
    start, stop = round(2 * center - right - 1), round(2 * center - left)
    here = np.median(size[:, left : right + 1].max(axis=1))
    there = np.median(size[:, max(start - 1, 0) : max(stop + 1, 0)].max(axis=1, initial=0))
    lasting = here > 0.5 * np.quantile(size[:, left], 0.9)
    stuck = np.ptp(size[:, left]) > here and start <= right and left < stop
    return bool(lasting and there > 0.5 * here and not stuck)


def _follow_neighbours(sinogram: Floats, start: int, stop: int, views: Mask) -> None:
    """Take from a run its lasting difference to the columns beside it, or all of it.

    All is taken if the run is narrow, dead or erratic.
    """
    run, left, right = sinogram[:, start:stop], sinogram[:, start - 1], sinogram[:, stop]
    share = np.linspace(0, 1, stop - start + 2, dtype=np.float32)[1:-1]
    excess = run - (left[:, None] + share * (right - left)[:, None])
    own, usual = (np.median(np.abs(np.diff(each[views], axis=0))) for each in (run, left))
    if stop - start > 2 and 0.3 * usual < own < 2 * usual:
        lasting = median_filter(excess, (min(21, len(run) // 16 * 2 + 1), 1), mode="nearest")
        excess = cv2.blur(lasting, (3, 1)) if stop - start > 4 else lasting
    run[views] -= excess[views]
