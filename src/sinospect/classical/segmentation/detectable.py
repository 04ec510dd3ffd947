"""The smallest empty void that a segmentation would find."""

import numpy as np

from sinospect.classical.segmentation.adaptive_mrf import AdaptiveMrf
from sinospect.volumes.histogram import Histogram
from sinospect.volumes.volume import Volume

_NINE_IN_TEN = 1.28
_LEAST_PX = 2.5
"""The prior drops a hole of a few voxels, however deep it is."""


def detectable_diameter_px(labeller: object, volume: Volume, histogram: Histogram) -> float | None:
    """Return the diameter of the ball, or disc, whose blurred middle is deep enough to be found.

    The blur and the noise are those that the default MRF estimates. The other methods do not
    smooth, and need a hole to be half as deep as the air. None means that no size is enough.
    """
    adaptive = isinstance(labeller, AdaptiveMrf)
    mrf = labeller if isinstance(labeller, AdaptiveMrf) else AdaptiveMrf.fit(volume, histogram)
    contrast, solid = mrf.shading.contrast, len(volume) > 1
    least, noise = (mrf.least_depth, mrf.smoothed_noise) if adaptive else (contrast / 2, mrf.noise)
    if not (needed := least + _NINE_IN_TEN * noise) < contrast:
        return None
    # The share of a Gaussian within a radius is the depth of a blurred ball's middle.
    radii = np.linspace(0, 6, 601)
    within = np.cumsum(radii ** (1 + solid) * np.exp(-(radii**2) / 2))
    radius = np.interp(needed / contrast, within / within[-1], radii)
    blur = np.hypot(mrf.shading.edge_px, mrf.smoothing_px * adaptive)
    sides = np.array(volume.voxel_mm or (1, 1, 1))[int(not solid) :]
    return float(max(2 * radius * blur + 0.5, _LEAST_PX) * sides.max() / sides[-1])
