"""What is left of a scan after its prediction, and how far each ray of that can be trusted."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.ndimage import median_filter

from sinospect.arrays import Floats, Mask
from sinospect.inspection.reference.frames import blurred, scatter, widened

_LEAST_NOISE_PX = 0.2
"""No ray is trusted to less than this length of material, as no prediction is exact."""
_LEVELS = 6


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Residual:
    """A scan less its prediction. The arrays are (views, rows, columns).

    Attributes:
        noise: The variance of each ray's noise.
        variance: The same with the errors that are expected at edges. It is infinite for a ray
            that was not measured or cannot be predicted.
        slip_px: How far a cone's ray may pass above or below the reference's, or 0.
        rise: In a cone, the prediction's slope down the rows, where it is above the noise.
    """

    values: Floats
    predicted: Floats
    noise: Floats
    variance: Floats
    slip_px: float
    rise: Floats | None

    @classmethod
    def of(
        cls,
        scan: Floats,
        predicted: Floats,
        known: Mask,
        level: float,
        tolerance_px: float,
        slip_px: float,
    ) -> Self:
        """`level` is the attenuation per px of the part's material."""
        values = np.where(known, scan - predicted, 0)
        values -= _exposure(values, predicted, known.astype(np.float32))
        noise = _noise(values, predicted, known, (_LEAST_NOISE_PX * level) ** 2)
        # Interpolation and a surface that has moved both err where the prediction bends.
        deviation = np.sqrt(noise)
        reach = max(1, round(tolerance_px))
        bends = np.abs(predicted - blurred(predicted, 0.5 + reach)) - 1.3 * deviation
        bends = widened(np.maximum(bends, 0), reach)
        bends = bends + blurred(bends, 1.0) / 2
        sharp = (bends > 3 * deviation) & known
        error = max(0.6, 1.5 * scatter(values[sharp] / bends[sharp]))
        variance = noise + (error * bends) ** 2
        values -= _zingers(values, variance)
        rise = np.gradient(blurred(predicted, 1.0), axis=1) if slip_px else None
        if rise is not None:
            rise *= rise**2 > noise / 2
            variance += (0.2 * slip_px * rise) ** 2
        variance = np.where(known, variance, np.inf).astype(np.float32)
        return cls(
            values=values,
            predicted=predicted,
            noise=noise,
            variance=variance,
            slip_px=slip_px,
            rise=rise,
        )

    def drift(self, left: Floats, weights: Floats, explained: bool) -> Floats:
        """Return the part of `left` that comes from the instrument and not from the part.

        Unless the defects in it are `explained`, only narrow stripes can be told from them.
        """
        robust = weights / (1 + weights * left**2 / 6)
        drift = _exposure(left, self.predicted, robust)
        if self.rise is not None:
            # A ray's slip grows with its depth, so on a flat face it changes only from row to row.
            pull, hold = (
                blurred(weights * self.rise * each, 12.0, 0.6) for each in (left - drift, self.rise)
            )
            slip = pull / (hold + 1 / (60 * self.slip_px**2))
            drift += self.rise * slip.clip(-self.slip_px, self.slip_px)
        rest = left - drift
        return drift + _stripes(rest if explained else rest - blurred(rest, 1.5), weights)


def _zingers(values: Floats, variance: Floats) -> Floats:
    """Return what single pixels have above their neighbours, where no blur could be so sharp."""
    lines = values.reshape(-1, values.shape[2])
    around = median_filter(lines, (1, 3)) if values.shape[1] == 1 else cv2.medianBlur(lines, 3)
    excess = values - around.reshape(values.shape)
    return excess * (excess**2 > np.maximum(20 * variance, 4 * (values - excess) ** 2))


