"""The likeliest slice behind an incomplete scan, from coarse cells to fine ones."""

from dataclasses import dataclass
from typing import get_args

import cv2
import numpy as np
from numpy.polynomial import Polynomial

from sinospect.arrays import Floats, Mask
from sinospect.detection.incomplete.directions import source_px
from sinospect.detection.incomplete.rays import Rays
from sinospect.detection.incomplete.silhouette import Silhouette
from sinospect.detection.incomplete.solver import Prior, Problem, Solver
from sinospect.tomography.geometry import Geometry
from sinospect.tomography.outlines import grown
from sinospect.tomography.rebinning import blur_along

_COARSE_CELLS, _FINE_CELLS, _FINE_STEP_PX = 64, (256, 1024), 2.0
_LEAST_SMOOTHING, _SMOOTHING_PER_NOISE = 0.006, 1.3
_OUTLINE_COST = 0.02
_MOST_ROUNDS, _SETTLED = 18, 0.025
_LONG_STRIDE, _SHORT_STRIDE = 0.05, 0.005
_NOISE_THAT_BENDS = 0.04
"""Noise of this share of a typical ray would pass for beam hardening."""
_NOISE_THAT_HIDES = 0.03
"""With more smoothing than this, noise hides what tells the priors apart."""
_WIDE_ROOM = 1.5
_VERDICTS = {0: (0, 15), 3: (1.5, 6), 8: (2.5, 2.5)}
"""After so many rounds, the ratios of the misfits under and over which the prior is settled."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimate:
    """A slice on `rays.grid`, in which air is 0 and the part's main material 1.

    Attributes:
        left: The backprojection of what the image leaves unexplained.
        level: The main material's attenuation per px, for a ray of typical length.
        ray_noise: The deviation of one reading, in px of the main material.
        noise: The deviation that it gives one cell of `left`.
        excess: The scatter of the unexplained rays, over that of the noise alone.
        misfit: Their share of the weighted data's energy, less that of the noise.
    """

    image: Floats
    left: Floats
    rays: Rays
    geometry: Geometry
    silhouette: Silhouette
    prior: Prior
    level: float
    ray_noise: float
    noise: float
    excess: float
    misfit: float


def estimate(sinogram: Floats, geometry: Geometry) -> Estimate:
    """Reconstruct a sinogram of line integrals, at any scale, that `shows_part`."""
    size = np.abs(sinogram, dtype=np.float64)
    typical = float((size**2).sum() / size.sum())
    scan = _Scan((sinogram / typical).astype(np.float32), geometry)
    # What lies beyond the detector's reach needs room too, or it piles up at the field's rim.
    if scan.silhouette.overhang > 0.1 or _piles_up((solvers := _rough(scan))[-1]):
        scan.room = _WIDE_ROOM
        solvers = _rough(scan)
    _, middle, *finer = scan.resolutions()
    gain = solvers[0].problem.gain

    problem = scan.problem(scan.rays(middle), solvers[-1].curve, gain)
    solvers = [Solver(problem, each.prior, each.image, each.curve) for each in _kept(solvers, 0)]
    for done in range(1, _MOST_ROUNDS + 1):
        change = max(each.advance(_LONG_STRIDE) for each in solvers)
        for each in solvers:
            each.calibrate()
        solvers = _kept(solvers, done)
        if len(solvers) == 1 and change < _SETTLED:
            break

    solver = chosen = solvers[0]
    for cells in finer:
        # Whatever the coarser cells were too large to show is now free to appear.
        problem = scan.problem(scan.rays(cells), solver.curve, gain)
        solver = Solver(problem, "any materials", solver.image, solver.curve)
        for _ in range(3 if cells == finer[0] else 2):
            solver.advance(_SHORT_STRIDE, wells=False)
    rays, residual = solver.rays, solver.residual()
    ray_noise = scan.ray_noise(solver.curve)
    behind = rays.measured[:, 1:] >= min(0.3, rays.measured.max())
    scatter = np.sqrt(np.mean(np.diff(residual, axis=1)[behind] ** 2) / 2)
    return Estimate(
        image=np.maximum(solver.image, 0),
        left=rays.backproject(rays.weigh(residual)),
        rays=rays,
        geometry=geometry,
        silhouette=scan.silhouette,
        prior=chosen.prior,
        misfit=solver.misfit(ray_noise / rays.grid.step / np.sqrt(rays.averaged)),
        level=typical / Polynomial(solver.curve).deriv()(1),
        ray_noise=ray_noise,
        noise=_cell_noise(rays, ray_noise),
        excess=float(scatter * rays.grid.step * np.sqrt(rays.averaged) / ray_noise),
    )


class _Scan:
    """A sinogram whose typical line integral is 1."""

    def __init__(self, sinogram: Floats, geometry: Geometry) -> None:
        self.sinogram, self.geometry = sinogram, geometry
        self.silhouette = Silhouette.of(sinogram, geometry)
        self.room = 1.04
        self.noise = max(_noise(sinogram, sinogram > min(0.7, np.quantile(sinogram, 0.95))), 5e-4)

    @property
    def radius(self) -> float:
        return min(self.room * self.geometry.reach, 0.6 * source_px(self.geometry))

    def resolutions(self) -> list[int]:
        """Return the number of cells across the field, from the coarsest to the finest."""
        reach = self.geometry.reach
        finest = min(np.clip(2 * reach / _FINE_STEP_PX, *_FINE_CELLS), max(2 * reach, 96))
        coarsest = min(_COARSE_CELLS, finest / 3)
        counts = np.geomspace(coarsest, finest, round(np.log2(finest / coarsest)) + 1)
        return [round(count * self.radius / reach) for count in counts]

    def rays(self, cells: int) -> Rays:
        return Rays.of(self.sinogram, self.geometry, self.radius, cells)

    def ray_noise(self, curve: Floats) -> float:
        return self.noise * float(Polynomial(curve).deriv()(1))

    def problem(self, rays: Rays, curve: Floats, gain: float) -> Problem:
        """A part whose silhouette is an ellipse's is likely to be that ellipse where unseen too."""
        noise, depth = _cell_noise(rays, self.ray_noise(curve)), self.silhouette.depth(rays.grid)
        trust = np.exp(-((self.silhouette.misfit_px * 256 / self.geometry.reach) ** 2))
        rim = (depth > 0.5) & (depth < 1.5)
        return Problem(
            rays=rays,
            smoothing=max(_LEAST_SMOOTHING, _SMOOTHING_PER_NOISE * noise),
            gain=gain,
            degree=3 if self.noise < _NOISE_THAT_BENDS else 1,
            outline=_OUTLINE_COST * trust * (np.clip(-depth - 0.5, 0, 1) - 0.3 * rim),
        )


