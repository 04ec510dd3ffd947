"""Taking cupping out of a volume, since a histogram cannot tell it from pores."""

from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from sinospect.classical.shading import Shading
from sinospect.volumes.histogram import quantiles
from sinospect.volumes.volume import Volume


def flattened(volume: Volume, shading: Shading) -> Volume | None:
    """Bring the material to its median level everywhere, keeping air at its own.

    Returns None if the level varies little beside the noise, or cannot be told for thin walls.
    """
    level = ndimage.gaussian_filter(shading.level, (2, 0.7, 0.7), mode="nearest")
    low, middle, high = quantiles(level, 0.03, 0.5, 0.97)
    if not shading.bulky or high - low < max(0.7 * shading.noise[0], 0.08 * shading.contrast):
        return None
    _, height, width = volume.shape
    # Without air, a floor far below makes the correction a plain subtraction.
    floor = np.float32(middle - shading.contrast * (1 if shading.air else 30))
    gains = (middle - floor) / np.maximum(level - floor, (middle - floor) / 2)

    def page(z: int) -> np.ndarray:
        place = np.interp(z, shading.depths, np.arange(len(gains)))
        first, part = int(place), np.float32(place % 1)
        gain = (1 - part) * gains[first] + part * gains[min(first + 1, len(gains) - 1)]
        gain = cv2.resize(gain, None, fx=shading.cell_px, fy=shading.cell_px)[:height, :width]
        return (volume[z].astype(np.float32) - floor) * gain + floor

    return replace(volume, dtype=np.dtype(np.float32), page=page)
