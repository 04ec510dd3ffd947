"""Where the material is, and which air is outside the part."""

import numpy as np

from sinospect.arrays import Mask
from sinospect.detection.search.contours import Terraces, Tree
from sinospect.detection.search.filters import widened
from sinospect.tomography.outlines import disc

_NARROWEST_OPENING = disc(3)
"""A gap that this does not fit through is a crack, and not open air."""


def material_nodes(bright: Tree, steepest: Mask, level: float, noise: float) -> Mask:
    """Return the nodes that outline material.

    A light material counts if it is thick and has a crisp edge all round. Streaks are thin, and
    the haze that scatter and beam hardening leave in a recess fades away.
    """
    height, steepness = bright.thresholds, bright.steepness
    dense = (height > 0.25 * level) & (height < 10 * steepness)
    light = (height > 2 * noise) & (bright.softness < 0.2) & (bright.sizes > 4 * bright.faces)
    return steepest & (dense | light) & (steepness > 2 * noise) & (bright.sizes > 30)


def sealed(material: Mask) -> Mask:
    """Close the cracks and the smallest pores."""
    return ~widened(~widened(material, _NARROWEST_OPENING), _NARROWEST_OPENING)


def empty_spaces(solid: Mask) -> tuple[Tree, Mask]:
    """Return the tree of what is not solid, and its nodes that are single empty spaces."""
    tree = Terraces.of(solid.astype(np.float32), np.array([0.5])).tree(-1)
    return tree, (tree.parents >= 0) | (not solid.any())
