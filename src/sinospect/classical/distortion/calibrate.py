"""Distortion correction from a plate of dots.

Yuan and Li, "X-ray image distortion correction based on SVR", 2015, is the method "svr".
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.classical.distortion.calibration import Calibration, check_shape
from sinospect.classical.distortion.dots import MOST_DOTS, Dots, find_dots
from sinospect.classical.distortion.lattice import FEWEST_DOTS, as_xy, hull, index_grid, lone, pairs
from sinospect.classical.distortion.splines import spline
from sinospect.classical.distortion.warps import Model, Polynomial, monomials
from sinospect.classical.grey import as_image, to_grey
from sinospect.errors import InputError
from sinospect.parallel.blas import one_blas_thread

METHODS = ("auto", "polynomial", "svr", "spline")
_FEWEST_TO_COMPARE = 50  # with fewer dots, chance decides which model has the least held-out error


def rms(misses: Floats) -> float:
    return float(np.sqrt(np.mean(np.abs(misses) ** 2)))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit:
    """One model. Its errors at the dots are complex, x + iy in px."""

    calibration: Calibration
    settings: dict[str, float]
    residuals: Floats
    held_out: Floats
    row_angles_deg: Floats

    def __repr__(self) -> str:
        return f"Fit({self.calibration.method}, held-out RMS {rms(self.held_out):.3f} px)"

    @property
    def scores(self) -> dict[str, float]:
        return {
            "held_out_rms_px": rms(self.held_out),
            "held_out_max_px": float(np.abs(self.held_out).max()),
            "fitted_rms_px": rms(self.residuals),
            "row_angle_rms_deg": rms(self.row_angles_deg),
        }


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Calibrated:
    """The models that were tried, and the dots that they fit. Points are column + i row.

    The ideal place of a dot is `origin + step * cell`.
    """

    method: str
    fits: dict[str, Fit]
    dots: Dots
    outliers: Floats
    origin: complex
    step: complex
    large_hole: bool

    def __repr__(self) -> str:
        return f"Calibrated({len(self.dots):,} dots, {self.fits[self.method]})"

    @property
    def calibration(self) -> Calibration:
        return self.fits[self.method].calibration

    @property
    def ideal(self) -> Floats:
        return self.origin + self.step * self.dots.cells

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that was used or estimated."""
        shape = self.calibration.shape
        area = cv2.contourArea(as_xy(hull(self.dots.points)).astype(np.float32))
        return {
            "method": self.method,
            "shape": shape,
            "dots": len(self.dots),
            "outliers": len(self.outliers),
            "origin_px": (self.origin.real, self.origin.imag),
            "large_hole": self.large_hole,
            "pitch_px": abs(self.step),
            "rotation_deg": -float(np.angle(self.step, deg=True)),
            "covered": min(1.0, area / (shape[0] * shape[1])),
            "largest_shift_px": float(np.abs(self.dots.points - self.ideal).max()),
            **self.fits[self.method].scores,
            "models": {name: fit.scores | fit.settings for name, fit in self.fits.items()},
        }


def calibrate(
    grid: np.ndarray, *, method: str = "auto", shape: tuple[int, int] | None = None
) -> Calibrated:
    """Measure the distortion from a square grid of dots.

    Args:
        grid: An image of the plate; or the dots' centres in any order, as rows of (x, y) or of
            (x, y, radius) in px, with x the column and y the row.
        method: "polynomial", "spline", the paper's "svr", or "auto" for whichever of the first
            two has the least held-out error. With few dots, "auto" is "spline".
        shape: For centres, the image's (rows, columns). By default they are taken to lie in
            its middle.

    Returns:
        The `calibration` for `undistort`, with the dots and each model's held-out error in px.

    Raises:
        InputError: No grid is found.

    Example:
        >>> import numpy as np
        >>> centres = 10.0 + 20 * np.argwhere(np.ones((5, 5)))
        >>> round(calibrate(centres).settings["pitch_px"], 3)
        20.0
    """
    if method not in METHODS:
        raise InputError(f"the method {method!r} is not known; use {', '.join(METHODS)}")
    # On matrices this small, NumPy's and SciPy's pools of threads only spin against each other.
    with one_blas_thread():
        return _calibrated(grid, method, shape)


