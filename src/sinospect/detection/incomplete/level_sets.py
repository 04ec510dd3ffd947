"""The regions of an estimated slice that could be defects."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.defects import KINDS, Kind
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import (
    area,
    disc,
    enclosed,
    grown,
    outlines_above_zero,
    solidity,
    split_at_necks,
)

Window = tuple[slice, slice]

_LEVELS = {
    "void": (0.08, 0.25, 0.5, 0.75, 1.15, 1.6),
    "inclusion": (0.05, 0.2, 0.6, 1.25, 1.7, 2.4, 3.5, 6, 11, 20),
}
"""Thresholds of attenuation, of which one outlines any defect of strong contrast."""
_DEPARTURES = (0.025, 0.06, 0.14, 0.3)
"""Thresholds of the departure from the local median, for faint and thin defects."""
_MARGIN = 4


def find_part(image: Floats, in_view: Mask) -> Mask:
    """Return the part with its defects filled in, cracks from the surface included."""
    nearby = np.minimum(cv2.dilate(image, disc(2)), 1)
    body: Floats = (image > np.maximum(nearby / 2, 0.15)).view(np.uint8)
    body = cv2.morphologyEx(body, cv2.MORPH_CLOSE, disc(2)).view(bool)
    body = cv2.morphologyEx((body | enclosed(body)).view(np.uint8), cv2.MORPH_OPEN, disc(1))
    return body.view(bool) & in_view


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    """A region within `window` of the slice, outlined halfway between its level and the host's.

    `ring` holds the cells of the host about it. `inner` and `outer` are the two levels, signed
    so that `inner` is the greater. `pieces` is how many candidates it was split into at its
    necks, or 0 if it is such a piece itself.
    """

    kind: Kind
    window: Window
    mask: Mask
    ring: Mask
    outline: Floats
    inner: float
    outer: float
    pieces: int


def sign_of(kind: Kind) -> int:
    return 1 if kind == "inclusion" else -1


def find_candidates(image: Floats, grid: Grid, part: Mask, least: float) -> list[Candidate]:
    """Return the level sets of the image within the part that depart from it by over `least`.

    They overlap: a cluster comes both whole and in pieces.
    """
    within = ~grown(~part, 1)
    departure = departures(image, part)
    found: dict[tuple[Kind, int, int, int], Candidate] = {}
    for kind in KINDS:
        sign = sign_of(kind)
        values = sign * image
        masks = [(values > sign * level) & within for level in _LEVELS[kind]]
        masks += [_pockets(part)] if kind == "void" else []
        local = [(sign * departure > level) & within for level in _DEPARTURES]
        for window, mask in _distinct(masks, local, values, within, least):
            patch = _Patch(
                kind, window, values[window], within[window], part[window], grid.crop(*window)
            )
            if whole := patch.outlined(mask, least):
                for each in patch.with_pieces(whole, least):
                    x, y = np.rint(each.outline.mean(axis=0) / grid.step).astype(int).tolist()
                    found.setdefault((kind, x, y, round(3 * np.log(each.mask.sum() + 3))), each)
    return list(found.values())


def departures(image: Floats, part: Mask) -> Floats:
    """Return each cell less the median of the part about it, or 0 within dense material."""
    filled = np.where(grown(~part, 1), cv2.dilate(image, disc(3)), image)
    filled[~grown(part, 2)] = 1
    halved = cv2.resize(filled, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    # OpenCV's wide median takes bytes.
    host: Floats = cv2.medianBlur(cv2.convertScaleAbs(halved, alpha=100), 17) / np.float32(100)
    host = cv2.resize(host, image.shape[::-1])
    return np.where(host < 2.5, image - host, 0)


def _pockets(part: Mask) -> Mask:
    """Return the part's deep hollows. One may be a void whose outer wall faces no view."""
    pockets = np.zeros(part.shape, np.uint8)
    for border in cv2.findContours(part.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[
        0
    ]:
        cv2.fillConvexPoly(pockets, cv2.convexHull(border), (1,))
    hollow = pockets.view(bool) & ~part
    return grown(~grown(~hollow, 2), 2)


def _distinct(
    masks: list[Mask], local: list[Mask], values: Floats, within: Mask, least: float
) -> Iterator[tuple[Window, Mask]]:
    """Yield the masks' regions. Of those with one peak and nearly one size, only the sharpest.

    A region of a `local` mask must be closed, or it is a mere corner of something larger.
    """
    slope = values - cv2.erode(values, disc(1))
    regions = []
    for number, mask in enumerate(masks + local):
        borders, family = cv2.findContours(
            mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE
        )
        for border, links in zip(borders, () if family is None else family[0], strict=True):
            if links[3] < 0:  # not the border of a hole
                drops = slope[*border[:, 0, ::-1].astype(int).T]
                if drops.sum() > least / 2:
                    regions.append((-drops.mean(), border, mask, number >= len(masks)))
    sizes: dict[tuple[int, int], list[int]] = defaultdict(list)
    for _, border, mask, is_local in sorted(regions, key=lambda region: region[0]):
        x, y, width, height = cv2.boundingRect(border)
        left, top = max(x - _MARGIN, 0), max(y - _MARGIN, 0)
        window = slice(top, y + height + _MARGIN), slice(left, x + width + _MARGIN)
        own = np.zeros(mask[window].shape, np.uint8)
        cv2.drawContours(own, [border], 0, (1,), cv2.FILLED, offset=(-left, -top))
        own &= mask[window]
        column, row = cv2.minMaxLoc(values[window], own)[3]
        size, others = cv2.countNonZero(own) + len(border) + 12, sizes[top + row, left + column]
        if all(max(size / other, other / size) > 1.5 for other in others) and (
            not is_local or _is_closed(own.view(bool), values[window], within[window])
        ):
            others.append(size)
            yield window, own.view(bool)


def _is_closed(mask: Mask, values: Floats, within: Mask) -> bool:
    ring = values[grown(mask, 2) & ~grown(mask, 1) & within]
    inner = values[mask].mean()
    return bool(ring.size and np.mean(ring > inner - 0.3 * (inner - np.median(ring))) < 0.15)


@dataclass(frozen=True, eq=False)
class _Patch:
    kind: Kind
    window: Window
    values: Floats
    within: Mask
    part: Mask
    grid: Grid

    def outlined(self, mask: Mask, least: float, others: Mask | None = None) -> Candidate | None:
        """Move a region's border to half its contrast, by a cell at most and not into `others`."""
        near = grown(mask, 1)
        ring = grown(mask, 3) & ~near
        if others is not None:
            ring, near = ring & ~others, near & ~others
        if np.count_nonzero(ring & self.within) > 3:
            ring &= self.within
        if not ring.any():
            return None
        inside = np.sort(self.values[mask])
        inner, outer = inside[int(0.75 * len(inside))], np.sort(self.values[ring])[ring.sum() // 2]
        if (inner - outer) * np.sqrt(len(inside)) < least:
            return None
        allowed = mask | (near & self.part)
        # A crack fades in places, and is kept whole at the level at which it was found.
        for level in ((inner + outer) / 2, inside[0] - 0.02 * (inner - outer)):
            field = np.where(allowed, self.values - level, -np.abs(self.values - level) - 1e-6)
            if len(outlines := outlines_above_zero(field, self.grid)) == 1:
                break
        if not outlines or area(outline := max(outlines, key=area)) <= 0:
            return None
        return Candidate(
            kind=self.kind,
            window=self.window,
            mask=field > 0,
            ring=ring,
            outline=outline,
            inner=float(inner),
            outer=float(outer),
            pieces=int(others is None),
        )

    def with_pieces(self, whole: Candidate, least: float) -> list[Candidate]:
        """Holes look joined where the wall between them faces no view."""
        stout = whole.mask.sum() > 40 and whole.inner - whole.outer > 0.2
        pieces = split_at_necks(whole.mask) if stout and solidity(whole.outline) < 0.93 else []
        if len(pieces) < 2:
            return [whole]
        parts = (self.outlined(piece, least, whole.mask & ~piece) for piece in pieces)
        return [replace(whole, pieces=len(pieces)), *filter(None, parts)]