def shows_part(sinogram: Floats) -> bool:
    """Say whether a sinogram holds more than noise, as a row above the part does not."""
    sinogram = np.asarray(sinogram, np.float32)
    low, high = np.quantile(blur_along(sinogram, 2.0)[:, ::2], [0.005, 0.995])
    return bool(high > 0 and high - low > 4 * _noise(sinogram, np.isfinite(sinogram)))


def _noise(sinogram: Floats, where: Mask) -> float:
    """Return the deviation of a reading, from means of three, as neighbours may share noise."""
    means = cv2.blur(sinogram, (3, 1))
    bends = np.abs(means[:, 6:] + means[:, :-6] - 2 * means[:, 3:-3])[where[:, 3:-3]]
    return 1.05 * float(np.median(bends)) if bends.size else 0.0


def _rough(scan: _Scan) -> list[Solver]:
    """Solve on the coarsest cells, from the silhouette's ellipse."""
    rays = scan.rays(scan.resolutions()[0])
    image = np.clip(scan.silhouette.depth(rays.grid) + 0.5, 0, 1) * rays.field
    chord = rays.project(image).sum() * rays.grid.step / np.abs(rays.measured).sum()
    curve = np.array([0, max(chord, 1)])
    problem = scan.problem(rays, curve, _gain(rays))
    return [_started(Solver(problem, prior, image, curve)) for prior in get_args(Prior)]


def _piles_up(solver: Solver) -> bool:
    rim = grown(solver.rays.field == 0, 1)
    return bool(np.count_nonzero(solver.image[rim] > 1.3) > 2)


def _started(solver: Solver) -> Solver:
    """Find the rough shape with a convex prior, and with it the materials."""
    for done in range(1, 8):
        solver.advance(
            _LONG_STRIDE, sharpen=False, wells=done > 4 and solver.prior == "any materials"
        )
        if done == 2 and solver.prior == "any materials":
            solver.rescale()
        if done >= 2 or solver.prior == "one material":
            solver.calibrate()
    return solver


def _kept(solvers: list[Solver], done: int) -> list[Solver]:
    """Keep the simpler prior, the freer one, or both if it is too early to tell."""
    if len(solvers) == 1 or done not in _VERDICTS:
        return solvers
    (simple, free), (low, high) = solvers, _VERDICTS[done]
    if done and simple.problem.smoothing > _NOISE_THAT_HIDES:
        return [free]
    ratio = simple.misfit() / max(free.misfit(), 1e-30)
    return [simple] if ratio < low else [free] if ratio >= high else solvers


def _gain(rays: Rays) -> float:
    """Bound the largest eigenvalue of `rays.shown`, at any resolution, by the power method."""
    image = np.random.default_rng(0).standard_normal(rays.grid.shape, np.float32) * rays.field
    for _ in range(10):
        image = rays.shown(image / np.linalg.norm(image))
    return 1.2 * max(1.1, float(np.linalg.norm(image)))


def _cell_noise(rays: Rays, ray_noise: float) -> float:
    # Interpolation keeps two thirds of the variance of white noise.
    passed = 2 / 3 * np.mean(rays.response**2, axis=1).sum() / rays.averaged
    return float(ray_noise / rays.grid.step * np.sqrt(passed))
