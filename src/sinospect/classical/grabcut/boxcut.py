"""The default cut: GrabCut's energy with a prior from the box, and every size set by the box.

Values are partly ranked, so that faint soft-tissue edges count beside those of bone and air.
The object is found on a coarse grid, and its border is then cut again on a fine one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.classical.grabcut.boxes import Box
from sinospect.classical.grabcut.mincut import NEIGHBOURS, Graph

FOREGROUND, BACKGROUND = 1, 2
COARSE_PX, FINE_PX = 80, 480  # the side of a square as large as the box
_SMOOTHNESS, _PRIOR, _BIAS = 9.0, 0.2, -0.35


def _resized(values: Floats, shape: tuple[int, ...]) -> Floats:
    kind = cv2.INTER_AREA if shape[0] < len(values) else cv2.INTER_LINEAR
    return cv2.resize(values.astype(np.float32), (shape[1], shape[0]), interpolation=kind)


def _depth(mask: Mask) -> Floats:
    """Return the distance to the mask's border: positive within it, negative outside."""
    padded = np.pad(mask, 1).view(np.uint8)
    within, outside = (
        cv2.distanceTransform(each, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        for each in (padded, 1 - padded)
    )
    return (within - outside)[1:-1, 1:-1]


def _pieces(mask: Mask) -> Ints:
    return cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1]


@dataclass(frozen=True, eq=False)
class _Grid:
    """The crop at one resolution. `strokes` is +1 under foreground strokes, −1 under background."""

    bins: Ints
    sizes: tuple[int, ...]
    links: list[Floats]
    inside: Mask
    strokes: Floats
    values: Floats

    @classmethod
    def of(
        cls, crop: Floats, inside: Mask, scribbles: Ints, scale: float, ranked: float
    ) -> "_Grid":
        shape = tuple(max(4, round(side * scale)) for side in inside.shape)
        within = _resized(inside, shape) > 0.5
        values = np.atleast_3d(cv2.GaussianBlur(_resized(crop, shape), (0, 0), 0.5))
        values = _spread(values, within, ranked)
        sizes = (64,) if crop.ndim == 2 else (32, 32, 32)
        steps = np.minimum(values * sizes[0], sizes[0] - 1).astype(int)
        lengths = (1, 1, 2**0.5, 2**0.5)
        squares = [
            ((values[a] - values[b]) ** 2).sum(axis=-1) / length**2
            for (a, b), length in zip(NEIGHBOURS, lengths, strict=True)
        ]
        usual = squares[0][within[:, 1:]].mean() / 2 + squares[1][within[1:]].mean() / 2 + 1e-9
        links = [_SMOOTHNESS / (1 + s / usual) / n for s, n in zip(squares, lengths, strict=True)]
        on, off = (_resized(scribbles == label, shape) for label in (FOREGROUND, BACKGROUND))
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
    def pull(self) -> Floats:
        """Return the strokes' influence, which spreads within a region and stops at its edges."""
        if not self.strokes.any():
            return np.zeros(self.strokes.shape)
        from skimage.graph import MCP_Geometric  # slow to import

        slope = np.linalg.norm(np.gradient(self.values, axis=(0, 1)), axis=(0, 3))
        cost, total = 0.3 + slope / (slope.mean() + 1e-9), np.zeros(slope.shape)
        for sign in np.unique(self.strokes[self.strokes != 0]):
            distance, _ = MCP_Geometric(cost).find_costs(np.argwhere(self.strokes == sign))
            total += 5 * sign * np.exp(-distance / (0.08 * COARSE_PX))
        return total

    def vagueness(self, mask: Mask) -> float:
        """Return the mean cost of the mask's border, in 0..1. The grid's own edge is no edge."""
        straight = zip(NEIGHBOURS[:2], self.links, strict=False)
        costs = [link[mask[a] != mask[b]] / _SMOOTHNESS for (a, b), link in straight]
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


