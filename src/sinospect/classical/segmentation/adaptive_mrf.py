"""The default MRF: material or not, with means that vary from place to place.

The material's mean follows the cupping. The other mean is the darkest smoothed value nearby,
so the border lies at half depth round outside air and round a scatter-filled hole alike, and
the partial-volume rim needs no label of its own. Where nothing nearby is darker than noise
could make it, there is only material.
"""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from sinospect.arrays import Ints, Mask
from sinospect.classical.segmentation import potts
from sinospect.classical.shading import SMOOTHINGS_PX, Sample, Shading, smooth
from sinospect.volumes.blocks import Block
from sinospect.volumes.histogram import Histogram
from sinospect.volumes.volume import Volume

FAINTEST = 1 / 8
"""The least depth of a hole, as a share of the contrast between material and air."""

_UNITS = 1000  # depths are int16, in this many parts of the contrast
_PRIOR = 8.0  # the energy of differing from every neighbour
_SHARPEST = 3.0  # in noise deviations: blur leaves no greater step between neighbours
_SURE_PX = 1  # how far a hole may start from a voxel that is too deep for noise


@dataclass(frozen=True, kw_only=True)
class AdaptiveMrf:
    """`least_depth` and the noises are grey values. `reach_px` is what "nearby" means."""

    shading: Shading
    smoothing_px: float
    reach_px: int
    least_depth: float
    noise: float
    smoothed_noise: float

    @classmethod
    def fit(cls, volume: Volume, histogram: Histogram) -> Self:
        """Choose the least smoothing at which noise alone never looks like the faintest hole."""
        shading = Shading.of(Sample.of(volume, histogram))
        choices = SMOOTHINGS_PX if len(volume) == 1 else SMOOTHINGS_PX[:-1]
        # The greatest of n Gaussian values is about √(2 ln n) deviations.
        worst = (np.sqrt(2 * np.log(volume.size)) + 1) * np.array(shading.noise[: len(choices)])
        worst *= 1 if shading.air else 1.3  # smoothing is weaker at the faces, here material
        faintest = FAINTEST * shading.contrast
        chosen = min([*np.flatnonzero(worst <= faintest), len(choices) - 1])
        least_depth = max(worst[chosen], faintest)
        return cls(
            shading=shading,
            smoothing_px=choices[chosen],
            reach_px=int(np.clip(np.ceil(1.5 * np.hypot(shading.edge_px, choices[chosen])), 2, 9)),
            least_depth=float(min(least_depth, shading.contrast / 2 if shading.air else np.inf)),
            noise=shading.noise[0],
            smoothed_noise=shading.noise[chosen],
        )

    @property
    def halo(self) -> tuple[int, int]:
        """Along z, nothing farther away can reach a voxel, so the slab size cannot matter."""
        return 1 + self.reach_px + _SURE_PX + potts.REACH_PX, 6 + self.reach_px

    @property
    def settings(self) -> dict[str, Any]:
        level = self.shading.level
        return {
            "material_level": [float(level.min()), float(level.max())],
            "air_found": self.shading.air,
            "contrast": self.shading.contrast,
            "noise": self.noise,
            "smoothing_px": self.smoothing_px,
            "reach_px": self.reach_px,
            "least_depth": self.least_depth,
        }

    def __call__(self, block: Block) -> tuple[Mask, list[Ints]]:
        """Return what is not material in the block's core, and no log."""
        shape = (len(block.pages), *block.pages[0].shape)
        scale = _UNITS / (self.shading.contrast or 1)
        depth, most = np.empty(shape, np.int16), 8 * _UNITS  # four of these must fit an int16
        for z, level in enumerate(self.shading.levels(block.origin, shape)):
            level -= block.pages[z]
            level.clip(-most / scale, most / scale, out=level)
            np.multiply(level, np.float32(scale), out=depth[z], casting="unsafe")
        empty, bar = self._start(depth, scale)
        if empty.any() and not empty.all():
            field = potts.Field(empty, bar)
            field.relax(block.origin[0])
            field.drop_strays()
            empty = field.empty
        return empty[block.core].copy(), []

    def _start(self, depth: Ints, scale: float) -> tuple[Mask, Ints]:
        """Return the labels that the smoothed depths give, and the bar of `potts.Field`."""
        count, reach = len(depth), self.reach_px
        least = max(1, round(self.least_depth * scale))
        # The greatest of many noisy depths overstates the true one by about this.
        excess = min(round(2 * self.smoothed_noise * scale), least // 3)
        smoothed = depth
        if self.smoothing_px:
            smoothed = np.empty_like(depth)
            for z in range(count):
                blend = depth[max(z - 1, 0)] + depth[min(z + 1, count - 1)] + 2 * depth[z]
                smoothed[z] = smooth(blend, self.smoothing_px) >> 2
        empty, sure = np.zeros((2, *depth.shape), bool)
        bar = np.full(depth.shape, potts.NEVER, np.int8)
        deep = smoothed.max(axis=(1, 2)) >= least
        holed = [z for z in range(count) if deep[max(0, z - reach) : z + reach + 1].any()]
        for z in holed:
            deepest = _greatest_nearby(smoothed, z, reach)
            near_hole, hole = deepest >= least, deepest - excess
            empty[z] = near_hole & (2 * smoothed[z] > hole)
            sure[z] = empty[z] & (smoothed[z] >= least)
            np.copyto(bar[z], _bar(depth[z], hole, self.noise * scale, count), where=near_hole)
        # On the far slope of an edge, noise can pass half of a depth that is itself only slope.
        for z in holed:
            empty[z] &= _greatest_nearby(sure.view(np.uint8), z, _SURE_PX).view(bool)
        return empty, bar


def _greatest_nearby(values: Ints, z: int, reach: int) -> Ints:
    """Return the greatest value in the cube round each voxel of slice z."""
    square = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
    return cv2.dilate(values[max(0, z - reach) : z + reach + 1].max(axis=0), square)


def _bar(depth: Ints, hole: Ints, noise: float, slices: int) -> Ints:
    """Return the votes that outweigh each voxel's own likelihood, beside a `hole` that deep."""
    noise, pair = max(noise, 1.0), _PRIOR / (26 if slices > 1 else 8)
    step = np.minimum(hole, min(round(_SHARPEST * noise), 8 * _UNITS))
    fine = 64  # so that the product is rounded down, and not to the nearest
    against = cv2.multiply(hole - 2 * depth, step, scale=fine / (2 * pair * noise**2))
    return (against // fine).clip(-potts.NEVER, potts.NEVER).astype(np.int8)
