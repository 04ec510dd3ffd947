"""Where the material is, and which air is outside the part."""

import cv2
import numpy as np

from sinospect.arrays import Mask
from sinospect.detection.search.component_tree import Terraces, Tree
from sinospect.detection.search.filters import widened
from sinospect.tomography.outlines import disc, enclosed

_DEEPEST_SMEAR = 17
_NARROWEST_OPENING = disc(3)
"""A gap that this does not fit through is a crack, and not open air."""


def material_nodes(bright: Tree, steepest: Mask, level: float, noise: float) -> Mask:
    """Return the nodes that outline material.

    A light material counts if it is thick and has a crisp edge all round. Streaks are thin, and
    the haze that scatter and beam hardening leave in the air fades away, or ends with the field.
    """
    height, steepness = bright.thresholds, bright.steepness
    # In a noisy slice the rungs are far apart, so that the steepest may lie low on its edge.
    tall = (height > 0.1 * level) & (height + steepness > 0.45 * level)
    dense = ((height > 0.25 * level) | tall) & (height < 10 * steepness)
    light = (height > 2 * noise) & (bright.softness < 0.2) & (bright.sizes > 4 * bright.faces)
    slices, rows, columns = bright.terraces.shape
    turn = np.exp(2j * np.pi * np.arange(64) / 64) * 0.485
    rim = (rows * (0.5 + turn.imag)).astype(int) * columns + (columns * (0.5 + turn.real)).astype(
        int
    )
    light &= bright.holding(slices // 2 * rows * columns + rim) < 8
    return steepest & (dense | light) & (steepness > 2 * noise) & (bright.sizes > 30)


def without_smears(material: Mask, dim: Mask) -> Mask:
    """Drop the `dim` material that is thin across the slices.

    A cone beam smears a level face over several slices, at up to half its grey, and the smear lies
    over the mouth of a bore like a lid.
    """
    if len(material) <= _DEEPEST_SMEAR:
        return material
    lines, run = (
        material.reshape(len(material), -1).view(np.uint8),
        np.ones((_DEEPEST_SMEAR, 1), np.uint8),
    )
    thick = cv2.morphologyEx(
        lines, cv2.MORPH_OPEN, run, borderType=cv2.BORDER_CONSTANT, borderValue=0
    )
    return thick.reshape(material.shape).view(bool) | (material & ~dim)


def sealed(material: Mask) -> Mask:
    """Close the cracks and the smallest pores."""
    return ~widened(~widened(material, _NARROWEST_OPENING), _NARROWEST_OPENING)


def without_leaky_cans(air: Mask) -> Mask:
    """Take out of the air what a nearly closed wall holds, if loose pieces lie in there.

    A thin can seldom shows all the way round.
    """
    for image in air:
        pieces = (~image[::4, ::4]).view(np.uint8)
        count, numbers, boxes, _ = cv2.connectedComponentsWithStats(pieces)
        if count < 4:
            continue
        widths = boxes[1:, 2:4].min(axis=1)
        wall, gap = numbers == 1 + widths.argmax(), disc(max(1, int(widths.max()) // 12))
        wide = cv2.dilate(wall.view(np.uint8), gap).view(bool)
        held = enclosed(wide)
        if np.count_nonzero(pieces[held]) > 0.05 * np.count_nonzero(held) > 0:
            inside = cv2.dilate(held.view(np.uint8), gap).repeat(4, 0).repeat(4, 1)
            image &= inside[: image.shape[0], : image.shape[1]] == 0
    return air


def empty_spaces(solid: Mask) -> tuple[Tree, Mask]:
    """Return the tree of what is not solid, and its nodes that are single empty spaces."""
    tree = Terraces.of(solid.astype(np.float32), np.array([0.5])).tree(-1)
    return tree, (tree.parents >= 0) | (not solid.any())
