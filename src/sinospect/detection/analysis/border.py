"""Finding a candidate's border in a patch of attenuation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import (
    area,
    cover,
    disc,
    enclosed,
    grown,
    outlines_above_zero,
    solidity,
    split_at_necks,
)

_FENCE_PIXELS = 1.5


@dataclass(frozen=True, kw_only=True, eq=False)
class Spot:
    """A bright region of a patch.

    It is `open` if it runs off the patch. `closure` is the share of its border that is an edge
    in the data. `significance` is its contrast over the scatter about it, and grows with its size.
    `within_guess` is the share of it that the candidate covered, `of_guess` the share of the
    candidate that it covers, and `strays_px` the farthest that it reaches outside the candidate.
    """

    outline: Floats
    open: bool
    closure: float
    contrast: float
    surroundings: float
    significance: float
    within_guess: float
    of_guess: float
    strays_px: float


@dataclass(frozen=True, eq=False)
class Patch:
    """Attenuation about a candidate, signed so that the candidate is the brighter.

    `field` is positive within bright regions and crosses zero at their borders.
    """

    values: Floats
    field: Floats
    grid: Grid
    guessed: Mask
    blur: float

    @classmethod
    def about(cls, guess: Floats, raw: Floats, grid: Grid) -> Self | None:
        """Return None if the guess is no brighter than its surroundings.

        The patch is blurred only as much as it takes to lift the contrast well above the noise.
        """
        guessed = cover(grid, guess)
        widest = np.sqrt(guessed.sum() / np.pi) / 2.5
        for blur in (0.0, 1.0, 1.6, 2.5, 4.0):
            values = cv2.GaussianBlur(raw, (0, 0), blur) if blur else raw
            inner, outer, _ = levels(values, guessed)
            lag = 2 + int(2 * blur)
            noise = _quantile(np.abs(values[::2, lag:] - values[::2, :-lag]), 0.4) / 0.74
            if inner - outer > 9 * noise or 1.6 * blur > widest:
                break
        if not inner - outer > 1.5 * noise:
            return None
        field = _above_threshold(values, guessed, inner, outer, blur)
        # A dimmer part of the host may show through a defect, as a hole that the network never saw.
        field[enclosed(field > 0) & guessed] = 0.5
        return cls(values, field, grid, guessed, blur)

    def spots(self, fenced: bool = False) -> list[Spot]:
        """Return the regions that overlap the guess; if `fenced`, cut off just outside it."""
        fence = (_FENCE_PIXELS - self._outside) / 2
        return self._spots(np.minimum(self.field, fence) if fenced else self.field)

    def pieces(self, spot: Spot) -> list[Spot]:
        """Cut a spot at its necks, as between touching rods. Return the pieces at the guess."""
        if solidity(spot.outline) > 0.92:
            return []
        whole = cover(self.grid, spot.outline) & (self.field > 0)
        pieces = split_at_necks(whole, least_radius=4.5)
        return [
            each
            for piece in (pieces if len(pieces) > 1 else ())
            if (piece & self.guessed).any()
            for each in self._spots(np.where(piece, self.field, -np.abs(self.field)))
        ]

    @cached_property
    def _outside(self) -> Floats:
        return _distance_to(self.guessed)

    def _spots(self, field: Floats) -> list[Spot]:
        steps = cv2.morphologyEx(self.values, cv2.MORPH_GRADIENT, disc(3 + int(self.blur)))
        spots, guessed = [], np.count_nonzero(self.guessed)
        for outline in outlines_above_zero(field, self.grid):
            if (pixels := area(outline) / self.grid.step**2) < 2:
                continue
            covered = cover(self.grid, outline)
            shared, size = np.count_nonzero(covered & self.guessed), np.count_nonzero(covered)
            if shared <= 0.2 * min(size, guessed):
                continue
            inner, outer, scatter = levels(self.values, covered)
            contrast = max(inner - outer, 1e-30)
            independent = max(1.0, pixels / (4 * np.pi * (self.blur**2 + 1)))
            beside = grown(covered, 1) & ~covered
            drawn = (self.field[beside] <= 0) & (steps[beside] > 0.35 * contrast)
            spot = Spot(
                outline=outline,
                open=bool(covered[[0, -1]].any() or covered[:, [0, -1]].any()),
                closure=float(drawn.mean()) if drawn.size else 0.0,
                contrast=contrast,
                surroundings=outer,
                significance=contrast / max(scatter, 0.02 * contrast) * independent**0.25,
                within_guess=shared / size,
                of_guess=shared / guessed,
                strays_px=float(self._outside[covered].max()) * self.grid.step,
            )
            spots.append(spot)
        return spots


def _above_threshold(
    values: Floats, guessed: Mask, inner: float, outer: float, blur: float
) -> Floats:
    """Return how far each pixel is above its threshold, in units of the contrast.

    The threshold is halfway between the two levels. At a strong edge it moves to halfway between
    that edge's own sides, so a border holds where the host changes under it.
    """
    share = (values - np.float32((inner + outer) / 2)) / np.float32(inner - outer)
    reach = disc(3 + int(blur))
    high, low = cv2.dilate(share, reach), cv2.erode(share, reach)
    shift = (high + low) / 2
    shift *= np.clip((high - low) * 5 - 2, 0, 1)
    # Small shifts come from the defect's own texture, and would shrink it.
    shift *= np.clip(np.abs(shift) * 16 - 1, 0, 1)
    # Beside a neighbour of the other kind, or beside air, the host itself would count as bright.
    near = grown(guessed, 1)
    shift = np.where(near, shift, np.maximum(shift, -0.15))
    core = cv2.erode(guessed.view(np.uint8), reach).view(bool)
    return share - np.where(core, np.minimum(shift, 0), shift)


def levels(values: Floats, region: Mask) -> tuple[float, float, float]:
    """Return the level within a region, the level about it, and the scatter about it."""
    distance = _distance_to(region)
    around, within = values[(distance > 1.2) & (distance <= 6)], values[region]
    if not around.size or not within.size:
        return 0.0, 0.0, 0.0
    outer = _quantile(around, 0.5)
    deep = values[cv2.erode(region.view(np.uint8), disc(2)).view(bool)]
    # A small or thin region is all rim, and only its brightest pixels show its level.
    inner = _quantile(deep, 0.5) if deep.size > 0.3 * within.size else _quantile(within, 0.85)
    return inner, outer, 1.48 * _quantile(np.abs(around - outer), 0.5)


def _distance_to(region: Mask) -> Floats:
    return np.asarray(cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3))


def _quantile(values: Floats, share: float) -> float:
    """np.quantile takes ten times as long on arrays this small."""
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank])
