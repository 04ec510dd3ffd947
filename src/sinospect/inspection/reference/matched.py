"""A matched filter for balls of every size, at every place, on weighted residual rays."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numba import njit

from sinospect.arrays import Floats, Ints, Mask
from sinospect.inspection.reference.ellipsoids import Ellipsoid, Target
from sinospect.inspection.reference.frames import BLUR_PX, Beam, bell, filtered, locate, scatter
from sinospect.parallel.threads import thread_map

_MOST_PEAKS = 64
_SMALL_PX, _MARGIN_PX = 4, 8
"""Balls smaller than this are sought only within the margin of the box that holds the part."""


def radii(target: Target) -> Floats:
    """Return the radii in px of the balls that are sought."""
    _, rows, columns = target.rays.shape
    least = 1.5 if rows == 1 else 2.0
    return least * 1.6 ** np.arange(1 + np.log(columns / 8 / least) // np.log(1.6))


def _width(radius: float, axes: int) -> float:
    """The σ of the Gaussian that is most like a ball's shadow."""
    return float(np.hypot(radius / np.sqrt(axes + 1), BLUR_PX))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Responses:
    """The filter's peaks, highest first, and how much each radius' response exceeds the noise.

    `excess` is 1 where the weights describe the rays. It is more where errors spread over several
    pixels, as those of scatter do, and the square of it divides every gain.
    """

    peaks: list[Ellipsoid]
    radii: Floats
    excess: Floats

    def excess_at(self, radius: float) -> float:
        return float(np.interp(radius, self.radii, self.excess))

    def ratio(self, ellipsoid: Ellipsoid) -> float:
        """Return an ellipsoid's signal-to-noise ratio."""
        size = np.sqrt(ellipsoid.half_axes[0] * ellipsoid.half_axes[-1] + 1)
        return float(np.sqrt(max(ellipsoid.gain, 0))) / self.excess_at(size)


def respond(target: Target, within: Mask, part: Floats, reach: float, least: float) -> Responses:
    """Find the balls whose signal-to-noise ratio is over `least`.

    Args:
        target: The rays.
        within: Which of them cross the part.
        part: (n, 3): points throughout the part.
        reach: The radius of the field.
        least: The lowest peak to return.
    """
    field = np.array([[-reach, -reach, 0], [reach, reach, target.rays.shape[1] - 1]])
    box = np.clip([part.min(axis=0) - _MARGIN_PX, part.max(axis=0) + _MARGIN_PX], *field)
    search = partial(_search, target, target.rays * target.weights, within, box, field, least)
    found = list(thread_map(search, radii(target)))
    responses = Responses(
        peaks=[peak for peaks, _ in found for peak in peaks],
        radii=radii(target),
        excess=np.array([excess for _, excess in found]),
    )
    return replace(responses, peaks=sorted(responses.peaks, key=responses.ratio, reverse=True))


def _search(
    target: Target,
    weighted: Floats,
    within: Mask,
    box: Floats,
    field: Floats,
    least: float,
    radius: float,
) -> tuple[list[Ellipsoid], float]:
    axes = 2 if target.rays.shape[1] == 1 else 3
    width = _width(radius, axes)
    overlap, energy = filtered(weighted, bell(width)), filtered(target.weights, bell(width) ** 2)
    some = np.s_[:, :: 1 + 3 * (axes == 3), :: 1 + 2 * (axes == 3)]
    used = within[some] & (energy[some] > 0)
    measured = scatter(overlap[some][used] / np.sqrt(energy[some][used]))
    samples = max(within.sum() / (3.5 * width) ** (axes - 1), 1)
    excess = float(
        np.clip(measured * (1 - 1 / np.sqrt(samples)), 1, 1.5 * width ** ((axes - 1) / 2) + 1)
    )

    low, high = box if radius < _SMALL_PX else field
    step = width * (0.8 if axes == 2 else 1.2)
    counts = np.ceil((high - low) / step).astype(int) + 1
    x, y, z = (np.linspace(*each) for each in zip(low, high, counts, strict=True))
    ratios = np.zeros((len(x), len(y), len(z)), dtype=np.float32)
    pairs = np.ascontiguousarray(np.stack([overlap, energy], axis=-1).swapaxes(1, 2))
    _backproject(pairs, target.beam, x, y, z, field[1, 0], ratios)
    places = _peaks(ratios, least * excess)
    heights = ratios[*places.T].astype(float)
    balls = [
        Ellipsoid(np.array([x[i], y[j], z[k]])[:axes], radius * np.eye(axes), height, height**2)
        for (i, j, k), height in zip(
            *(each[np.argsort(-np.abs(heights))[:_MOST_PEAKS]] for each in (places, heights)),
            strict=True,
        )
    ]
    return balls, excess


