"""How much of the pore space is closed, and how much is open to the outside."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sinospect.arrays import Floats, Mask
from sinospect.classical.porosity.envelope import LAYER, Envelope
from sinospect.classical.porosity.materials import SMOOTHING_PX
from sinospect.classical.shading import smooth
from sinospect.volumes.blocks import blocks
from sinospect.volumes.pieces import Pieces
from sinospect.volumes.runs import framed
from sinospect.volumes.volume import Volume


def closed_porosity(grey: Volume, envelope: Envelope, threshold: float, porosity: float) -> float:
    """Return the part of `porosity` that lies in pores with no way out of the sample.

    A pore that the sample's rim or the volume's face cuts counts as closed if it is not far larger
    than those within, since a crop cuts closed pores too.
    """
    inside = envelope.zones >= LAYER
    voxels, is_cut = _pores(grey, envelope, threshold)
    if not voxels.size:
        return porosity
    is_closed = voxels <= 4 * voxels[~is_cut].max(initial=0)
    shares = voxels / envelope.grid.voxels[inside].sum()
    # What a threshold misses lies at the pores' surfaces.
    surfaces = voxels ** (2 / 3)
    missed = (porosity - shares.sum()) * surfaces[is_closed].sum() / surfaces.sum()
    return float(np.clip(shares[is_closed].sum() + missed, 0, porosity))


def _pores(grey: Volume, envelope: Envelope, threshold: float) -> tuple[Floats, Mask]:
    """Return each connected pore's voxels, and whether it reaches the border of what is counted."""
    voxels, cut, links, count = [], [], [np.zeros((2, 0), int)], 0
    before = None
    for pores, border in _slabs(grey, envelope, threshold):
        pieces = Pieces.of(pores)
        runs = pieces.slab.runs.ravel()
        touches = np.logical_or.reduceat(framed(border).ravel(), runs)[::2]
        voxels.append(pieces.voxels)
        cut.append(np.bincount(pieces.of_runs, touches, len(pieces.voxels)))
        if before is not None:
            ours, theirs = pieces.meeting(before)
            links.append(np.stack([ours + count, theirs + count - len(before.voxels)]))
        before, count = pieces, count + len(pieces.voxels)
    ones, others = np.hstack(links)
    graph = coo_array((np.ones(len(ones)), (ones, others)), shape=(count, count))
    _, groups = connected_components(graph, directed=False)
    return np.bincount(groups, np.hstack(voxels)), np.bincount(groups, np.hstack(cut)) > 0


def _slabs(
    grey: Volume, envelope: Envelope, threshold: float
) -> Iterator[tuple[list[Mask], list[Mask]]]:
    grid, inside = envelope.grid, envelope.zones >= LAYER
    neighbours = ndimage.generate_binary_structure(3, 1)[slice(None) if len(inside) > 1 else [1]]
    border = inside & ~ndimage.binary_erosion(inside, neighbours)
    for block in blocks(grey, None, None):
        planes = (block.origin[0] + np.arange(len(block.pages))) // grid.side
        dark = (smooth(page.astype(np.float32), SMOOTHING_PX) <= threshold for page in block.pages)
        pores = [each & grid.spread(inside[z]) for each, z in zip(dark, planes, strict=True)]
        yield pores, [grid.spread(border[z]) for z in planes]