def _calibrated(grid: np.ndarray, method: str, shape: tuple[int, int] | None) -> Calibrated:
    if len(np.shape(grid)) == 2 and np.shape(grid)[1] in (2, 3):
        dots, shape = _listed_dots(np.asarray(grid, dtype=float), shape)
    else:
        image = to_grey(as_image(grid))
        check_shape(shape := (image.shape[0], image.shape[1]))
        dots = find_dots(image)
    # A speck beyond the grid may lie where a dot would, and no neighbour is there to gainsay it.
    kept = _enough(~lone(dots.cells))
    plate = _Plate(dots[kept], shape)
    if not (regular := plate.regular_dots()).all():
        kept[kept] = regular
        plate = _Plate(dots[kept], shape)
    models = ["polynomial", "spline"] if kept.sum() >= _FEWEST_TO_COMPARE else ["spline"]
    fits = {name: plate.fit(name) for name in (models if method == "auto" else [method])}
    return Calibrated(
        method=min(fits, key=lambda name: rms(fits[name].held_out)),
        fits=fits,
        dots=plate.dots,
        outliers=dots.points[~kept],
        origin=plate.origin,
        step=plate.step,
        large_hole=plate.large_hole,
    )


def _listed_dots(table: Floats, shape: tuple[int, int] | None) -> tuple[Dots, tuple[int, int]]:
    if not FEWEST_DOTS <= len(table) <= MOST_DOTS:
        raise InputError(f"it has {len(table):,} points; give {FEWEST_DOTS} to {MOST_DOTS:,}")
    xy = table[:, :2]
    if not np.isfinite(xy).all() or xy.min() < -0.5:
        raise InputError("a point is negative or no number; count pixels from the top left corner")
    columns, rows = np.ceil(xy.max(axis=0) + xy.min(axis=0) + 1)
    check_shape(shape := shape or (int(rows), int(columns)))
    if (xy > shape[::-1]).any():
        raise InputError(f"points lie outside {shape[1]} × {shape[0]} px; check the image's size")
    points, kept = np.unique(xy @ [1, 1j], return_index=True)
    radii = np.where(table[kept, -1] > 0, table[kept, -1], np.nan)
    members, cells = index_grid(points)
    sizes = radii[members] if table.shape[1] == 3 else np.full(len(members), np.nan)
    return Dots(points[members], cells, sizes), shape


def _enough(kept: Mask) -> Mask:
    """Keep every dot, if too few would be left."""
    return kept | (kept.sum() < FEWEST_DOTS)


