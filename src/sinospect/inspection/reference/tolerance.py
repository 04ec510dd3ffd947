"""The share of a residual that comes from surfaces which lie within the tolerance."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numba import njit
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from sinospect.arrays import Floats
from sinospect.inspection.reference.ellipsoids import Ellipsoid
from sinospect.inspection.reference.frames import Beam, blurred, locate
from sinospect.inspection.reference.material import Material
from sinospect.inspection.reference.pose import Pose

_CELLS = ((16, 0.08), (48, 0.12), (np.inf, 0.2))
"""The sides in px of the cells in which a surface moves as one, and the share of the tolerance
by which it is expected to, until the data show more."""
_MOST_PASSES = 5


def surface_modes(material: Material) -> sparse.csr_array:
    """Return (points, modes): how far each point moves if one cell's surface grows or shifts."""
    count = len(material.points)
    moves = np.column_stack([np.ones(count), material.normals])
    blocks = []
    for side, likely in _CELLS:
        cells = np.floor((material.points + 1e4) / side) @ (1, 2**16, 2**32)
        names, cell = np.unique(cells, return_inverse=True)
        places = np.repeat(np.arange(count), 4), (4 * cell[:, None] + np.arange(4)).ravel()
        blocks.append(sparse.csr_array((likely * moves.ravel(), places), (count, 4 * len(names))))
    return sparse.hstack(blocks, format="csr")


@dataclass(kw_only=True, eq=False, repr=False)
class Surfaces:
    """The reference's surfaces in a part's pose. `fit` moves them to explain a residual."""

    points: Floats
    normals: Floats
    weights: Floats
    modes: sparse.csr_array
    beam: Beam
    tolerance_px: float
    level: float
    amounts: Floats
    _halfway: Floats = field(init=False)

    def __post_init__(self) -> None:
        self._halfway = self.points

    @classmethod
    def of(
        cls, material: Material, modes: sparse.csr_array, pose: Pose, beam: Beam, tolerance: float
    ) -> Self:
        return cls(
            points=pose.to_scan(material.points),
            normals=material.normals @ pose.rotation.T,
            weights=material.weights,
            modes=modes,
            beam=beam,
            tolerance_px=tolerance,
            level=material.level,
            amounts=np.zeros(modes.shape[1]),
        )

    @property
    def moves_px(self) -> Floats:
        """How far each point has moved towards its lighter side."""
        return self.tolerance_px * (self.modes @ self.amounts).clip(-1, 1)

    def _project(self, moves: Floats, shape: tuple[int, ...]) -> Floats:
        rays = np.zeros(shape, dtype=np.float32)
        _exchange(self._halfway, moves * self.weights, self.beam, rays, True)
        return blurred(rays, 0.9 if shape[1] < 16 else 1.2)

    def _gather(self, rays: Floats) -> Floats:
        sums = np.zeros(len(self.points))
        rays = blurred(rays, 0.9 if rays.shape[1] < 16 else 1.2)
        _exchange(self._halfway, sums, self.beam, rays, False)
        return sums * self.weights

    def could_cause(self, ellipsoid: Ellipsoid) -> bool:
        """Say whether its rays lose or gain no more than they do at a surface that has moved."""
        chord = abs(ellipsoid.mass) / max(ellipsoid.volume, 1e-9) * 2 * ellipsoid.half_axes[0]
        return bool(chord < 2 * self.tolerance_px * self.level)

    def fit(self, residual: Floats, weights: Floats, rays: Floats) -> Floats:
        """Return the rays that the moved surfaces add. `rays` are what the last call returned."""
        if not (self.tolerance_px and len(self.points)):
            return rays
        misfit = float(np.vdot(weights, (residual - rays) ** 2))
        stiffness = (self._gather(weights) * self.weights) @ self.modes.power(2)
        for _ in range(_MOST_PASSES):
            pull = self._gather(weights * residual) @ self.modes / self.tolerance_px
            self._improve(pull, stiffness, weights)
            # What a surface adds lies between its old place and its new one.
            self._halfway = self.points - self.normals * self.moves_px[:, None] / 2
            rays = self._project(self.moves_px, residual.shape)
            before, misfit = misfit, float(np.vdot(weights, (residual - rays) ** 2))
            if before - misfit < 5 + len(pull) / 4 * (residual.shape[1] > 1):
                break
        return rays

    def _improve(self, pull: Floats, stiffness: Floats, weights: Floats) -> None:
        # A mode that has moved is held less, so one bore can be far off while the rest is exact.
        prior = 1 / (1 + self.amounts**2) / self.tolerance_px**2

        def normal(amounts: Floats) -> Floats:
            rays = self._project(self.modes @ amounts, weights.shape)
            return self._gather(weights * rays) @ self.modes + prior * amounts

        self.amounts = cg(
            LinearOperator((len(prior),) * 2, normal, dtype=float),
            pull,
            x0=self.amounts,
            rtol=1e-3,
            maxiter=12 if weights.shape[1] == 1 else 5,
            M=sparse.diags_array(1 / (stiffness + prior)),
        )[0]


@njit(nogil=True, cache=True, fastmath=True)
def _exchange(points: Floats, masses: Floats, beam: Beam, rays: Floats, forward: bool) -> None:
    """Add the points' masses to the rays or, as the adjoint, the rays to the masses."""
    views, height, width = rays.shape
    for view in range(views):
        image = rays[view]
        for k in range(len(points)):
            column, across, along = locate(beam, view, points[k, 0], points[k, 1])
            row = beam.center_row + along * (points[k, 2] - beam.center_row)
            if not (0 <= column < width - 1 and -0.5 < row < height - 0.5):
                continue
            left, top = int(column), int(row)
            bottom, scale = min(top + 1, height - 1), across * along
            right, down = column - left, (row - top) * scale
            up = scale - down
            if forward:
                image[top, left] += masses[k] * up * (1 - right)
                image[top, left + 1] += masses[k] * up * right
                image[bottom, left] += masses[k] * down * (1 - right)
                image[bottom, left + 1] += masses[k] * down * right
            else:
                masses[k] += up * ((1 - right) * image[top, left] + right * image[top, left + 1])
                masses[k] += down * (
                    (1 - right) * image[bottom, left] + right * image[bottom, left + 1]
                )
