"""Telling one sample from several pieces, or from a sample and its holder."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from sinospect.arrays import Mask
from sinospect.errors import InputError

_LEAST_SHARE = 0.02
_MOST_PIECES = 24
_TOUCHING = np.ones((3, 3, 3))


def convex_hull(material: Mask) -> Mask:
    """Return the cells whose centres lie in the hull of the material cells' centres."""
    z, y = np.nonzero(material.any(axis=2))
    first, last = material[z, y].argmax(axis=1), material[z, y, ::-1].argmax(axis=1)
    ends = np.r_[np.c_[z, y, first], np.c_[z, y, material.shape[2] - 1 - last]]
    offsets = np.r_[np.eye(3), -np.eye(3)] / 100  # so that the hull of an image is not flat
    facets = np.unique(ConvexHull((ends[:, None] + offsets).reshape(-1, 3)).equations, axis=0)
    normal_z, normal_y, normal_x, distance = facets.T
    rising = normal_x >= 0
    slope = np.where(rising, 1, -1) * np.maximum(np.abs(normal_x), 1e-9)
    hull, rows = np.empty_like(material), np.arange(material.shape[1])[:, None]
    columns = np.arange(material.shape[2])
    for plane in range(len(hull)):
        limits = -(normal_z * plane + normal_y * rows + distance) / slope
        low, high = limits[:, ~rising].max(axis=1), limits[:, rising].min(axis=1)
        hull[plane] = (columns >= low[:, None]) & (columns <= high[:, None])
    return hull


def one_piece(material: Mask, cell_px: int, piece: int | None) -> tuple[Mask, Mask]:
    """Return the sample's material and that of the other pieces, which `piece` tells apart.

    The gap between two pieces would otherwise be measured as a pore.
    """
    labels, pieces = _pieces(material)
    if len(pieces) < 2 and piece in (None, 1):
        return material, np.zeros_like(material)
    if piece is None or not 1 <= piece <= len(pieces):
        boxes = ndimage.find_objects(labels)
        places = [
            ",".join(f"{s.start * cell_px}:{s.stop * cell_px}" for s in boxes[k - 1])
            for k in pieces
        ]
        listed = "; ".join(f"{n} at {place}" for n, place in enumerate(places[:6], 1))
        found = f"{len(pieces)} pieces, or a sample and its holder ({listed})"
        raise InputError(
            f"it holds {found if len(pieces) > 1 else 'one piece'}; "
            "choose one with --piece N, or mark the sample with --mask"
        )
    own = labels == pieces[piece - 1]
    others = np.isin(labels, pieces) & ~own
    return material & ~others & convex_hull(own), others


def _pieces(material: Mask) -> tuple[np.ndarray, list[int]]:
    """Return the labels, and those of the separate pieces, with the most compact mass first.

    Loose grains are many and sparse, and the shreds of a foam fill little of their own hulls.
    A piece with air on all sides stays clear of the slices' edges, which a crop's material
    does not.
    """
    labels, _ = ndimage.label(material, _TOUCHING)
    shares = np.bincount(labels.ravel())[1:] / material.sum()
    large = np.flatnonzero(shares >= _LEAST_SHARE) + 1
    if not 2 <= len(large) <= _MOST_PIECES or shares[large - 1].sum() < 0.9:
        return labels, []
    at_edges = set(labels[:, [0, -1]].ravel()) | set(labels[:, :, [0, -1]].ravel())
    masses, clear, least_fill = {}, False, 0.3 if len(large) < 4 else 0.7
    for label in large.tolist():
        own = labels == label
        fill = own.sum() / convex_hull(own).sum()
        masses[label] = shares[label - 1] * fill
        clear |= (
            label not in at_edges and fill > least_fill and shares[label - 1] > 0.5 / len(large)
        )
    crowded = len(large) > 4 and (
        len(at_edges & set(masses)) > 1 or material.sum() < 0.2 * convex_hull(material).sum()
    )
    return labels, sorted(masses, key=masses.__getitem__)[::-1] if clear and not crowded else []
