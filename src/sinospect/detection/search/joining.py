"""Making one region of several."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sinospect.arrays import Ints
from sinospect.defects.region import Region

_MOST_SHARES = 2**25
"""A larger box keeps only its mask, which is then exact enough."""


def joined(regions: Sequence[Region], pairs: Ints) -> tuple[list[Region], Ints]:
    """Unite the regions that `pairs` (2, n) links. Also return which result each went into."""
    if not pairs.size:
        return list(regions), np.arange(len(regions))
    links = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (len(regions),) * 2)
    wholes = connected_components(links, directed=False)[1]
    pieces = defaultdict(list)
    for whole, region in zip(wholes.tolist(), regions, strict=True):
        pieces[whole].append(region)
    return [_union(pieces[whole]) for whole in range(len(pieces))], wholes


def _union(pieces: list[Region]) -> Region:
    if len(pieces) == 1:
        return pieces[0]
    corners = np.array([piece.corner for piece in pieces])
    ends = corners + [piece.mask.shape for piece in pieces]
    corner = corners.min(axis=0)
    mask = np.zeros(ends.max(axis=0) - corner, bool)
    share = np.zeros(mask.shape, np.float32) if mask.size <= _MOST_SHARES else None
    for piece, low, high in zip(pieces, corners - corner, ends - corner, strict=True):
        box = tuple(map(slice, low, high))
        mask[box] |= piece.mask
        if share is not None:
            np.maximum(share[box], piece.mask if piece.share is None else piece.share, share[box])
    sizes = [np.count_nonzero(piece.mask) for piece in pieces]
    return Region(
        kind=pieces[0].kind,
        corner=tuple(corner.tolist()),
        mask=mask,
        share=share,
        contrast=float(np.average([piece.contrast for piece in pieces], weights=sizes)),
        score=max(piece.score for piece in pieces),
    )
