"""Segmenters that threshold a slice: Otsu's, and one on local contrast."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes
from skimage.filters import threshold_multiotsu, threshold_otsu

from sinospect.arrays import Floats
from sinospect.baselines.slices import SliceDetector
from sinospect.defects import KINDS
from sinospect.evaluation.matching import match
from sinospect.ranges import check_fields
from sinospect.simulation.sample import Sample
from sinospect.tomography.outlines import disc

_OFF = 1e3


@dataclass(frozen=True)
class Otsu:
    """Three classes: air and voids, the host, and inclusions if that class stands apart."""

    blur_px: float = 1.0

    def __post_init__(self) -> None:
        check_fields(self, blur_px=(0.01, 100.0))

    def __call__(self, image: Floats) -> Floats:
        image = cv2.GaussianBlur(image, (0, 0), self.blur_px)
        some = image[::2, ::2]
        low, high = threshold_multiotsu(some, nbins=128)
        host = np.median(some[some > low])
        if high < 1.2 * host:
            low, high = threshold_otsu(some), _OFF * host
        return np.stack([low - image, image - high]) / host


@dataclass(frozen=True)
class LocalContrast:
    """Thresholds the difference from the median over `window_px`, within the part.

    The thresholds, for voids and for inclusions, are in units of the part's median.
    """

    blur_px: float = 1.0
    window_px: int = 120
    thresholds: tuple[float, float] = (0.5, 0.5)

    def __post_init__(self) -> None:
        check_fields(self, blur_px=(0.01, 100.0), window_px=(8, 1000))

    def __call__(self, image: Floats) -> Floats:
        return self._fields(self._contrast(image))

    def _fields(self, contrast: Floats) -> Floats:
        return np.stack([-contrast - self.thresholds[0], contrast - self.thresholds[1]])

    def _contrast(self, image: Floats) -> Floats:
        image = cv2.GaussianBlur(image, (0, 0), self.blur_px)
        coarse = image[::4, ::4]
        host = np.median(coarse[coarse > 0.15 * np.quantile(coarse, 0.9)])
        part = binary_fill_holes(coarse > 0.4 * host)
        inner = cv2.resize(part.astype(np.float32), image.shape[::-1]) > 0.5
        inner = cv2.erode(inner.view(np.uint8), disc(4)).view(bool)
        grey = np.clip(np.where(part, coarse / host, 1) * 64, 0, 255).astype(np.uint8)
        median = cv2.resize(cv2.medianBlur(grey, self.window_px // 8 * 2 + 1), image.shape[::-1])
        return (image / host - (median + np.float32(0.5)) / 64) * inner

    def tuned(self, detector: SliceDetector, samples: Sequence[Sample]) -> "LocalContrast":
        """Return the settings that make the fewest mistakes on validation samples."""
        images = [detector.image(sample.sinogram, sample.geometry) for sample in samples]
        levels = np.append(np.geomspace(0.025, 2.0, 16), _OFF)
        trials = []
        for blur, window in product((1.0, 2.5), (100, 180)):
            trial = replace(self, blur_px=blur, window_px=window)
            contrasts = [trial._contrast(image) for image in images]
            # The two kinds do not affect each other, so one pass tries a level for both.
            mistakes = np.full((len(levels), 2), np.inf)
            for row in reversed(range(len(levels))):
                both = replace(trial, thresholds=(levels[row], levels[row]))
                mistakes[row] = sum(
                    count_mistakes(detector, image, both._fields(contrast), sample)
                    for image, contrast, sample in zip(images, contrasts, samples, strict=True)
                )
                if (mistakes[row] > mistakes.min(axis=0) + 8 * len(samples)).all():
                    break  # lower levels only sink further into the noise
            least = mistakes.min(axis=0)
            ties = [np.flatnonzero(mistakes[:, kind] == least[kind]) for kind in (0, 1)]
            void, inclusion = (float(levels[tie[len(tie) // 2]]) for tie in ties)
            trials.append((least.sum(), replace(trial, thresholds=(void, inclusion))))
        return min(trials, key=lambda trial: trial[0])[1]


def count_mistakes(
    detector: SliceDetector, image: Floats, fields: Floats, sample: Sample
) -> Floats:
    """Count the misses and false calls of each kind."""
    found = detector.regions(image, fields, sample.geometry).defects
    counts = []
    for kind in KINDS:
        true, calls = (
            [d for d in each if d.kind == kind] for each in (sample.truth.defects, found)
        )
        counts.append(len(true) + len(calls) - 2 * len(match(true, calls)))
    return np.array(counts)
