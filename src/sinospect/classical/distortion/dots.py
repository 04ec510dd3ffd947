"""Finding a calibration plate's dots, dark or bright, to a fraction of a pixel."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from heapq import heappop, heappush
from itertools import islice

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.classical.distortion.lattice import (
    FEWEST_DOTS,
    NO_GRID,
    as_xy,
    crosses,
    index_grid,
    neighbours,
)
from sinospect.errors import InputError
from sinospect.parallel.threads import thread_map

MOST_DOTS = 100_000
_BAND_PX = 2**18  # so that a band's derivatives stay in the cache
_OVERLAP_PX = 10  # the reach of the blur, the derivatives and the search for peaks


@dataclass(frozen=True, eq=False)
class Dots:
    """Centres as column + i row, their cells on the grid, and their radii in px (or NaN)."""

    points: Floats
    cells: Floats
    radii: Floats

    def __getitem__(self, which: Ints | Mask) -> "Dots":
        return Dots(self.points[which], self.cells[which], self.radii[which])

    def __len__(self) -> int:
        return len(self.points)

    def relative(self, values: Floats) -> Floats:
        """Return each dot's value over the median of its neighbours' values."""
        return values / _medians(values[self._neighbours])

    @cached_property
    def _neighbours(self) -> Ints:
        return neighbours(self.points, 8)


def _medians(rows: Floats) -> Floats:
    """Several times as fast as np.median, on short rows."""
    ordered, count = np.sort(rows), rows.shape[1]
    return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2


def find_dots(image: Floats) -> Dots:
    """Return the whole, unblemished dots of the grid in a grey image."""
    low, high = float(image.min()), float(image.max())
    exact = np.promote_types(image.dtype, np.float32)
    image = np.subtract(image, low, dtype=exact, order="C")
    image = np.divide(image, high - low or 1, out=image).astype(np.float32, copy=False)
    for blobs in islice(_likeliest_grids(list(_blobs(image))), 3):
        with suppress(InputError):
            members, cells = index_grid(blobs.points)
            return _measure(image, blobs.sign, blobs.points[members], cells, blobs.radius)
    raise InputError(NO_GRID)


@dataclass(frozen=True, eq=False)
class _Blobs:
    """Those of one size and sign. A blob's power is the square of its lesser curvature."""

    sign: int
    radius: float
    points: Floats
    powers: Floats


def _likeliest_grids(kinds: list[_Blobs]) -> Iterator[_Blobs]:
    """Yield them by the power of their blobs that lie in crosses, most first.

    The power of all the blobs bounds that, so the crosses of faint noise are never looked for.
    """
    queue = sorted((-kind.powers.sum(), k, False) for k, kind in enumerate(kinds))
    while queue:
        _, k, exact = heappop(queue)
        if exact:
            yield kinds[k]
        else:
            heappush(queue, (-kinds[k].powers[crosses(kinds[k].points)[0]].sum(), k, True))


