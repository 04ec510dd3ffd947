"""A look at a few views of every row, for what the scan cannot show."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.scans.blemishes import fill_gaps
from sinospect.scans.options import Values
from sinospect.scans.projections import Projections
from sinospect.tomography.geometry import Geometry
from sinospect.tomography.rebinning import is_offset, opposite_views

_VIEWS, _BINS, _RUN = 24, 64, 8


def _end_width(columns: int) -> int:
    return max(1, columns // 128) | 1


@dataclass(frozen=True, kw_only=True, eq=False)
class Outline:
    """Rough line integrals of some views of some rows.

    Attributes:
        profiles: (views, rows, bins): their means over bins of columns.
        ends: (views, rows, 2, 2): their medians over two narrow bins inwards from either end.
        noise: (views, rows): that of a pixel.
    """

    profiles: Floats
    ends: Floats
    noise: Floats
    columns: int

    @classmethod
    def of(cls, integrals: Floats) -> Self:
        """Reduce line integrals (views, rows, columns)."""
        views, rows, columns = integrals.shape
        lines, bins = integrals.reshape(-1, columns), min(_BINS, columns)
        profiles = cv2.resize(lines, (bins, len(lines)), interpolation=cv2.INTER_AREA)
        width = _end_width(columns)
        sides = np.stack([lines[:, : 2 * width], lines[:, ::-1][:, : 2 * width]], axis=1)
        ends = np.sort(sides.reshape(views, rows, 2, 2, width))[..., width // 2]
        bends = np.abs(lines[:, 4::4] + lines[:, :-4:4] - 2 * lines[:, 2:-2:4])
        noise = np.sort(bends)[:, bends.shape[1] // 2].reshape(views, rows) / 1.65
        return cls(
            profiles=profiles.reshape(views, rows, -1), ends=ends, noise=noise, columns=columns
        )

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        names = ("profiles", "ends", "noise")
        arrays = {name: np.concatenate([getattr(each, name) for each in parts]) for name in names}
        return cls(**arrays, columns=parts[0].columns)

    @cached_property
    def spans(self) -> Floats:
        """(rows,): how much a typical view of each row varies."""
        return np.median(np.ptp(self.profiles, axis=2), axis=0)

    @cached_property
    def shows_part(self) -> Mask:
        """(rows,)"""
        noise = np.median(self.noise, axis=0) * np.sqrt(self.profiles.shape[2] / self.columns)
        return self.spans > 9 * noise + 1e-3 * self.spans.max()

    @property
    def motion(self) -> Floats:
        """(rows,): how much of each row changes from view to view, over its noise."""
        slopes = np.diff(self.profiles, axis=2)
        change = np.square(slopes - np.median(slopes, axis=0)).mean(axis=2)
        noise = np.median(self.noise, axis=0) + 1e-3 * self.spans + 1e-15
        return np.median(change, axis=0) / noise**2

    def leaves_field(self, geometry: Geometry) -> Mask:
        """(rows,): whether the part reaches an end of the detector that no opposite view covers."""
        sides = [0, 1]
        if (
            is_offset(geometry)
            and len(opposite_views(geometry.angles_rad)[0]) > 0.9 * geometry.views
        ):
            sides = [int(2 * geometry.center < geometry.columns)]
        spans, noise = self.spans[:, None], np.median(self.noise, axis=0)[:, None]
        width, (views, _, bins) = _end_width(self.columns), self.profiles.shape
        # In some views, an end lies well above its own lowest level.
        outer, air = self.ends[..., 0], np.sort(self.profiles)[..., bins // 16]
        outer = outer - np.clip(outer.min(axis=2), air, air + 0.02 * spans.T)[..., None]
        ranked = np.sort(outer, axis=0)
        sometimes = (
            ranked[-2] - ranked[views // 10] > 0.04 * spans + 7 * noise / min(width, 3) ** 0.5
        )
        # In most views, the profile slopes steeply, and does so up to the very end.
        profile = np.median(self.profiles, axis=0)
        slope = (profile[:, [3, -4]] - profile[:, [0, -1]]) * bins / 6
        last = np.median(np.diff(self.ends)[..., 0], axis=0) * self.columns / (2 * width)
        error = noise * self.columns / width / np.sqrt(views * width)
        first = (profile[:, [1, -2]] - profile[:, [0, -1]]) * bins / 2
        outermost = np.minimum(first * np.sign(slope), last * np.sign(slope) + 1.5 * error)
        always = (np.abs(slope) > 0.8 * spans) & (outermost > 0.35 * np.abs(slope))
        substantial = self.shows_part & (self.spans > 0.03 * self.spans.max())
        return (sometimes | always)[:, sides].any(axis=1) & substantial

    @cached_property
    def _masses(self) -> Floats:
        """(views, rows): the mean line integral, less that of the air."""
        air = np.median(self.ends.mean(axis=(2, 3)), axis=1, keepdims=True)
        return self.profiles.mean(axis=2) - air

    def views_differ_more_than_rows(self) -> bool:
        """Every view holds the same mass, so this hints that the two are swapped."""
        return bool(self._masses.mean(axis=1).std() > 3 * self._masses.mean(axis=0).std())

    def moves_along_axis(self, spread: float) -> bool:
        """Say whether what lies in each row changes with the view, as it cannot in parallel rays.

        A tilted axis moves it by up to `spread` rows.
        """
        gap = 2 + int(3 * spread)
        if self.profiles.shape[1] < 2 * gap + 4:
            return False
        masses = self._masses
        sums = np.cumsum(masses, axis=1, dtype=np.float64)
        rises = (sums[:, 2 * gap :] - 2 * sums[:, gap:-gap] + sums[:, : -2 * gap]) / gap
        steady = np.median(rises, axis=0)
        varying = np.median(np.square(rises - steady).mean(axis=1))
        chance = (
            2 / gap * np.median(np.square(np.diff(masses - np.median(masses, axis=0), 3))) / 9.1
        )
        floor = 3 * chance + (5e-4 * np.abs(masses).max()) ** 2
        return bool(varying > floor + np.square(steady).mean())


@dataclass(frozen=True, kw_only=True, eq=False)
class Survey:
    """The outline of the rows that are used, those that hold no usable values, and doubts."""

    outline: Outline
    unread: Mask
    doubts: tuple[str, ...]


def some_views(count: int) -> Ints:
    return np.unique(np.linspace(0, count - 1, _VIEWS).round().astype(int))


def survey(projections: Projections, values: Values) -> Survey:
    """Read a few views, one at a time."""
    rows, parts, usable, shares = projections.used, [], [], []
    for view in some_views(projections.shape[0]):
        frame = projections.views(range(view, view + 1), slice(rows.start, rows.stop))[0]
        shares.append(_exposure(frame, values))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            lines = frame.astype(np.float32)
            lines = -np.log(lines) if values == "counts" else lines
        known = np.isfinite(lines)
        usable.append(
            np.maximum(
                known.mean(axis=1),
                0.6 * (known[:, [0, -1]].all(axis=1) & np.isfinite(frame).all(axis=1)),
            )
        )
        lines = fill_gaps(lines, ~known) if known.any() else np.zeros_like(lines)
        # The median along the axis takes zingers out, and leaves the noise across it.
        padded = np.pad(lines, ((1, 1), (0, 0)), mode="edge")
        lines = np.clip(
            lines, np.minimum(padded[:-2], padded[2:]), np.maximum(padded[:-2], padded[2:])
        )
        parts.append(Outline.of(lines[None]))
    return Survey(
        outline=Outline.joined(parts),
        unread=np.mean(usable, axis=0) < 0.5,
        doubts=_exposure_doubts(*np.mean(shares, axis=0)),
    )


def exposure_doubts(lines: np.ndarray, values: Values) -> tuple[str, ...]:
    """Return the doubts about starved or saturated rays in values (..., columns) before the log."""
    return _exposure_doubts(*_exposure(lines.reshape(-1, lines.shape[-1]), values))


def _exposure_doubts(starved: float, saturated: float) -> tuple[str, ...]:
    doubts = []
    if starved > 0.003:
        doubts.append(
            f"About {starved:.1%} of the rays are starved, so the part is not seen along them; "
            "scan with more exposure or a harder beam."
        )
    if saturated > 0.02:
        doubts.append(
            f"About {saturated:.0%} of the rays are saturated, so thin material is not seen; "
            "scan with less exposure."
        )
    return tuple(doubts)


def _exposure(lines: np.ndarray, values: Values) -> tuple[float, float]:
    """Return the shares of short runs of pixels that are starved, and that are saturated."""
    lines = lines[:: max(1, len(lines) // 48), : lines.shape[1] // _RUN * _RUN].astype(np.float32)
    runs = np.where(np.isfinite(lines), lines, np.nan).reshape(len(lines), -1, _RUN)
    ranked = np.sort(runs)
    known = np.isfinite(ranked[..., -1])
    if not known.any():
        return 0.0, 0.0
    level, bends = (ranked[..., 3] + ranked[..., 4]) / 2, np.diff(runs.T.copy(), 2, axis=0)
    sizes = np.sort(np.abs(bends).T.copy())
    noise = (sizes[..., 2] + sizes[..., 3]) / 2 / 1.65
    top = ranked[..., 1][known].max()
    clipped = known & (ranked[..., 1] == top) & (ranked[..., -1] == top)
    # Without noise, air and a flat top are even as well. Noise flips the sign of the bend.
    flips = (np.diff(np.sign(bends), axis=0) != 0).mean(axis=0).T
    rest = known & ~clipped & (ranked[..., 0] < ranked[..., -1])
    bright = rest & (level >= np.quantile(level[rest], 0.7)) if rest.any() else rest
    step = np.diff(np.unique(ranked[known][:512])).min(initial=np.inf)
    noisy = bright.any() and flips[rest].mean() > 0.55 and np.median(noise[bright]) > 1.3 * step
    if values == "integrals":
        return float(np.mean(noisy & clipped | (5 < top < 20) & (level > 4) & (noise > 0.6))), 0.0
    # A zinger spoils half of a run's bends, but not the spread of its middle values.
    dark = known & (level <= 1.6 * np.minimum(noise, ranked[..., 6] - ranked[..., 1]))
    # A blanked border or row is not starved.
    inner = (
        np.logical_or.accumulate(~dark & known, 1)
        & np.logical_or.accumulate((~dark & known)[:, ::-1], 1)[:, ::-1]
    )
    dark &= inner | (ranked[..., -1] > 0) & (level > 0)
    return float(dark.mean()), float(noisy * clipped.mean())
