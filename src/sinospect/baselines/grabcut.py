"""MIST as the segmenter of a reconstructed slice, with its marker sized for defects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats, Mask
from sinospect.baselines.slices import SliceDetector
from sinospect.baselines.thresholds import count_mistakes
from sinospect.classical.grabcut.box import Box
from sinospect.classical.grabcut.grabcut import opencv_cut
from sinospect.classical.grabcut.markers import reconstruct, regional_maxima, simplify
from sinospect.classical.grey import to_bytes
from sinospect.ranges import check_fields
from sinospect.simulation.sample import Sample


@dataclass(frozen=True, kw_only=True)
class MarkedGrabCut:
    """Marks the pits, and then the peaks, that hold a disc of `radius_px`, and cuts out each.

    A marker counts if it stands out from its surroundings by `contrasts` times the host's value,
    for voids and for inclusions, and is no larger than a disc of `largest_px`.
    """

    radius_px: int = 3
    largest_px: float = 60
    contrasts: tuple[float, float] = (0.4, 0.4)
    blur_px: float = 1.0
    iterations: int = 5

    def __post_init__(self) -> None:
        check_fields(
            self,
            radius_px=(1, 4096),
            largest_px=(1.0, 4096.0),
            blur_px=(0.01, 100.0),
            iterations=(1, 10**5),
        )

    def __call__(self, image: Floats) -> Floats:
        image = cv2.GaussianBlur(image, (0, 0), self.blur_px)
        some = np.maximum(image[::4, ::4].ravel(), 1e-30)
        host = np.quantile(some, 0.5, weights=some, method="inverted_cdf")  # air weighs nothing
        void, inclusion = host * np.array(self.contrasts)
        return np.stack([self._peaks(-image, void), self._peaks(image, inclusion)])

    def tuned(self, detector: SliceDetector, samples: Sequence[Sample]) -> "MarkedGrabCut":
        """Return the contrasts that make the fewest mistakes on validation samples."""
        levels, mistakes = (0.5, 0.3, 0.75, 1.1, 1.5), np.zeros((5, 2))
        for sample in samples:
            image = detector.image(sample.sinogram, sample.geometry)
            for row, level in enumerate(levels):
                fields = replace(self, contrasts=(level, level))(image)
                mistakes[row] += count_mistakes(detector, image, fields, sample)
        void, inclusion = mistakes.argmin(axis=0)
        return replace(self, contrasts=(levels[void], levels[inclusion]))

    def _peaks(self, image: Floats, least_step: float) -> Floats:
        simple = simplify(image, self.radius_px)
        # Noise splits the top of a defect into small peaks, which this joins again.
        simple = reconstruct(simple - np.float32(0.75 * least_step), simple)
        labels, _ = ndimage.label(regional_maxima(simple), np.ones((3, 3)))
        found = np.zeros(image.shape, bool)
        for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
            tight = Box(columns.start, rows.start, columns.stop, rows.stop)
            if max(tight.size) < 3 * self.largest_px:
                window = tight.grown(0.25 + 8 / np.tile(tight.size, 2), image.shape).window
                marker = labels[window] == label
                if not found[window][marker].all():
                    found[window] |= self._cut(image[window], marker, least_step)
        return found.astype(np.float32) - 0.5

    def _cut(self, crop: Floats, marker: Mask, least_step: float) -> Mask:
        around = ndimage.maximum_filter(marker, 11) & ~ndimage.maximum_filter(marker, 7)
        top = np.median(crop[marker])
        # A defect stands out on nearly every side, unlike a piece of the host beside air.
        if around.sum() < 20 or top - np.quantile(crop[around], 0.7) < least_step:
            return np.zeros_like(marker)
        reaches_edge = marker[[0, -1]].any() or marker[:, [0, -1]].any()
        if reaches_edge or marker.sum() > np.pi * self.largest_px**2:
            return np.zeros_like(marker)
        floor = np.median(crop[around])
        labels = np.where(crop > (top + floor) / 2, cv2.GC_PR_FGD, cv2.GC_PR_BGD)
        labels[[0, -1]] = labels[:, [0, -1]] = cv2.GC_BGD
        labels[marker] = cv2.GC_FGD
        grey = to_bytes(np.maximum(crop, floor))
        pieces, _ = ndimage.label(opencv_cut(grey, labels, self.iterations))
        return np.isin(pieces, pieces[marker])
