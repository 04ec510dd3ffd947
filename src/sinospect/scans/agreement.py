"""How far a sinogram is from being the scan of any object in its geometry.

The n-th moment of the views of an object is a sum of the harmonics n, n - 2, ... of the angle
(the Helgason–Ludwig conditions). What a least-squares fit of those leaves over is what would be
left by reconstructing and reprojecting, at a hundredth of the cost and for any set of angles.

The misfit is measured against what moves from view to view, and not against the whole part. So
a round, centred part is judged by the traces of its defects, and stripes count for nothing.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sinospect.arrays import Floats
from sinospect.scans.stripes import block_means
from sinospect.tomography.geometry import ParallelBeam
from sinospect.tomography.rebinning import blur_along, fold, is_offset

_MOST_GROUPS, _MOST_MOMENTS, FEWEST_VIEWS = 128, 40, 16
_OVERALL, _LOCAL, _SLIP_PX = 0.02, 0.08, 1.2
"""The misfits at which a scan is doubted. Beam hardening and scatter stay well under them."""
_FLOOR = 4e-5
"""The share of the part's fine detail that drift and uneven sampling may leave unexplained."""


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
    views = sinogram[order]
    views /= np.ptp(sinogram[::8]) or 1
    count = max(9, min(_MOST_MOMENTS, int(0.6 * min(geometry.directions, groups))))
    blocks, harmonics = block_means(views, groups), _harmonics(angles.tobytes(), groups, count)
    functions = _functions(blocks, geometry.center, count)

    # Beam hardening and scatter are undone as far as a rising polynomial can.
    squares = views * views
    powers = [views @ functions, squares @ functions, np.square(squares, out=squares) @ functions]
    rests = [harmonics.rest(block_means(each, groups)).ravel() for each in powers]
    amounts = _best_amounts(np.stack(rests))
    linear = powers[0] + amounts[0] * powers[1] + amounts[1] * powers[2]
    noise = _roughness(linear) * _noise_share(powers[0], views, functions)
    moments, variance = block_means(linear, groups), noise**2 * groups / geometry.views
    residual = harmonics.rest(moments)

    # The beam may flicker and the source may wander. A shift of the views is measured apart.
    across = np.linspace(-1, 1, len(functions), dtype=np.float32)
    squared = blocks * blocks
    slopes = np.gradient(blocks + squared * (amounts[0] + amounts[1] * squared), axis=1)
    slopes = slopes.astype(np.float32)
    # A sharp edge that keeps near its column, as a tube's bore does, is sampled unevenly.
    still = slopes.mean(axis=0) * across**2
    nuisances = [
        np.ones_like(across),
        across,
        blocks,
        slopes,
        slopes * across,
        squared * blocks,
        still,
        still * across,
    ]
    bases, sizes = np.linalg.qr(
        np.stack(np.broadcast_arrays(*(each @ functions for each in nuisances)), axis=-1)
    )

    def energies(values: Floats) -> tuple[Floats, Floats]:
        along = np.einsum("vn,vnk->vk", values, bases)
        return np.square(values).sum(axis=1) - np.square(along).sum(axis=1), along[:, 3]

    energy, shifts = energies(residual)
    moving = energies(moments - moments.mean(axis=0))[0].mean()
    chances = variance * harmonics.free
    chance = chances.sum() * max(count - len(nuisances), 1) / count
    terms = chances.sum() ** 2 / (np.square(chances).sum() + 1e-300) + 1e-9
    floor = _FLOOR * np.square(moments[:, count // 4 :]).sum() / groups + 1e-300
    scale = max(moving, variance.sum()) + floor
    local = np.convolve(np.append(energy, energy[0]), [0.5, 0.5], "valid")

    per_px = np.median(np.abs(sizes[:, 3, 3])) + 1e-300
    shifts = shifts * np.sign(sizes[:, 3, 3]) / per_px
    jumps = np.abs(shifts[2:] - shifts[:-2])
    wobble = max(np.sqrt(2 * variance.mean()) / per_px, np.median(jumps))
    # A slip leaves the shifts on either side of it opposite, where a flat face gives one spike.
    jumps *= np.abs(shifts[2:] + shifts[:-2]) < 0.6 * jumps
    asymmetry = np.square(harmonics.rest(moments, centred=True)).sum() / groups
    static = max(asymmetry - np.square(residual).sum() / groups, 0)
    middles = angles[(np.arange(groups) * 2 + 1) * geometry.views // (2 * groups)]
    return Misfit(
        overall=float(max(energy.mean() - 1.5 * chance - 3 * floor, 0) / scale),
        local=float(max(local.max() - chance * (1.5 + 6 / np.sqrt(terms)) - 4 * floor, 0) / scale),
        angle_rad=float(middles[local.argmax()]),
        slip_px=float(jumps.max() * (jumps.max() > 6 * wobble)) / max(1, len(functions) / 512),
        slip_rad=float(middles[jumps.argmax() + 1]),
        off_center_px=float(np.sqrt(static) / per_px),
        asymmetry=float(asymmetry),
        evidence=float(moving / (variance.sum() + floor)),
    )


def without_drift(sinogram: Floats, angles_rad: Floats) -> Floats:
    """Spread over a full turn the slight, smooth difference between its end and its start.

    Scatter and afterglow build up during a scan, which is no fault of its geometry.
    """
    views, steps = len(sinogram), np.abs(np.diff(angles_rad))
    gap = (2 * np.pi - abs(angles_rad[-1] - angles_rad[0])) / steps.mean()
    if views < 120 or not -0.5 < gap < 1.5 or steps.max() > 3 * steps.mean():
        return sinogram
    first, second, before, last = (sinogram[k:][:3].mean(axis=0) for k in (0, 3, -6, -3))
    jump = last - first + (gap + 2) * (second - first + last - before) / 6
    most = 0.05 * np.ptp(first)
    jump = blur_along(jump.astype(np.float32), len(jump) / 64).clip(-most, most)
    return sinogram - np.outer(np.linspace(-0.5, 0.5, views, dtype=np.float32), jump)


def _best_amounts(rests: Floats) -> Floats:
    """Return how much of the second and third rows, from 0 to 2, best cancels the first."""
    steps = np.linspace(0, 1, 40) ** 2 * 2
    trials = np.stack(np.broadcast_arrays(1, steps[:, None], steps), axis=-1).reshape(-1, 3)
    return trials[(trials @ (rests @ rests.T) * trials).sum(axis=1).argmin(), 1:].astype(np.float32)


def _covers_near_end(sinogram: Floats, geometry: ParallelBeam) -> bool:
    ends = sinogram[:, 0 if 2 * geometry.center < geometry.columns else -1]
    return bool(np.quantile(ends, 0.9) > 0.1 * sinogram[::8].max())


def _functions(blocks: Floats, center: float, count: int) -> Floats:
    """Return Chebyshev's polynomials of the second kind (columns, count), over the part.

    Each is weighted as the ramp filter would weight it.
    """
    profile = blur_along(block_means(blocks, 32), 1.0).max(axis=0)
    offsets = (np.arange(len(profile)) - center).astype(np.float32)
    held = profile >= profile.min() + 0.02 * np.ptp(profile)
    extent = 1.03 * np.abs(offsets[held]).max() + 4
    phases = np.arccos(np.clip(offsets / (1.08 * extent), -0.95, 0.95))[:, None]
    orders = np.arange(1, count + 1, dtype=np.float32)
    inside = np.clip((1.025 * extent - np.abs(offsets)) / (0.025 * extent), 0, 1)[:, None]
    return np.sin(orders * phases) * (inside / np.sin(phases)) * np.sqrt((orders + 1) / extent)


def _roughness(moments: Floats) -> Floats:
    """Return each moment's noise, if the part changes smoothly from view to view."""
    bends = np.sort(np.abs(np.diff(moments, 4, axis=0)), axis=0)
    return bends[len(bends) // 2] / (0.6745 * np.sqrt(70))


def _noise_share(moments: Floats, views: Floats, functions: Floats) -> Floats:
    """Return how much of the moments' roughness the noise of the pixels can account for.

    Pixels are summed in fours first, as a scintillator smooths their noise.
    """
    width = views.shape[1] // 4
    changes = np.diff(views[:34, : 4 * width], axis=0)
    sums = changes[:, ::4] + changes[:, 1::4] + changes[:, 2::4] + changes[:, 3::4]
    pixels = np.sort(np.abs(np.diff(sums, 2)), axis=0)[len(sums) // 4] / (0.32 * np.sqrt(48))
    white = np.sqrt(pixels.repeat(4) ** 2 @ functions[4 : 4 * width - 4] ** 2)
    return np.minimum(1, 2.2 * white / (_roughness(moments) + 1e-30))


@lru_cache(4)
def _harmonics(angles: bytes, groups: int, count: int) -> "_Harmonics":
    """The rows of a scan, and the scans of a batch, share their angles."""
    return _Harmonics(np.frombuffer(angles), groups, count)


class _Harmonics:
    """The harmonics that each moment may hold, averaged over groups of views.

    Those of one moment include those of the last but one, so two factorisations serve all.
    `free` is the share of each moment's noise that they leave.
    """

    def __init__(self, angles: Floats, groups: int, count: int) -> None:
        phases = np.outer(angles % (2 * np.pi), np.arange(count)).astype(np.float32)
        waves = np.stack([block_means(wave(phases), groups) for wave in (np.cos, np.sin)], axis=-1)
        even, odd = (waves[:, parity::2].reshape(groups, -1).astype(float) for parity in (0, 1))
        self._bases = [np.linalg.qr(each)[0] for each in (np.delete(even, 1, axis=1), odd)]
        self._allowed = [
            np.arange(basis.shape[1])[:, None] <= np.arange(parity, count, 2)
            for parity, basis in enumerate(self._bases)
        ]
        self.free = 1 - (np.arange(count) + 1) / groups
        self._constant = self.rest(np.ones((groups, count)), centred=True)[:, 1::2]

    def rest(self, moments: Floats, centred: bool = False) -> Floats:
        """Return what the harmonics leave. Unless the scan is `centred`, a constant is free too."""
        rest = moments.astype(float)
        for parity, (basis, allowed) in enumerate(zip(self._bases, self._allowed, strict=True)):
            rest[:, parity::2] -= basis @ (basis.T @ rest[:, parity::2] * allowed)
        if not centred:
            odd, constant = rest[:, 1::2], self._constant
            odd -= constant * (constant * odd).sum(axis=0) / ((constant**2).sum(axis=0) + 1e-12)
        return rest
