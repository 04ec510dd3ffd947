"""How far a sinogram is from being the scan of any object in its geometry.

The n-th moment of the views of an object is a sum of the harmonics n, n - 2, ... of the angle
(the Helgason–Ludwig conditions). What a least-squares fit of those leaves over is what would be
left by reconstructing and reprojecting, at a hundredth of the cost and for any set of angles.

The misfit is measured against what moves from view to view, and not against the whole part. So
a round, centred part is judged by the traces of its defects, and stripes count for nothing.
"""

from dataclasses import dataclass

import numpy as np

from sinospect.arrays import Floats
from sinospect.scans.stripes import block_means
from sinospect.tomography.geometry import ParallelBeam
from sinospect.tomography.rebinning import blur_along, fold, is_offset

_MOST_GROUPS, _MOST_MOMENTS, FEWEST_VIEWS = 128, 40, 16
_OVERALL, _LOCAL, _SLIP_PX = 0.04, 0.2, 1.0
"""The misfits at which a scan is doubted. Beam hardening and scatter stay well under them."""


@dataclass(frozen=True, kw_only=True)
class Misfit:
    """What no object explains, beyond the noise.

    Attributes:
        overall: Its share of what moves in the sinogram.
        local: The same in the worst few views, which are about `angle_rad`.
        slip_px: The greatest sudden shift of the views, about `slip_rad`.
        off_center_px: About how far the axis is from the geometry's centre.
        asymmetry: The misfit that the centre causes too, in no unit.
        evidence: What moves, over the noise.
    """

    overall: float
    local: float
    angle_rad: float
    slip_px: float
    slip_rad: float
    off_center_px: float
    asymmetry: float
    evidence: float

    @property
    def score(self) -> float:
        """Under 1 if the data agree with the geometry."""
        return max(self.overall / _OVERALL, self.local / _LOCAL, self.slip_score)

    @property
    def slip_score(self) -> float:
        return self.slip_px / _SLIP_PX


