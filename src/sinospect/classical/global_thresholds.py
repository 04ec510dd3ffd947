"""Global thresholds from a histogram. Values above a threshold are the brighter class."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from skimage.filters import threshold_multiotsu, threshold_otsu

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.volumes.histogram import Histogram


def otsu(histogram: Histogram) -> float:
    """Return the bin edge that gives the greatest variance between two classes (Otsu, 1979)."""
    filled = np.flatnonzero(histogram.counts)
    if len(filled) < 2:
        return float(histogram.edges[filled[0]])
    shares = histogram.counts[filled] / histogram.total
    below = int(threshold_otsu(hist=(shares, filled)))
    # The middle of a gap of empty bins is the safest place in it.
    return float(histogram.edges[(below + filled[filled > below][0]) // 2 + 1])


def multi_otsu(histogram: Histogram, classes: int = 3) -> list[float]:
    """Return the `classes` − 1 thresholds of multi-level Otsu, on at most 256 bins."""
    coarse = histogram.coarser(256 if classes < 5 else 96)
    if np.count_nonzero(coarse.counts) < classes:
        raise InputError(f"it has fewer than {classes} grey levels; use the method otsu")
    shares = coarse.counts / coarse.total
    bins = threshold_multiotsu(hist=(shares, np.arange(len(shares))), classes=classes)
    return coarse.edges[bins + 1].tolist()


def _smoothed(counts: Floats, share: float) -> Floats:
    """Blur by a σ of this share of all the bins."""
    return gaussian_filter1d(counts.astype(float), share * len(counts), mode="constant")


def peaks(histogram: Histogram) -> tuple[float, float]:
    """Return the commonest grey value on each side of Otsu's threshold."""
    coarse = histogram.coarser(512, tail=1e-6)
    smooth = _smoothed(coarse.counts, 1 / 256)
    dark = coarse.centres < otsu(coarse)
    low, high = (float(coarse.centres[np.argmax(smooth * side)]) for side in (dark, ~dark))
    return low, high


def iso50(histogram: Histogram) -> float:
    """Return the value midway between the peaks of air and of material."""
    return sum(peaks(histogram)) / 2


def valley(histogram: Histogram) -> float:
    """Return the minimum between the two most prominent peaks, from a local parabola."""
    from scipy.signal import find_peaks  # slow to import

    coarse = histogram.coarser(256, tail=1e-6)
    smooth = _smoothed(coarse.counts, 1 / 128)
    # The root of a count has the same noise, a half, whatever the count.
    tops, found = find_peaks(np.sqrt(np.pad(smooth, 1)), prominence=1.5)
    if len(tops) < 2:
        raise InputError("its histogram has no valley; use the default method, which needs none")
    left, right = np.sort(tops[np.argsort(found["prominences"])[-2:]]) - 1
    floor = np.flatnonzero(smooth[left:right] == smooth[left:right].min())
    lowest = left + floor[len(floor) // 2]
    reach = min(lowest - left, right - lowest) // 2
    near = np.arange(-reach, reach + 1)
    _, slope, bend = np.polyfit(near, smooth[lowest + near], 2)[::-1] if reach > 1 else (0, 0, 0)
    shift = np.clip(-slope / (2 * bend), -reach, reach) if bend > 0 else 0
    return float(coarse.centres[lowest] + shift * coarse.width)
