"""The Euclidean distance transform of a small volume."""

import cv2
import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats, Mask


def distance_to_off(mask: Mask) -> Floats:
    """Return each voxel's distance from the nearest that is off, or a great one if none is."""
    if mask.all():
        return np.full(mask.shape, float(sum(mask.shape)))
    if mask.ndim > 1 and mask.size == mask.shape[-2] * mask.shape[-1]:  # ten times as fast
        image = np.ascontiguousarray(mask, np.uint8).reshape(mask.shape[-2:])
        return cv2.distanceTransform(image, cv2.DIST_L2, cv2.DIST_MASK_PRECISE).reshape(mask.shape)
    return np.asarray(ndimage.distance_transform_edt(mask))