def misfit(sinogram: Floats, geometry: ParallelBeam) -> Misfit:
    """Measure the line integrals (views, columns) of a part that stays within the field."""
    if is_offset(geometry) and _covers_near_end(sinogram, geometry):
        sinogram, geometry = fold(sinogram, geometry, geometry.directions)
    turned = (geometry.angles_rad - geometry.angles_rad.min()) % (2 * np.pi + 1e-6)
    order = np.argsort(turned, kind="stable")
    angles, groups = geometry.angles_rad[order], min(geometry.views, _MOST_GROUPS)
    count = max(3, min(_MOST_MOMENTS, int(0.6 * min(geometry.directions, groups))))
    functions = _functions(sinogram, geometry, count)
    slopes = -np.gradient(functions, axis=0)
    both = (sinogram @ np.hstack([functions, slopes]) / np.float32(np.ptp(sinogram[::8]) or 1))[
        order
    ]
    noise = _noise(both[:, :count], sinogram[order[:64]] / (np.ptp(sinogram[::8]) or 1), functions)
    weights = np.sqrt(np.arange(count) + 2.0)
    moments, shifted = (each * weights for each in np.split(block_means(both, groups), 2, axis=1))
    variance = np.square(noise * weights) * groups / geometry.views

    residual, uncentred, free = _unexplained(moments, angles)
    # A view may be brighter or dimmer as a whole, and may be shifted, which is measured apart.
    across = np.linspace(-1, 1, len(functions))
    beam = np.stack([functions.sum(axis=0), across @ functions]) * weights
    nuisances = np.stack(
        [*np.broadcast_to(beam[:, None], (2, groups, count)), moments, shifted], -1
    )
    bases, scales = np.linalg.qr(nuisances)
    along = np.einsum("vn,vnk->vk", residual, bases)
    energy = np.square(residual).sum(axis=1) - np.square(along).sum(axis=1)
    varying = moments - moments.mean(axis=0)
    moving = np.square(varying).sum() - np.square(np.einsum("vn,vnk->vk", varying, bases)).sum()
    chance = float(variance @ free) * max(count - 4, 1) / count
    terms = (variance @ free) ** 2 / (np.square(variance * free).sum() + 1e-300) + 1e-9
    moving = moving / groups
    floor = 8e-5 * np.square(moments[:, count // 4 :]).sum() / groups + 1e-300
    scale = max(moving - variance.sum(), 0) + floor

    local = np.convolve(np.append(energy, energy[0]), [0.5, 0.5], "valid")
    sensitivity = np.median(np.abs(scales[:, 3, 3])) + 1e-300
    shifts = along[:, 3] * np.sign(scales[:, 3, 3]) / sensitivity
    jumps = np.abs(shifts[2:] - shifts[:-2])
    wobble = max(np.sqrt(2 * variance.mean()) / sensitivity, np.median(jumps))
    steady = np.square(shifted.mean(axis=0))[1::2].sum() + 1e-300
    middles = angles[(np.arange(groups) * 2 + 1) * geometry.views // (2 * groups)]
    asymmetry = float(np.square(uncentred).sum() / groups)
    return Misfit(
        overall=max(energy.mean() - 1.5 * chance, 0) / scale,
        local=max(local.max() - chance * (1.5 + 7 / np.sqrt(terms)), 0) / scale,
        angle_rad=float(middles[local.argmax()]),
        slip_px=float(jumps.max() * (jumps.max() > 6 * wobble)) / max(1, len(functions) / 512),
        slip_rad=float(middles[jumps.argmax() + 1]),
        off_center_px=float(
            np.sqrt(max(asymmetry - np.square(residual).sum() / groups, 0) / steady)
        ),
        asymmetry=asymmetry,
        evidence=float(moving / (variance.sum() + floor)),
    )


def _covers_near_end(sinogram: Floats, geometry: ParallelBeam) -> bool:
    ends = sinogram[:, 0 if 2 * geometry.center < geometry.columns else -1]
    return bool(np.quantile(ends, 0.9) > 0.1 * sinogram[::8].max())


def _functions(sinogram: Floats, geometry: ParallelBeam, count: int) -> Floats:
    """Return Chebyshev's polynomials of the second kind (columns, count), over the part."""
    profile = blur_along(block_means(sinogram, 32), 1.0).max(axis=0)
    offsets = np.arange(geometry.columns) - geometry.center
    held = profile >= profile.min() + 0.02 * np.ptp(profile)
    extent = 1.03 * np.abs(offsets[held]).max() + 4
    phases = np.arccos(np.clip(offsets / (1.08 * extent), -0.95, 0.95))[:, None]
    functions = np.sin(np.arange(1, count + 1) * phases) / np.sin(phases)
    functions *= np.clip((1.025 * extent - np.abs(offsets)) / (0.025 * extent), 0, 1)[:, None]
    return (functions / np.sqrt(np.square(functions).sum(axis=0).mean())).astype(np.float32)


def _noise(moments: Floats, views: Floats, functions: Floats) -> Floats:
    """Return each moment's noise: its roughness over the views, unless the pixels belie that."""
    rough = np.median(np.abs(np.diff(moments, 4, axis=0)), axis=0) / (0.6745 * np.sqrt(70))
    pixels = np.abs(np.diff(np.diff(views, axis=0), 2, axis=1)) / (0.6745 * np.sqrt(12))
    white = np.sqrt(np.square(np.sort(pixels, axis=0)[len(pixels) // 2]) @ functions[1:-1] ** 2)
    return np.minimum(rough, 4 * white)


def _unexplained(moments: Floats, angles: Floats) -> tuple[Floats, Floats, Floats]:
    """Return what the harmonics leave of the moments, with and without a constant among them.

    The third result is the share of each moment's noise that the first keeps.
    """
    groups, count = moments.shape
    phases = (angles[:, None] * np.arange(count)).astype(np.float32)
    waves = block_means(
        np.stack([np.cos(phases), np.sin(phases)], -1).reshape(len(angles), -1), groups
    )
    waves = waves.reshape(groups, count, 2).astype(np.float64)
    uncentred, free = np.empty_like(moments), np.empty(count)
    residual = np.empty_like(moments)
    for parity in (0, 1):
        # The harmonics of one moment hold those of the last, so one factorisation serves all.
        basis = np.linalg.qr(
            waves[:, parity::2].reshape(groups, -1)[
                :, [0, *range(2 - parity, 2 * len(range(parity, count, 2)))]
            ]
        )[0]
        sizes = np.arange(parity, count, 2) + 1
        allowed = np.arange(basis.shape[1])[:, None] < sizes
        rest = moments[:, parity::2] - basis @ (basis.T @ moments[:, parity::2] * allowed)
        uncentred[:, parity::2] = residual[:, parity::2] = rest
        free[parity::2] = 1 - (sizes + parity) / groups
        if parity:
            constant = 1 - basis @ (basis.sum(axis=0)[:, None] * allowed)
            amounts = (constant * rest).sum(axis=0) / (np.square(constant).sum(axis=0) + 1e-12)
            residual[:, 1::2] -= constant * amounts
    return residual, uncentred, free
