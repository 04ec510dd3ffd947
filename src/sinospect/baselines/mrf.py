"""The segmenter of FBP with MRF."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats
from sinospect.classical.segmentation.segment import segment
from sinospect.classical.shading import smooth
from sinospect.volumes.regions import AIR, MATERIAL, VOID


@dataclass(frozen=True)
class Mrf:
    """Voids are those of `sinospect segment`; inclusions, those of the part's negative."""

    method: str = "mrf"

    def __call__(self, image: Floats) -> Floats:
        if np.ptp(image) == 0:
            return np.full((2, *image.shape), -0.5)
        labels = segment(image, self.method).labels
        solid = ndimage.binary_erosion(labels == MATERIAL, iterations=3)
        inclusions = np.zeros_like(solid)
        if solid.any() and (labels == AIR).any():
            # Mirrored about the host's level, an inclusion is a hole. Voids are filled first.
            host = np.median(image[solid])
            negative = np.where(solid, 2 * host - image, np.where(labels == AIR, image, host))
            inclusions = segment(negative, self.method).labels == VOID
        masks = labels == VOID, inclusions
        return np.stack([smooth(mask.astype(np.float32), 0.7) - 0.5 for mask in masks])
