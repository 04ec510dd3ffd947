"""The default cut: GrabCut's energy with a prior from the box, and every size set by the box.

Values are partly ranked, so that faint soft-tissue edges count beside those of bone and air.
The object is found on a coarse grid, and its border is then cut again on a fine one.
"""

import cv2
import numpy as np

from sinospect.arrays import Floats, Ints, Mask
from sinospect.classical.grabcut.box import Box
from sinospect.classical.grabcut.candidates import band_regions, merit
from sinospect.classical.grabcut.grid import COARSE_PX, FINE_PX, Grid, depth_in, pieces_of, resized

_THIN_TRUST = 2.5
"""How much more the values count against a border's length, which would cut thin tips off."""
_PRIOR, _BIAS, _HEAD_START = 0.2, -0.35, 3.8
Outcome = tuple[Mask, Mask, float]
"""The object, its marker, and the radius that gave the marker."""


def cut_in_box(
    image: Floats, box: Box, scribbles: Ints, previous: Mask | None, iterations: int
) -> Outcome:
    """Return the object in the box, its marker, and the radius in px that gave the marker."""
    side, shape = np.sqrt(np.prod(box.size)), scribbles.shape
    window = box.grown((0.1 * side + 2) / np.tile(box.size, 2), shape).window
    inside, crop, strokes = box.mask(shape)[window], image[window], scribbles[window]
    if crop.ndim == 3:
        crop = cv2.cvtColor(crop, cv2.COLOR_RGB2LAB)
    grid = Grid.of(crop, inside, strokes, COARSE_PX / side, ranked=0.5)
    if previous is None:
        found, marker, radius = max(
            _hypotheses(grid, iterations), key=lambda each: each[0] + merit(grid, each[1][0])
        )[1]
    else:
        earlier = resized(previous[window], grid.inside.shape) > 0.5
        prior = np.clip(depth_in(earlier), -5, 5)
        found, marker, radius = _search(grid, prior, iterations, earlier=earlier)
    if found.any():
        fine = Grid.of(crop, inside, strokes, min(1, FINE_PX / side), ranked=0)
        depth = resized(depth_in(found), fine.inside.shape)
        gain = 0.5 * fine.evidence(depth > min(2, depth.max() / 3), depth < -2) + 0.2 * depth
        found = fine.graph(np.abs(depth) < 3, depth > 0).cut(gain)
    masks = np.zeros((2, *shape), bool)
    for whole, part in zip(masks, (found, marker), strict=True):
        whole[window] = (resized(part, inside.shape) > 0.5) & inside
    return masks[0], masks[1], radius * side / COARSE_PX


def _hypotheses(grid: Grid, iterations: int) -> list[tuple[float, Outcome]]:
    """Return cuts with the head start that each gets: one about the middle, and any thin ones."""
    # A loose box is told by a clearer border around something smaller.
    snug, loose = (
        _search(grid, _box_prior(grid.inside, reach), iterations, span=0.69 * reach)
        for reach in (0.8, 0.5)
    )
    clearer = grid.vagueness(loose[0]) < 0.85 * grid.vagueness(snug[0])
    priors = (np.clip(1.5 * depth_in(region), -5, 5) for region in band_regions(grid))
    others = [
        (0.0, _search(grid, prior, min(2, iterations), trust=_THIN_TRUST)) for prior in priors
    ]
    return [(_HEAD_START, loose if clearer else snug), *others]


def _box_prior(inside: Mask, reach: float) -> Floats:
    """Return log odds that are even at `reach` of the way to the box's sides, less in corners."""
    box = Box.around(inside)
    across = np.abs(2 * np.arange(inside.shape[1]) + 1 - box.x0 - box.x1) / box.size[0]
    down = np.abs(2 * np.arange(inside.shape[0]) + 1 - box.y0 - box.y1) / box.size[1]
    return 4.8 * (1 - (across**2.5 + down[:, None] ** 2.5) ** 0.4 / reach)


def _search(
    grid: Grid,
    prior: Floats,
    iterations: int,
    span: float = 0,
    earlier: Mask | None = None,
    trust: float = 1,
) -> Outcome:
    """Model the values and cut, in turn. The core of the first cut is the marker, and stays."""
    pull = grid.pull
    likely = (0.5 + 0.5 * np.tanh(prior + pull)) * grid.inside
    least = span * np.array(Box.around(grid.inside).size)
    weights, found, marker, radius = likely, np.zeros_like(grid.inside), None, 0.0
    for _ in range(iterations):
        gain = trust * (grid.evidence(weights, 1 - weights) + _PRIOR * prior + _BIAS) + pull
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
            depth = depth_in(found)
            radius = max(0.0, 0.6 * depth.max())
            marker = found & (depth > radius)
        if (found == before).all():
            break
        weights = 0.7 * found + 0.3 * likely
    return found, found if marker is None else marker, radius


def _whole(mask: Mask, grid: Grid, likely: Floats, earlier: Mask | None) -> Mask:
    """Keep the likeliest piece and those asked for, and fill small holes that hold no stroke."""
    pieces = pieces_of(mask)
    asked = grid.strokes > 0 if earlier is None else (grid.strokes > 0) | earlier
    best = np.bincount(pieces[mask], likely[mask], 1).argmax()
    mask = mask & np.isin(pieces, [best, *np.unique(pieces[asked])])
    gaps = pieces_of(~np.pad(mask, 1))
    small, holes = np.bincount(gaps.ravel()) < mask.sum() / 4, gaps[1:-1, 1:-1]
    small[holes[grid.strokes < 0]] = small[gaps[0, 0]] = False
    return mask | small[holes]
