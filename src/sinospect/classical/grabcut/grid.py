"""A box's crop at one resolution, with the two terms of GrabCut's energy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.classical.grabcut.mincut import NEIGHBOURS, Graph

FOREGROUND, BACKGROUND = 1, 2
COARSE_PX, FINE_PX = 80, 480  # the side of a square as large as the box
SMOOTHNESS = 9.0


def resized(values: Floats, shape: tuple[int, ...]) -> Floats:
    kind = cv2.INTER_AREA if shape[0] < len(values) else cv2.INTER_LINEAR
    return cv2.resize(values.astype(np.float32), (shape[1], shape[0]), interpolation=kind)


def depth_in(mask: Mask) -> Floats:
    """Return the distance to the mask's border: positive within it, negative outside."""
    padded = np.pad(mask, 1).view(np.uint8)
    within, outside = (
        cv2.distanceTransform(each, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        for each in (padded, 1 - padded)
    )
    return (within - outside)[1:-1, 1:-1]


def pieces_of(mask: Mask) -> Ints:
    return cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1]


@dataclass(frozen=True, eq=False)
class Grid:
    """The crop at one resolution. `strokes` is +1 under foreground strokes, −1 under background."""

    bins: Ints
    sizes: tuple[int, ...]
    links: list[Floats]
    inside: Mask
    strokes: Floats
    values: Floats

    @classmethod
    def of(cls, crop: Floats, inside: Mask, scribbles: Ints, scale: float, ranked: float) -> "Grid":
        shape = tuple(max(4, round(side * scale)) for side in inside.shape)
        within = resized(inside, shape) > 0.5
        values = np.atleast_3d(cv2.GaussianBlur(resized(crop, shape), (0, 0), 0.5))
        values = _spread(values, within, ranked)
        sizes = (64,) if crop.ndim == 2 else (32, 32, 32)
        steps = np.minimum(values * sizes[0], sizes[0] - 1).astype(int)
        lengths = (1, 1, 2**0.5, 2**0.5)
        squares = [
            ((values[a] - values[b]) ** 2).sum(axis=-1) / length**2
            for (a, b), length in zip(NEIGHBOURS, lengths, strict=True)
        ]
        usual = squares[0][within[:, 1:]].mean() / 2 + squares[1][within[1:]].mean() / 2 + 1e-9
        links = [SMOOTHNESS / (1 + s / usual) / n for s, n in zip(squares, lengths, strict=True)]
        on, off = (resized(scribbles == label, shape) for label in (FOREGROUND, BACKGROUND))
        bins = np.ravel_multi_index(tuple(np.moveaxis(steps, -1, 0)), sizes)
        return cls(bins, sizes, links, within, np.sign(on - off), values)

    def evidence(self, on: Floats, off: Floats) -> Floats:
        """Return each pixel's log odds by its value, from weights on and off the object."""

        def density(share: Floats) -> Floats:
            counts: Floats = np.bincount(self.bins.ravel(), share.ravel(), np.prod(self.sizes))
            for size in self.sizes:  # each pass blurs the last axis, and makes it the first
                rows = counts.reshape(-1, size)
                counts = cv2.GaussianBlur(rows, (13, 1), 1.5, borderType=cv2.BORDER_REFLECT).T
            smooth = counts.ravel()
            return smooth / (smooth.sum() or 1) + 0.0064 / len(smooth)

        most = 2.5 * len(self.sizes)
        return np.clip(np.log(density(on) / density(off)), -most, most)[self.bins]

    @cached_property
    def slope(self) -> Floats:
        return np.linalg.norm(np.gradient(self.values, axis=(0, 1)), axis=(0, 3))

    @cached_property
    def pull(self) -> Floats:
        """Return the strokes' influence, which spreads within a region and stops at its edges."""
        if not self.strokes.any():
            return np.zeros(self.strokes.shape)
        from skimage.graph import MCP_Geometric  # slow to import

        slope = self.slope
        cost, total = 0.3 + slope / (slope.mean() + 1e-9), np.zeros(slope.shape)
        for sign in np.unique(self.strokes[self.strokes != 0]):
            distance, _ = MCP_Geometric(cost).find_costs(np.argwhere(self.strokes == sign))
            total += 5 * sign * np.exp(-distance / (0.08 * COARSE_PX))
        return total

    def vagueness(self, mask: Mask) -> float:
        """Return the mean cost of the mask's border, in 0..1. The grid's own edge is no edge."""
        straight = zip(NEIGHBOURS[:2], self.links, strict=False)
        costs = [link[mask[a] != mask[b]] / SMOOTHNESS for (a, b), link in straight]
        rim = mask[[0, -1]].sum() + mask[:, [0, -1]].sum()
        return float(np.concatenate([*costs, np.ones(rim + 1)]).mean())

    def graph(self, free: Mask, on: Mask) -> Graph:
        """Return the graph of the pixels that neither the box nor a stroke decides."""
        open_ = self.inside & (self.strokes == 0)
        return Graph(
            free & open_, np.where(open_, on, self.inside & (self.strokes > 0)), self.links
        )

    @cached_property
    def cut(self) -> Callable[[Floats], Mask]:
        """Cuts the whole box, given each pixel's gain."""
        return self.graph(self.inside, self.inside).cut


def _spread(values: Floats, within: Mask, ranked: float) -> Floats:
    """Return values in 0..1, the share `ranked` of the way from linear to their rank in the box."""
    shares = np.linspace(0, 1, 33)
    ordered = np.sort(values[within], axis=0)
    levels = ordered[np.rint(shares * (len(ordered) - 1)).astype(int)]
    widest = np.ptp(levels, axis=0).max() or 1
    spread = np.clip((values - levels[0]) / widest, 0, 1)
    if values.shape[-1] > 1 or not ranked:
        return spread  # ranks would raise a weak colour's noise to the level of the rest
    rank = np.interp(values, levels[:, 0] + widest * 1e-5 * shares, shares)
    return (1 - ranked) * spread + ranked * rank
