"""Finding the column of the rotation axis."""

import numpy as np
from scipy import fft

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.scans.stripes import block_means
from sinospect.tomography.geometry import ParallelBeam
from sinospect.tomography.rebinning import blur_along, opposite_views

_WORST_MISMATCH = 0.35
_MOST_PAIRS = 48


def find_center(sinogram: Floats, geometry: ParallelBeam) -> float:
    """Return the axis's column, from line integrals. The geometry's own centre is ignored.

    The whole detector is searched.
    """
    paired, before, after, share = opposite_views(geometry.angles_rad)
    if len(paired) >= 8:
        some = slice(None, None, max(1, len(paired) // _MOST_PAIRS))
        behind, beyond = sinogram[before[some]], sinogram[after[some]]
        return _mirror_axis(sinogram[paired[some]], behind + share[some, None] * (beyond - behind))
    order = np.argsort(geometry.angles_rad % (2 * np.pi), kind="stable")
    angles = geometry.angles_rad[order] % (2 * np.pi)
    first = int(np.diff(angles, prepend=angles[-1] - 2 * np.pi).argmax())
    order, turned = np.roll(order, -first), np.roll(angles - angles[first], -first) % (2 * np.pi)
    if turned[-1] + geometry.arc_rad / geometry.directions < np.deg2rad(170):
        raise InputError(
            f"an arc of {np.rad2deg(geometry.arc_rad):.0f}° does not fix the rotation centre; "
            "give its column with --center"
        )
    if _fills_detector(sinogram[order[[0, -1]]], block_means(sinogram, 4)):
        return _mirror_axis(*_at_seam(sinogram[order], turned))
    return _seamless_axis(sinogram[order], turned)


def _fills_detector(ends: Floats, blocks: Floats) -> bool:
    """Say whether the views at the seam still fall steeply where the detector ends."""
    width, span = max(2, ends.shape[1] // 32), np.ptp(blur_along(blocks, 2.0))
    outermost = np.stack([ends[:, :width], ends[:, ::-1][:, :width]]).reshape(4, width)
    rises = outermost[:, width // 2 :].mean(axis=1) - outermost[:, : width // 2].mean(axis=1)
    return bool(np.abs(np.sort(rises)[2:].mean()) > 0.012 * span)


def _at_seam(sinogram: Floats, turned_rad: Floats) -> tuple[Floats, Floats]:
    """Extrapolate the first and the last views of a half turn to angles that are opposite."""
    count = int(np.clip(np.searchsorted(turned_rad, np.deg2rad(3)), 2, 24))
    seam = (turned_rad[-1] - np.pi) / 2
    first = np.polyfit(turned_rad[:count] - seam, sinogram[:count], 1)[1:]
    last = np.polyfit(turned_rad[-count:] - seam - np.pi, sinogram[-count:], 1)[1:]
    return first, last


def _mirror_axis(views: Floats, opposites: Floats) -> float:
    """Return the column about which `opposites` mirror `views`, wherever the two overlap."""
    a, b = (blur_along(each.astype(np.float64), 1.0) for each in (views, opposites))
    columns = a.shape[1]

    def convolve(one: Floats, other: Floats) -> Floats:
        spectrum = fft.rfft(one, 2 * columns) * fft.rfft(other, 2 * columns)
        return fft.irfft(spectrum, 2 * columns)[:, :-1]

    ones = np.ones((1, columns))
    overlap = convolve(ones, ones)[0]
    squares = convolve((a * a + b * b).sum(axis=0, keepdims=True), ones)[0]
    difference = squares - 2 * convolve(a, b).sum(axis=0)
    variation = squares - (convolve(a + b, ones) ** 2).sum(axis=0) / (2 * overlap)
    # The floor keeps air from matching air.
    floor = 1e-5 * variation.max() + 1e-30
    mismatch = np.where(overlap > columns / 16, (difference + floor) / (variation + floor), np.inf)
    best = int(mismatch.argmin())
    if mismatch[best] > _WORST_MISMATCH or not np.isfinite(mismatch[best - 1 : best + 2]).all():
        raise InputError(
            "views 180° apart do not mirror each other about any column; "
            "check --angles, or give the rotation centre with --center"
        )
    return (best + _vertex(difference[best - 1 : best + 2] / variation[best - 1 : best + 2])) / 2


def _seamless_axis(sinogram: Floats, turned_rad: Floats) -> float:
    """Join a half turn to its mirror image, and find the column that leaves no seam.

    A seam puts energy where a sinogram's 2D spectrum has none (Vo et al., Opt. Express 22(16),
    2014). That energy is a correlation in the centre, so one FFT gives it for every centre.
    """
    views, columns = min(len(sinogram), 128), sinogram.shape[1]
    count = views * min(len(sinogram) // views, 4)
    place = np.interp(np.arange(count) * np.pi / count, turned_rad, np.arange(len(sinogram)))
    below = np.minimum(place.astype(int), len(sinogram) - 2)
    share = (place - below).astype(np.float32)[:, None]
    even = sinogram[below] * (1 - share) + sinogram[below + 1] * share
    even = even.reshape(views, -1, columns).mean(axis=1)
    even /= np.ptp(even) or 1
    # Slopes, unlike values, do not depend on a guess at the open beam, or on air at the ends.
    slopes = np.gradient(even, axis=1)
    length, radius = 2 * columns, 0.55 * columns
    kept = min(columns // 2, int(views * length / (2 * np.pi * radius)) + 1)
    spectrum = fft.fft(fft.rfft(slopes, length)[:, :kept], 2 * views, axis=0)
    harmonic = fft.fftfreq(2 * views, 1 / (2 * views))[:, None]
    omega = 2 * np.pi * np.arange(kept) / length
    empty = (np.abs(harmonic) > radius * omega + 2) * (omega > 0.015) * np.exp(-4 * omega**2)
    empty /= np.maximum(omega, 0.015)  # noise rules the fine detail
    mirrored = np.roll(spectrum[::-1], 1, axis=0) * np.where(harmonic % 2 == 0, 1, -1)
    cancelled = fft.irfft((empty * spectrum * mirrored).sum(axis=0), length)
    best = int(cancelled.argmax())
    whole = fft.irfft((empty * np.abs(spectrum) ** 2).sum(axis=0), length)[0]
    peaks = (cancelled > np.roll(cancelled, 1)) & (cancelled > np.roll(cancelled, -1))
    rivals = peaks & (np.abs(np.arange(length) - best) > 2 * length / kept)
    if not cancelled[best] > max(0.02 * whole, 1.15 * cancelled[rivals].max(initial=0)):
        raise InputError(
            "the ends of the half turn do not meet about any one column; "
            "check --angles, or give the rotation centre with --center"
        )
    return (best + _vertex(-cancelled.take([best - 1, best, best + 1], mode="wrap"))) / 2


def _vertex(values: Floats) -> float:
    """Return the offset, from the middle one of three values, of the parabola's lowest point."""
    before, middle, after = values
    return float(np.clip((before - after) / (2 * (before - 2 * middle + after) + 1e-300), -1, 1))