def _blobs(image: Floats) -> Iterator[_Blobs]:
    """The lesser curvature is nil along edges and under uneven light, so only blobs peak in it."""
    scale = 1
    while min(image.shape) >= 16:
        bands = range(0, len(image), max(64, _BAND_PX // image.shape[1]))
        for sigma in (1.4, 2.0):
            found = thread_map(partial(_peaks, image, sigma, bands.step), bands)
            points, values = map(np.concatenate, zip(*found, strict=True))
            for sign in (1, -1):
                strength = sign * values * sigma**2
                if np.count_nonzero(strength > 0) >= FEWEST_DOTS:
                    ranked = np.sort(strength)[::-1][:MOST_DOTS]
                    least = max(0.15 * ranked[FEWEST_DOTS - 1], ranked[-1])
                    strong = np.flatnonzero(strength >= least)[:MOST_DOTS]
                    radius = scale * sigma * np.sqrt(2)
                    yield _Blobs(sign, radius, scale * points[strong], strength[strong] ** 2)
        image, scale = cv2.pyrDown(image), 2 * scale


def _peaks(image: Floats, sigma: float, rows: int, first: int) -> tuple[Floats, Floats]:
    """Return the blobs' centres in a band of rows, and their curvatures: negative if dark."""
    top = max(0, first - _OVERLAP_PX)
    band = image[top : first + rows + _OVERLAP_PX]
    smooth = cv2.GaussianBlur(band, (2 * int(3.5 * sigma) + 1,) * 2, sigma)
    xx, yy = (cv2.Sobel(smooth, -1, *order, ksize=1) for order in ((2, 0), (0, 2)))
    total = xx + yy
    strength = cv2.magnitude(np.subtract(xx, yy, out=xx), cv2.Sobel(smooth, -1, 1, 1, scale=0.5))
    np.subtract(np.abs(total, out=yy), strength, out=strength)
    peak = strength >= np.maximum(cv2.dilate(strength, np.ones((5, 5)), xx), 1e-4, out=xx)
    peak[: first - top] = peak[first - top + rows :] = False
    where = np.flatnonzero(peak)
    return _summits(strength, where) + 1j * top, np.copysign(
        strength.take(where), -total.take(where)
    )


def _summits(field: Floats, where: Ints) -> Floats:
    """Return the tops of parabolas through the peaks at the flat indices `where`."""
    rows, columns = np.divmod(where, field.shape[1])
    offsets = []
    for step in (1, field.shape[1]):
        before, at, after = (field.take(where + k * step, mode="clip") for k in (-1, 0, 1))
        offsets.append(np.clip((after - before) / (4 * at - 2 * (before + after) + 1e-12), -1, 1))
    return columns + offsets[0] + 1j * (rows + offsets[1])


def _measure(image: Floats, sign: int, points: Floats, cells: Floats, radius: float) -> Dots:
    """Centre the dots, and drop those that are cut, or unlike their neighbours."""
    pitch = np.abs(points[neighbours(points, 3)] - points[:, None]).mean(axis=1)
    reach = np.minimum(1.7 * radius + 2, 0.45 * pitch)
    smooth = cv2.GaussianBlur(image, (0, 0), np.clip(1.2, radius / 8, radius / 3))
    smooth *= sign
    blocks = np.array_split(np.arange(len(points)), len(points) // 250 + 1)
    tables = thread_map(lambda k: _centres(smooth, points[k], reach[k], radius), blocks)
    x, y, size, contrast, stretch, clutter = np.concatenate(list(tables)).T
    dots = Dots(x + 1j * y, cells, size)
    margin = np.min([x, y, image.shape[1] - 1 - x, image.shape[0] - 1 - y], axis=0)
    regular = (
        (margin > np.minimum(reach, 1.3 * size + 1))
        & (dots.relative(size) > 0.8)
        & (np.abs(np.log(dots.relative(contrast))) < 0.9)
        & (dots.relative(stretch) < 1.2)
        & (clutter < max(0.08, 3 * np.median(clutter)))
    )
    if regular.sum() < FEWEST_DOTS:
        raise InputError(NO_GRID)
    return dots[regular]


def _centres(image: Floats, points: Floats, reach: Floats, radius: float) -> Floats:
    """Return rows of x, y, radius, contrast, axis ratio, and the roughness around each dot.

    A plane through a ring just beyond `reach` is the background. Weights rise from 0 to 1 across
    the dot's edge, so that noise within and around it does not move the centre of mass.
    """
    square = ((np.arange(-12, 13) + 1j * np.arange(-12, 13)[:, None]) / 12).ravel()
    disc = _terms(square[np.abs(square) <= 1])
    ring = _terms(np.outer([1.05, 1.17], np.exp(2j * np.pi * np.arange(48) / 48)).ravel())
    _, x, y = disc
    core = (np.hypot(x, y) * reach[:, None] <= max(1, radius / 2)).astype(np.float32)
    moments = np.stack([*disc, x**2 + y**2, x**2 - y**2, 2 * x * y], axis=1)

    def sample(terms: Floats) -> Floats:
        columns = np.column_stack([points.real, reach]).astype(np.float32) @ terms[[0, 1]]
        rows = np.column_stack([points.imag, reach]).astype(np.float32) @ terms[[0, 2]]
        return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    for _ in range(3):
        planes, clutter = _planes(ring, sample(ring))
        signal = sample(disc) - planes @ disc
        contrast = np.maximum(np.vecdot(signal, core) / core.sum(axis=1), 1e-9)
        signal /= contrast[:, None]
        signal -= 0.2
        sums = (np.clip(signal, 1e-12, 0.6, out=signal) @ moments).T.astype(float) / 0.6
        mass, means = sums[0], sums[1:] / sums[0]
        shift = means[0] + 1j * means[1]
        points = points + reach * shift
    spread = means[2] - np.abs(shift) ** 2 + 1e-3
    skew = np.abs(means[3] + 1j * means[4] - shift**2)
    size, stretch = reach * np.sqrt(mass / len(x)), np.sqrt((spread + skew) / (spread - skew))
    return np.column_stack([as_xy(points), size, contrast, stretch, clutter / contrast])


def _terms(offsets: Floats) -> Floats:
    """Return the rows 1, x and y."""
    return np.array([np.ones(len(offsets)), offsets.real, offsets.imag], np.float32)


def _planes(terms: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Fit a plane to each row, heedless of a blemish or the field's rim. Return the scatter too."""
    misses, products = values - _medians(values)[:, None], (terms[:, None] * terms).reshape(9, -1)
    for _ in range(2):
        sizes = np.abs(misses)
        kept = (sizes <= 4 * _medians(sizes)[:, None]).astype(np.float32)
        normal = (kept @ products.T).reshape(-1, 3, 3) + 1e-9 * np.eye(3)
        planes = np.linalg.solve(normal, ((kept * values) @ terms.T)[..., None])[..., 0]
        misses = values - (planes := planes.astype(np.float32)) @ terms
    # Light that falls steeply across a dot moves its centre too, if less than a blemish does.
    return planes, misses.std(axis=1) + 0.25 * np.hypot(planes[:, 1], planes[:, 2])
