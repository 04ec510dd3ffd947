"""Finding a part's pose: a search of every turn on coarse rays, then least squares on fine ones."""

from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.inspection.reference.frames import blurred, scatter, widened
from sinospect.inspection.reference.pose import Pose
from sinospect.inspection.reference.prediction import RayTable

_COARSE_COLUMNS, _COARSE_ROWS, _COARSE_VIEWS = 128, 12, 12
_TURNS = 360
_MOST_CANDIDATES = 8
_MOST_FINE_RAYS = 2**17
_LIKELY = np.array([0.3, 30, 30, 3, 0.5])
"""How far each field of a pose is expected to move. It holds those that a part leaves open."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Registration:
    """The reference's rays at two resolutions, and its centre of mass (x, y)."""

    fine: RayTable
    coarse: RayTable
    centroid: Floats

    @classmethod
    def of(cls, table: RayTable) -> Self:
        _, width, height = table.values.shape
        values = np.stack([_coarsened(view.T).T for view in table.values])
        center_row = (table.beam.center_row + 0.5) * values.shape[2] / height - 0.5
        beam = table.beam._replace(center_row=center_row)
        across = np.arange(width) - beam.center
        return cls(
            fine=table,
            coarse=replace(table, values=np.ascontiguousarray(values), beam=beam),
            centroid=_centroid(values.sum(axis=2), table.angles_rad, across, beam.fan),
        )

    def pose(self, scan: Floats, angles_rad: Floats, across: Floats) -> Pose:
        """Fit the pose of projections whose columns lie `across` px from the axis."""
        return self._refined(scan, angles_rad, across, self._rough(scan, angles_rad, across))

    def _rough(self, scan: Floats, angles_rad: Floats, across: Floats) -> Pose:
        views = np.unique(np.linspace(0, len(scan), _COARSE_VIEWS, endpoint=False).astype(int))
        coarse, angles = np.stack([_coarsened(scan[view]) for view in views]), angles_rad[views]
        centroid = _centroid(coarse.sum(axis=1), angles, across, self.fine.beam.fan)
        stride = max(1, len(across) // _COARSE_COLUMNS)
        coarse, across = coarse[..., ::stride], across[::stride]
        costs, poses = self._search(coarse, angles, across, centroid)
        lowest = np.flatnonzero((costs <= np.roll(costs, 1)) & (costs <= np.roll(costs, -1)))
        chosen = lowest[np.argsort(costs[lowest])][:_MOST_CANDIDATES]
        chosen = chosen[costs[chosen] < 3 * costs.min() + 1e-12]
        fits = [_fit(self.coarse, coarse, angles, across, poses[k], 1.0, 5) for k in chosen]
        least = min(cost for _, cost in fits)
        # Of poses that a symmetry makes equal, the least turn comes first.
        best, _ = min(fits, key=lambda fit: (max(fit[1], 1.03 * least), -np.cos(fit[0].turn_rad)))
        return replace(best, z=best.z * scan.shape[1] / coarse.shape[1])

    def _search(
        self, scan: Floats, angles: Floats, across: Floats, centroid: Floats
    ) -> tuple[Floats, list[Pose]]:
        """Return the misfit at each turn and its pose, with the shift and the gain fitted."""
        turns = np.arange(_TURNS) * (2 * np.pi / _TURNS)
        shifts = complex(*centroid) - complex(*self.centroid) * np.exp(1j * turns)
        slope = np.gradient(scan, across, axis=2)
        cos, sin = np.cos(angles)[:, None, None], np.sin(angles)[:, None, None]
        terms = [-slope * cos, -slope * sin, scan, np.ones_like(scan)]
        terms += [np.gradient(scan, axis=1)] if scan.shape[1] > 1 else []
        basis = np.stack([term.ravel() for term in terms]).astype(np.float32)
        solver = np.linalg.pinv(basis, rcond=1e-5)
        for _ in range(2):
            each: Any = np.repeat([turns, shifts.real, shifts.imag], len(angles), axis=1)[..., None]
            rays, known = self.coarse.predict(np.tile(angles, _TURNS), across, Pose(*each))
            known = np.broadcast_to(known, rays.shape).reshape(_TURNS, -1)
            left = (scan.ravel() - rays.reshape(_TURNS, -1)) * known
            steps = left @ solver
            shifts += steps[:, 0] + 1j * steps[:, 1]
            if np.abs(steps[np.abs(left).sum(axis=1).argmin(), :2]).max() < 1:
                break
        share = known.mean(axis=1)
        costs = np.abs((left - steps @ basis) * known).mean(axis=1) / np.maximum(share, 1e-3)
        costs[share < min(0.25, share.max())] = np.inf
        return costs, [Pose(t, s.real, s.imag) for t, s in zip(turns, shifts, strict=True)]

    def _refined(self, scan: Floats, angles_rad: Floats, across: Floats, pose: Pose) -> Pose:
        views = slice(None, None, max(1, len(scan) // 32))
        scan, angles = scan[views], angles_rad[views]
        stride = min(-(-scan.size // _MOST_FINE_RAYS), max(1, len(across) // 32))
        scan, across = scan[..., ::stride], across[::stride]
        if scan.shape[1] > _COARSE_ROWS:
            rays, known = self.fine.predict(angles, across, replace(pose, z=0.0))
            pose = replace(
                pose, z=_lift(*((each * known).sum(axis=(0, 2)) for each in (scan, rays)))
            )
        return _fit(self.fine, scan, angles, across, pose, 0.25, 6)[0]


def _coarsened(view: Floats) -> Floats:
    rows, columns = view.shape
    view = cv2.resize(view, (columns, min(rows, _COARSE_ROWS)), interpolation=cv2.INTER_AREA)
    return blurred(view[:, None], max(1.0, 0.6 * columns / _COARSE_COLUMNS))[:, 0]


def _centroid(profiles: Floats, angles: Floats, across: Floats, fan: float) -> Floats:
    """Return the (x, y) whose trace follows the centres of mass of profiles (views, columns)."""
    path = profiles @ across / np.maximum(profiles.sum(axis=1), 1e-12)
    cos, sin = np.cos(angles), np.sin(angles)
    basis = np.stack([cos + fan * path * sin, sin - fan * path * cos], axis=1)
    return np.linalg.lstsq(basis, path, rcond=1e-2)[0]


def _lift(scan: Floats, reference: Floats, most: int = 8) -> float:
    """Return the whole rows by which one profile along the axis lies past another."""
    lifts = np.array(sorted(range(-most, most + 1), key=abs))
    rows = np.arange(len(scan))
    steps = np.diff(scan - reference[(rows - lifts[:, None]).clip(0, rows[-1])], axis=1)
    costs = np.abs(steps).sum(axis=1)
    return float(lifts[(costs <= 1.15 * costs.min()).argmax()])


def _fit(
    table: RayTable,
    scan: Floats,
    angles: Floats,
    across: Floats,
    pose: Pose,
    probe_px: float,
    rounds: int,
) -> tuple[Pose, float]:
    """Return the pose and its mean misfit, by Gauss-Newton steps with Cauchy's weights."""
    probes = probe_px * np.array([1 / np.abs(across).max(), 1, 1, 1, 1])
    probes[3] = 0.25
    free = [0, 1, 2, 4] if scan.shape[1] == 1 else [0, 1, 2, 3, 4]
    start = fields = np.array(astuple(pose))
    slopes, left = None, np.empty(0)
    for _ in range(rounds):
        rays, known = table.predict(angles, across, Pose(*fields))
        if slopes is None:
            moves = np.diag(2 * probes)[free]
            ends = [
                [table.predict(angles, across, Pose(*(fields + side * move)))[0] for move in moves]
                for side in (1, -1)
            ]
            slopes = (np.array(ends[0]) - ends[1]) / (4 * probes[free, None, None, None])
            # An edge that is a fraction of a px off must not outweigh all the other rays.
            edges = 0.15 * widened(np.hypot(slopes[1], slopes[2]).astype(np.float32), 1).ravel()
        basis = np.concatenate([slopes, [rays, np.ones_like(rays)]]).reshape(len(free) + 2, -1)
        known, difference = np.broadcast_to(known, rays.shape).ravel(), (scan - rays).ravel()
        left = left if left.size else difference - np.median(difference[::7])
        for _ in range(2):
            noise = max(scatter(left[known][::3]), 1e-4 * float(np.ptp(rays)), 1e-12)
            weighted = basis * (known / (noise**2 + edges**2 + (left / 3) ** 2))
            prior = np.append(_LIKELY[free] ** -2 * 10, [1e-9, 1e-9])
            pull = prior * np.append((start - fields)[free], [0, 0])
            step = np.linalg.lstsq(
                weighted @ basis.T + np.diag(prior), weighted @ difference + pull
            )[0]
            left = difference - step @ basis
        fields = fields + np.bincount(free, step[:-2], 5)
        moved = np.abs(step[:-2] / probes[free]).max()
        if moved < 0.1:
            break
        slopes = None if moved > 2 else slopes
    return Pose(*fields.tolist()), float(np.abs(left[known]).mean()) if known.any() else np.inf