def _exposure(left: Floats, predicted: Floats, weights: Floats) -> Floats:
    """Fit the beam's strength and tilt in each view, and one change of its hardness for all."""
    views, rows, columns = left.shape
    some = np.s_[:, :: max(1, rows // 24), :: 1 if rows < 8 else 3]
    down, across = np.meshgrid(
        *(np.linspace(-1, 1, n, dtype="f") for n in (rows, columns)), indexing="ij"
    )
    plane = np.stack([np.ones_like(across), across, down])
    scaled = predicted / max(float(predicted[some].max()), 1e-12)
    terms, wanted = plane[some].reshape(3, -1), left[some].reshape(views, -1)
    depth, start = scaled[some].reshape(views, -1), weights[some].reshape(views, -1)
    curves, trust = np.stack([wanted, depth, depth**2], axis=-1), start
    for _ in range(3):
        weighted = terms * trust[:, None]
        planes = np.linalg.pinv(weighted @ terms.T, rcond=1e-6) @ (weighted @ curves)
        rest = (curves - terms.T @ planes).reshape(-1, 3)
        normal = (rest * trust.reshape(-1, 1)).T @ rest
        gains = np.linalg.lstsq(normal[1:, 1:], normal[1:, 0], rcond=1e-6)[0]
        errors = (rest[:, 0] - rest[:, 1:] @ gains).reshape(views, -1)
        trust = start / (1 + (errors / max(3 * scatter(errors[start > 0]), 1e-12)) ** 2)
    own = (planes[..., 0] - planes[..., 1:] @ gains).astype(np.float32)
    return np.tensordot(own, plane, 1) + scaled * (float(gains[0]) + float(gains[1]) * scaled)


def _noise(values: Floats, predicted: Floats, known: Mask, least: float) -> Floats:
    """Return each ray's variance, which grows exponentially with its line integral.

    It is measured between runs of three columns, so a detector that smooths its noise is not
    taken for a quiet one.
    """
    views, rows, _ = values.shape
    some = np.s_[:: max(1, views // 64), :: max(1, rows // 24)]
    kernel = np.array([[1, 1, 1, -1, -1, -1]]) / np.sqrt(6)
    lines = values[some].reshape(-1, values.shape[2])
    steps = cv2.filter2D(lines, -1, kernel).reshape(values[some].shape)[known[some]]
    depths = predicted[some][known[some]]
    # Air is left out where there is enough of the part, as the part is where defects are.
    within = depths > 0.05 * depths.max()
    if within.sum() > 200:
        steps, depths = steps[within], depths[within]
    groups = np.array_split(np.argsort(depths), _LEVELS)
    middles = np.array([depths[group].mean() for group in groups])
    logs = np.log([max(_trimmed_variance(steps[group]), least) for group in groups])
    spread = middles - middles.mean()
    growth = max(0.0, float(spread @ logs / max(spread @ spread, 1e-20)))
    power = float(logs.mean()) + growth * (predicted.clip(0, depths.max()) - float(middles.mean()))
    return np.maximum(np.exp(power), least).astype(np.float32)


def _trimmed_variance(values: Floats) -> float:
    kept = values[np.abs(values) <= 3 * scatter(values)]
    return float(np.mean(kept**2)) / 0.973


def _stripes(left: Floats, weights: Floats) -> Floats:
    """Return what all views share in each pixel, so far as that is more than their noise."""
    views = len(left)
    sizes = np.sqrt(weights)
    scores = (left * sizes).clip(-4, 4)
    # The mean product of two different views is the variance that they have in common.
    common = (scores.sum(axis=0) ** 2 - (scores**2).sum(axis=0)) / (views * (views - 1))
    share = float(common.mean())
    if share < 4 * np.sqrt(2 / common.size) / views + 0.01:
        return np.zeros_like(left[0])
    total = np.maximum(weights.sum(axis=0), 1e-12)
    likely = np.sqrt(share * views / total)
    shared = (scores * sizes).sum(axis=0) / total * (views * share / (views * share + 1))
    return shared.clip(-3 * likely, 3 * likely)