def void_ratios(target: Target, points: Floats, radius: float) -> Floats:
    """Return the signal-to-noise ratio of a ball of contrast 1 at each of some points (n, 3)."""
    flat, beam = target.rays.shape[1] == 1, target.beam
    width = _width(radius, 3 - flat)
    kernel = bell(width) / bell(width).sum()
    mass = np.pi * radius**2 * (1 if flat else 4 * radius / 3)
    means = filtered(target.weights, bell(width) ** 2) * float(kernel.max() ** (2 if flat else 4))
    return mass * np.sqrt(sum_at(means, beam, points))


@njit(nogil=True, cache=True, fastmath=True)
def sum_at(rays: Floats, beam: Beam, points: Floats) -> Floats:
    """Return the sum over the views of the ray through each point (n, 3)."""
    sums = np.zeros(len(points))
    for view in range(len(rays)):
        for k in range(len(points)):
            column, _, along = locate(beam, view, points[k, 0], points[k, 1])
            row = beam.center_row + along * (points[k, 2] - beam.center_row)
            if -0.5 <= column < rays.shape[2] - 0.5 and -0.5 <= row < rays.shape[1] - 0.5:
                sums[k] += rays[view, int(row + 0.5), int(column + 0.5)]
    return sums


@njit(nogil=True, cache=True, fastmath=True)
def _backproject(
    pairs: Floats, beam: Beam, x: Floats, y: Floats, z: Floats, reach: float, ratios: Floats
) -> None:
    """Sum the overlaps and the energies (views, columns, rows, 2) at each point of a grid."""
    views, width, height, _ = pairs.shape
    sums, step = np.empty((len(z), 2), dtype=np.float32), (z[-1] - z[0]) / max(len(z) - 1, 1)
    for i in range(len(x)):
        for j in range(len(y)):
            if x[i] ** 2 + y[j] ** 2 > reach**2:
                continue
            sums[:] = 0
            for view in range(views):
                column, _, along = locate(beam, view, x[i], y[j])
                if not -0.5 <= column < width - 0.5:
                    continue
                line = pairs[view, int(column + 0.5)]
                row = beam.center_row + along * (z[0] - beam.center_row) + 0.5
                place, stride = int(row * 65536), int(along * step * 65536)
                for k in range(len(z)):
                    at = np.uint64(place >> 16)
                    if at < np.uint64(height):
                        sums[k, 0] += line[at, 0]
                        sums[k, 1] += line[at, 1]
                    place += stride
            for k in range(len(z)):
                ratios[i, j, k] = sums[k, 0] / np.sqrt(sums[k, 1] + np.float32(1e-20))


@njit(nogil=True, cache=True)
def _peaks(ratios: Floats, least: float) -> Ints:
    """(n, 3): the places where the size of the ratio is over `least`, and over its neighbours'."""
    found = []
    for i in range(ratios.shape[0]):
        for j in range(ratios.shape[1]):
            for k in range(ratios.shape[2]):
                size = abs(ratios[i, j, k])
                if size > least:
                    near = ratios[
                        max(i - 1, 0) : i + 2, max(j - 1, 0) : j + 2, max(k - 1, 0) : k + 2
                    ]
                    if size >= (near.max() if ratios[i, j, k] > 0 else -near.min()):
                        found.append((i, j, k))
    places = np.empty((len(found), 3), dtype=np.int64)
    for number, place in enumerate(found):
        places[number] = place
    return places
