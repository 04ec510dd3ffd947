"""The Euclidean distance transform of a small volume."""

import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats, Mask


def distance_to_off(mask: Mask) -> Floats:
    """Return each voxel's distance from the nearest that is off, or a great one if none is."""
    if mask.all():
        return np.full(mask.shape, float(sum(mask.shape)))
    return np.asarray(ndimage.distance_transform_edt(mask))
