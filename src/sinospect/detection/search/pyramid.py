"""A volume made ready for the search: smoothed, on three grids, and with its part outlined."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.detection.search.component_tree import Terraces, Tree, ladder
from sinospect.detection.search.filters import blur, halved, widened
from sinospect.detection.search.groups import Groups
from sinospect.detection.search.part import (
    empty_spaces,
    material_nodes,
    sealed,
    without_leaky_cans,
    without_smears,
)
from sinospect.tomography.outlines import disc

SMOOTHING = 0.7
_MOST_NOISE = 0.08
"""A slice is smoothed further until its noise is about this share of the material's grey."""
_LADDERS = ((4.5, 1 / 16, 0.14), (4, 1 / 50, 0.07), (3.5, 1 / 300, 0.03), (3.5, 1 / 300, 0.03))
"""For each grid, the least step between rungs: in deviations of the noise, as a share of the
brightest material's grey, and as a share of their own."""
_OUTSHONE = 0.25
"""Under this share of the first guess at its grey, which dense inclusions raise, the material lay
between the lowest rungs. It is then outlined again."""
_LEAST_COARSE_COLUMNS = 180
"""A grid wider than this is binned once more."""


@dataclass(frozen=True, eq=False)
class Layer:
    """The volume on one grid, with its trees of bright and of dark regions and their edges."""

    grey: Floats
    noise: float
    trees: dict[int, tuple[Tree, Mask]]

    @classmethod
    def of(cls, grey: Floats, level: float, steps: tuple[float, float, float]) -> Self:
        noise = noise_of(grey, level)
        step = max(steps[0] * noise, steps[1] * level)
        rungs = ladder(max(float(grey.min()), -level), float(grey.max()), step, steps[2])
        terraces = Terraces.of(grey, rungs if len(rungs) else np.array([level]), noise)
        trees = {sign: terraces.tree(sign) for sign in (-1, 1)}
        return cls(grey, noise, {sign: (tree, tree.steepest()) for sign, tree in trees.items()})


@dataclass(frozen=True, kw_only=True, eq=False)
class Pyramid:
    """`layers` are binned by 1, 2, 4 and perhaps 8. `level` is the material's median grey.

    `solid` is the material with its cracks closed. `cavities` are the empty spaces that it
    encloses, and `air` is the rest. `surroundings` is binned by 4, and holds the brightest grey and
    the mean slope within some 60 px.
    """

    layers: tuple[Layer, ...]
    level: float
    material: Mask
    solid: Mask
    air: Mask
    cavities: Groups
    surroundings: Floats

    @classmethod
    def of(cls, slices: Floats) -> Self:
        grey = blur(slices, SMOOTHING)
        coarse = blur(halved(grey), SMOOTHING)
        some = np.maximum(coarse[:: 1 + len(coarse) // 8, ::2, ::2], 0)
        level = max(float(np.square(some, dtype=float).sum() / (some.sum() + 1e-30)), 1e-30)
        # Smoothing lowers the noise of a reconstruction by the 1.5th power of its width.
        excess = min((noise_of(grey, level) / level / _MOST_NOISE) ** (2 / 3), 3)
        if excess > 1.2:
            grey = blur(slices, SMOOTHING * excess)
        greys = [grey, coarse, blur(halved(coarse), SMOOTHING)]
        if greys[-1].shape[2] > _LEAST_COARSE_COLUMNS:
            greys.append(blur(halved(greys[-1]), SMOOTHING))
        layers, material, median = _outlined(greys, level)
        if median < _OUTSHONE * level:
            layers, material, median = _outlined(greys, median)
        level = median
        material = without_smears(material, grey < 0.62 * level)
        solid = sealed(material)
        tree, spaces = empty_spaces(solid)
        return cls(
            layers=layers,
            level=level,
            material=material,
            solid=solid,
            air=without_leaky_cans(tree.mask(spaces & tree.is_open)),
            cavities=tree.groups(spaces & ~tree.is_open),
            surroundings=np.stack(list(map(_surroundings, greys[2])), axis=1),
        )


def _outlined(greys: list[Floats], level: float) -> tuple[tuple[Layer, ...], Mask, float]:
    """Return the layers for a material of about `level`, its mask, and its median grey."""
    layers = tuple(map(Layer.of, greys, [level] * 4, _LADDERS))
    material = _material(layers, level)
    some = np.sort(greys[0][:, ::4, ::4][material[:, ::4, ::4]])
    return layers, material, max(float(some[len(some) // 2]), level / 100) if len(some) else level


def noise_of(grey: Floats, level: float) -> float:
    """Return the deviation of the noise, from the quieter of the second differences."""
    lines = grey[:: 1 + len(grey) // 4, :: 1 + grey.shape[1] // 96]
    sizes = np.abs(lines[..., :-4] - 2 * lines[..., 2:-2] + lines[..., 4:])
    sizes = sizes[sizes > 1e-7 * level]  # beyond the field of view there is nothing
    rank = int(0.3 * len(sizes))
    measured = np.partition(sizes, rank)[rank] / (0.385 * np.sqrt(6)) if len(sizes) else 0
    return float(max(measured, level / 2000))


def _surroundings(image: Floats) -> Floats:
    """Streaks are strongest near dense things and near many edges."""
    slopes = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return np.stack([cv2.dilate(image, np.ones((31, 31), np.uint8)), cv2.blur(slopes, (31, 31))])


def _is_haze(added: Mask, outline: Mask, grey: Floats) -> bool:
    """Scatter leaves a little grey in a part's pockets, and that has little border of its own."""
    rim = outline & widened(~outline, disc(1))
    return bool(np.median(grey[added]) < 0.05 and added[rim].mean() < 0.5)


def _material(layers: tuple[Layer, ...], level: float) -> Mask:
    """A coarser grid adds a material that is too light to show on the finer."""
    masks = []
    for layer in layers:
        tree, steepest = layer.trees[1]
        masks.append(tree.mask(material_nodes(tree, steepest, level, layer.noise)))
    material = known = masks[0]
    for index, mask in enumerate(masks[1:], 1):
        known = halved(known)
        added = mask & ~widened(known, disc(2))
        if np.count_nonzero(added) > 0.05 * np.count_nonzero(known) and not _is_haze(
            added, mask, layers[index].grey / level
        ):
            known = known | mask
            for axis, size in enumerate(material.shape):
                mask = mask.take(np.arange(size) >> index, axis)
            material = material | mask
    return material
