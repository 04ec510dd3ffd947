"""From the logarithm of a cone-beam projection to clean line integrals."""

from dataclasses import dataclass

import cv2
import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.scans.blemishes import fill_gaps
from sinospect.scans.cone_survey import Survey

_NEIGHBOURS = np.array(
    [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Cleaner:
    """What the logarithm holds beside the part.

    Attributes:
        drift: The open beam's level in each view.
        fixed: What each pixel adds in every view: the beam's shape, and its own gain.
        stuck: The pixels that do not follow the beam.
        limit: The least that a zinger stands out by.
    """

    drift: Floats
    fixed: Floats
    stuck: Mask
    limit: float

    def __call__(self, logarithm: Floats, view: int, rows: slice) -> Floats:
        """Return the line integrals of `logarithm`, which holds `rows` of a view."""
        image = logarithm - self.fixed[rows]
        image -= self.drift[view]
        if self.stuck[rows].any():
            image = fill_gaps(image, self.stuck[rows])
        _remove_zingers(image, self.limit)
        return image


def zinger_limit(image: Floats, span: float) -> float:
    """Return a limit that noise does not reach, even behind the part."""
    return max(3 * float(np.quantile(np.abs(image - cv2.medianBlur(image, 3)), 0.95)), 0.02 * span)


def _remove_zingers(image: Floats, limit: float) -> None:
    """Replace pixels, alone or in pairs, that stand far out from those about them.

    A crack or a wire goes on to both sides, and a small inclusion raises its neighbours as well.
    """
    median = cv2.medianBlur(image, 3)
    down, right = np.divmod(np.flatnonzero(cv2.absdiff(image, median) > limit), image.shape[1])
    if not len(down):
        return
    excess = image[down, right] - median[down, right]
    about = image[
        np.abs(down[:, None] + _NEIGHBOURS[:, 0]).clip(max=len(image) - 1),
        np.abs(right[:, None] + _NEIGHBOURS[:, 1]).clip(max=image.shape[1] - 1),
    ]
    shares = np.sort((about - median[down, right, None]) / excess[:, None], axis=1)
    lone = np.where(excess < 0, shares[:, -2] < 0.4, shares[:, -1] < 0.2)
    image[down[lone], right[lone]] = median[down[lone], right[lone]]


def open_beam(survey: Survey, normalised: bool) -> tuple[Floats, Floats, bool]:
    """Return the open beam's level in each view, its smooth shape, and whether air was seen.

    Both come from the air at the sides. Without any, `normalised` data are left as they are.
    """
    views, tall, wide = survey.thumbnails.shape
    side, span = max(2, wide // 8), survey.span
    sides = np.r_[:side, wide - side : wide]
    cells = survey.thumbnails[:, :, sides].reshape(views, -1)
    good = cells[survey.usable]
    lowest = np.quantile(good, 0.05, axis=1, keepdims=True)
    envelope = np.quantile(good - lowest, 0.25, axis=0)
    noise = float(np.median(np.abs(np.diff(good - lowest, axis=0)))) if len(good) > 1 else 0.0

    terms = _terms(tall, wide)[:, sides].reshape(len(envelope), -1)
    air = envelope <= np.quantile(envelope, 0.05) + 0.15 * span
    ridge = np.diag([0] + [0.003] * (terms.shape[1] - 1))
    for _ in range(5):
        factors = np.linalg.solve(
            terms[air].T @ terms[air] + ridge * air.sum(), terms[air].T @ envelope[air]
        )
        excess = envelope - terms @ factors
        air &= excess <= np.median(excess[air]) + 2.5 * np.median(np.abs(excess[air])) + 1e-3 * span

    slopes = np.abs(np.diff(envelope.reshape(tall, 2, side)))[air.reshape(tall, 2, side)[..., 1:]]
    if not slopes.size or np.median(slopes) > 0.012 * span + noise:
        level = 0.0 if normalised else float(np.median(lowest))
        return (
            np.full(views, level, np.float32),
            np.zeros(survey.means.shape[1:], np.float32),
            False,
        )
    levels = (cells - terms @ factors)[:, air]
    clear = levels <= np.quantile(levels, 0.15, axis=1, keepdims=True) + 3 * noise
    drift = (levels * clear).sum(axis=1) / clear.sum(axis=1)
    shape = _terms(*survey.means.shape[1:]) @ factors.astype(np.float32)
    return drift.astype(np.float32), shape, True


def _terms(rows: int, columns: int) -> Floats:
    """Return (rows, columns, 5): what a beam's shape is made of, as far as its sides can tell."""
    u, v = np.meshgrid(
        *(((np.arange(n) + 0.5) * 2 / n - 1).astype(np.float32) for n in (columns, rows))
    )
    return np.stack([np.ones_like(u), u, v, u * v, v * v], axis=-1)