def cut_in_box(
    image: Floats, box: Box, scribbles: Ints, previous: Mask | None, iterations: int
) -> tuple[Mask, Mask, float]:
    """Return the object in the box, its marker, and the radius in px that gave the marker."""
    side, shape = np.sqrt(np.prod(box.size)), scribbles.shape
    window = box.grown((0.1 * side + 2) / np.tile(box.size, 2), shape).window
    inside, crop, strokes = box.mask(shape)[window], image[window], scribbles[window]
    if crop.ndim == 3:
        crop = cv2.cvtColor(crop, cv2.COLOR_RGB2LAB)
    grid = _Grid.of(crop, inside, strokes, COARSE_PX / side, ranked=0.5)
    if previous is None:
        # A loose box is told by a clearer border around something smaller.
        snug, loose = (
            _search(grid, _box_prior(grid.inside, reach), iterations, span=0.69 * reach)
            for reach in (0.8, 0.5)
        )
        clearer = grid.vagueness(loose[0]) < 0.85 * grid.vagueness(snug[0])
        found, marker, radius = loose if clearer else snug
    else:
        earlier = _resized(previous[window], grid.inside.shape) > 0.5
        prior = np.clip(_depth(earlier), -5, 5)
        found, marker, radius = _search(grid, prior, iterations, earlier=earlier)
    if found.any():
        fine = _Grid.of(crop, inside, strokes, min(1, FINE_PX / side), ranked=0)
        depth = _resized(_depth(found), fine.inside.shape)
        gain = 0.5 * fine.evidence(depth > 2, depth < -2) + 0.2 * depth
        found = fine.graph(np.abs(depth) < 3, depth > 0).cut(gain)
    masks = np.zeros((2, *shape), bool)
    for whole, part in zip(masks, (found, marker), strict=True):
        whole[window] = (_resized(part, inside.shape) > 0.5) & inside
    return masks[0], masks[1], radius * side / COARSE_PX


def _box_prior(inside: Mask, reach: float) -> Floats:
    """Return log odds that are even at `reach` of the way to the box's sides, less in corners."""
    box = Box.around(inside)
    across = np.abs(2 * np.arange(inside.shape[1]) + 1 - box.x0 - box.x1) / box.size[0]
    down = np.abs(2 * np.arange(inside.shape[0]) + 1 - box.y0 - box.y1) / box.size[1]
    return 4.8 * (1 - (across**2.5 + down[:, None] ** 2.5) ** 0.4 / reach)


def _search(
    grid: _Grid, prior: Floats, iterations: int, span: float = 0, earlier: Mask | None = None
) -> tuple[Mask, Mask, float]:
    """Model the values and cut, in turn. The core of the first cut is the marker, and stays."""
    pull = grid.pull
    likely = (0.5 + 0.5 * np.tanh(prior + pull)) * grid.inside
    least = span * np.array(Box.around(grid.inside).size)
    weights, found, marker, radius = likely, np.zeros_like(grid.inside), None, 0.0
    for _ in range(iterations):
        gain = grid.evidence(weights, 1 - weights) + _PRIOR * prior + _BIAS + pull
        if marker is not None:
            gain[marker] = np.inf
        before, found = found, _whole(grid.cut(gain), grid, likely, earlier)
        # A box is drawn around its object, so a cut under `span` of its sides is pushed outward,
        # unless that would trade a clear border for a vague one.
        limit = 2.5 * grid.vagueness(found)
        for push in (0.3, 0.6, 1.2, 2.4):
            if (Box.around(found).size >= least).all():
                break
            wider = _whole(grid.cut(gain + push), grid, likely, earlier)
            if grid.vagueness(wider) > limit:
                break
            found = wider
        if marker is None:
            depth = _depth(found)
            radius = max(0.0, 0.6 * depth.max())
            marker = found & (depth > radius)
        if (found == before).all():
            break
        weights = 0.7 * found + 0.3 * likely
    return found, found if marker is None else marker, radius


def _whole(mask: Mask, grid: _Grid, likely: Floats, earlier: Mask | None) -> Mask:
    """Keep the likeliest piece and those asked for, and fill small holes that hold no stroke."""
    pieces = _pieces(mask)
    asked = grid.strokes > 0 if earlier is None else (grid.strokes > 0) | earlier
    best = np.bincount(pieces[mask], likely[mask], 1).argmax()
    mask = mask & np.isin(pieces, [best, *np.unique(pieces[asked])])
    gaps = _pieces(~np.pad(mask, 1))
    small, holes = np.bincount(gaps.ravel()) < mask.sum() / 4, gaps[1:-1, 1:-1]
    small[holes[grid.strokes < 0]] = small[gaps[0, 0]] = False
    return mask | small[holes]