class _Plate:
    """The dots, counted from their origin, and the ideal grid that they should lie on."""

    def __init__(self, dots: Dots, shape: tuple[int, int]) -> None:
        first, self.large_hole = _origin(dots, shape)
        self.dots, self.shape = Dots(dots.points, dots.cells - dots.cells[first], dots.radii), shape
        self.origin, self.step = complex(dots.points[first]), _step(self.dots)
        self.ideal = self.origin + self.step * self.dots.cells
        self._hull = self.origin + self.step * hull(self.dots.cells)
        low, high = as_xy(self.ideal).min(axis=0), as_xy(self.ideal).max(axis=0)
        self._middle, self._span = complex(*(low + high)) / 2, (high - low).max()
        self._at, self._shifts = self._scaled(self.ideal), dots.points - self.ideal

    def _scaled(self, points: Floats) -> Floats:
        """Return the points in the frame where the ideal grid just fits within ±1."""
        return (points - self._middle) / (self._span / 2)

    @cached_property
    def _spline(self) -> Model:
        return spline(self._at, self._shifts)

    def regular_dots(self) -> Mask:
        """Return the dots, less those that a smooth map misses by far more than the rest."""

        def near(model: Model) -> Mask:
            miss = np.abs(model.warp(self._at) - self._shifts)
            return _enough(miss < max(6 * np.median(miss), 0.2, abs(self.step) / 100))

        kept = near(self._spline)
        # An outlier drags the map off its neighbours, which a second fit takes back.
        return kept if kept.all() else near(spline(self._at[kept], self._shifts[kept]))

    @cached_property
    def _mesh(self) -> Floats:
        """Where a model is asked for the displacement at each node of the calibration."""
        pitch, longest = abs(self.step), max(self.shape)
        spacing = max(min(pitch / 2, longest / 64), longest / 200)
        rows, columns = (np.linspace(0, size - 1, int(size / spacing) + 4) for size in self.shape)
        nodes = columns + 1j * rows[:, None]
        return self._scaled(_drawn_in(nodes, self._hull, 0.75 * pitch, min(pitch, self._span / 20)))

    def _model(self, name: str) -> Model:
        if name == "svr":
            from sinospect.classical.distortion.svr import (
                SupportVectors,  # scikit-learn is slow to import
            )

            return SupportVectors(self._at, self._shifts)
        return self._spline if name == "spline" else Polynomial(self._at, self._shifts)

    def fit(self, name: str) -> Fit:
        model = self._model(name)
        shifts = model.warp(self._mesh.ravel()).reshape(self._mesh.shape)
        calibration = Calibration(
            shape=self.shape,
            shifts=np.stack([shifts.real, shifts.imag]),
            covered=as_xy(self._hull),
            pitch_px=abs(self.step),
            method=name,
        )
        residuals = model.warp(self._at) - self._shifts
        left, right = pairs(self.dots.cells, 1)
        turns = np.angle(1 + (residuals[left] - residuals[right]) / self.step, deg=True)
        return Fit(
            calibration=calibration,
            settings=model.settings,
            residuals=residuals,
            held_out=model.held_out(),
            row_angles_deg=np.abs(turns),
        )


def _origin(dots: Dots, shape: tuple[int, int]) -> tuple[int, bool]:
    """Return the large hole if there is just one near the middle, or else the nearest dot."""
    distance = np.abs(dots.points - complex(shape[1] - 1, shape[0] - 1) / 2)
    large = np.flatnonzero((dots.relative(dots.radii) > 1.2) & (distance < min(shape) / 3))
    if len(large) == 1:
        return int(large[0]), True
    return int(np.argmin(distance)), False


def _mean_pitch(dots: Dots) -> float:
    steps = [dots.points[b] - dots.points[a] for a, b in (pairs(dots.cells, w) for w in (1, 1j))]
    return float(np.abs(np.concatenate(steps)).mean())


def _step(dots: Dots) -> complex:
    """Return the ideal step along a row: the mean pitch, turned as the plate is at the origin."""
    distance = np.abs(dots.cells)
    near = dots[distance <= np.sort(distance)[: max(49, len(dots) // 3)][-1]]
    at = near.cells / np.abs(near.cells).max()
    terms = np.column_stack([monomials(at, 2), at * np.abs(at) ** 2])
    core = np.ones(len(near), bool)
    for _ in range(8):  # each fit leaves out what the last missed most, such as a local bump
        weights = np.linalg.lstsq(terms[core], near.points[core], rcond=1e-6)[0]
        misses = np.abs(terms @ weights - near.points)
        core = misses <= np.sort(misses)[int(0.7 * (len(near) - 1))]
    turn = weights[1]  # that of the term z
    return complex(_mean_pitch(dots) * turn / abs(turn))


def _drawn_in(points: Floats, corners: Floats, reach: float, fade: float) -> Floats:
    """Leave points within `reach` of a hull, and draw the rest smoothly to within `fade` more.

    A model is so never asked far from its dots, and the displacement levels off out there.
    """
    edges = list(zip(corners, np.roll(corners, -1) - corners, strict=True))
    outside = np.any([((points - start) * edge.conjugate()).imag < 0 for start, edge in edges], 0)
    far = points[outside]
    gap = np.full(len(far), np.inf, complex)
    for start, edge in edges:
        other = far - start - np.clip(((far - start) * (1 / edge)).real, 0, 1) * edge
        np.copyto(gap, other, where=np.abs(other) < np.abs(gap))
    away, moved = np.maximum(np.abs(gap), reach), points.copy()
    moved[outside] = far - gap * (1 - (reach + fade * np.tanh((away - reach) / fade)) / away)
    return moved
