"""FBP and a blob filter at many scales (Lindeberg, Int. J. Comput. Vis. 30(2), 1998)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.stats import median_abs_deviation

from sinospect.arrays import Floats, Mask
from sinospect.defects import Detections, Kind
from sinospect.defects.shapes import Ellipse
from sinospect.evaluation.matching import match
from sinospect.ranges import check_fields
from sinospect.simulation.sample import Sample
from sinospect.tomography.backprojection import fbp
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.outlines import disc, enclosed

_RADII_PX = 1.2 * np.sqrt(2) ** np.arange(14)
_THRESHOLDS = (4.5, 5.5, 7, 9, 12, 16, 22, 30, 45)
_DISC_RESPONSE = 2 * np.exp(-1)
"""What the scale-normalised Laplacian gives for a disc of contrast 1, at the disc's own scale."""


@dataclass(frozen=True, kw_only=True)
class BlobDetector:
    """Calls a disc wherever a Laplacian of Gaussian stands `threshold` times above its scatter.

    The scatter is measured at each scale within the part. The score is 0.5 at the threshold.
    """

    threshold: float = 5.5

    def __post_init__(self) -> None:
        check_fields(self, threshold=(1.0, 1e6))

    def __call__(self, sinogram: Floats, geometry: ParallelBeam) -> Detections:
        return self._detections(_blobs(fbp(sinogram, geometry), self.threshold), geometry)

    def tuned(self, samples: Sequence[Sample]) -> Self:
        """Return the threshold that makes the fewest mistakes on validation samples."""
        trials = [replace(self, threshold=threshold) for threshold in _THRESHOLDS]
        mistakes = np.zeros(len(trials))
        for sample in samples:
            blobs, truth = (
                _blobs(fbp(sample.sinogram, sample.geometry), _THRESHOLDS[0]),
                sample.truth,
            )
            found = trials[0]._detections(blobs, sample.geometry).defects
            for k, trial in enumerate(trials):
                kept = [found[j] for j in np.flatnonzero(blobs[:, 4] >= trial.threshold)]
                mistakes[k] += len(kept) - 2 * len(match(truth.defects, kept))
        return trials[int(mistakes.argmin())]

    def _detections(self, blobs: Floats, geometry: ParallelBeam) -> Detections:
        pairs = []
        for x, y, radius, contrast, height in blobs.tolist():
            kind: Kind = "inclusion" if contrast > 0 else "void"
            shape, score = Ellipse(x, y, radius, radius), height / (height + self.threshold)
            defect, trace = shape.measure(kind, contrast), shape.trace(kind, geometry)
            pairs.append((replace(defect, score=score), replace(trace, score=score)))
        return Detections.from_pairs(pairs, geometry)


def _blobs(image: Floats, threshold: float) -> Floats:
    """Return rows of (x, y, radius, contrast, height over the scatter)."""
    smooth = cv2.GaussianBlur(image, (0, 0), 1.0)
    host = np.median(smooth[smooth >= min(0.15 * np.quantile(smooth, 0.98), smooth.max())])
    material = smooth > 0.4 * host
    part = cv2.erode((material | enclosed(material)).view(np.uint8), disc(2)).view(bool)
    if not (part & material).any():
        return np.empty((0, 5))
    # The air takes the level of the material beside it, so that the surface gives no response.
    weight = (part & material).astype(np.float32)
    level, near = (cv2.blur(each, (31, 31)) for each in (image * weight, weight))
    filled = np.where(part, image, (level + 1e-3 * host) / (near + 1e-3)).astype(np.float32)
    blobs = np.concatenate(list(_extrema(filled, part, threshold)))
    blobs = blobs[np.argsort(-abs(blobs[:, 3]))]
    tree, kept = KDTree(blobs[:, :2]), np.ones(len(blobs), bool)
    for k, (x, y, radius, contrast, _) in enumerate(blobs):
        if kept[k]:
            others = np.array(tree.query_ball_point((x, y), 3 * radius + _RADII_PX[-1]))
            others = others[others > k]
            apart = np.hypot(blobs[others, 0] - x, blobs[others, 1] - y)
            # A blob is ringed by side lobes, of the other sign or far weaker.
            lobe = blobs[others, 3] / contrast < 0.25
            kept[others] &= apart > np.where(lobe, 3, 0.8) * radius + 0.8 * blobs[others, 2]
    return blobs[kept]


def _extrema(image: Floats, part: Mask, threshold: float) -> Iterator[Floats]:
    for radius in _RADII_PX[len(image) / 4 > _RADII_PX]:
        size = round(len(image) / max(1, radius // 3))
        grid = Grid.centred(size, size, len(image) / size)
        coarse, inside = (
            cv2.resize(each, grid.shape, interpolation=cv2.INTER_AREA)
            for each in (image, part.astype(np.float32))
        )
        sigma = radius / np.sqrt(2) / grid.step
        response = -(sigma**2) * cv2.Laplacian(cv2.GaussianBlur(coarse, (0, 0), sigma), cv2.CV_32F)
        if not (inside > 0.5).any():
            return
        scatter = max(median_abs_deviation(response[inside > 0.5], scale="normal"), 1e-12)
        height = abs(response) / scatter
        peaks = (height >= threshold) & (height == cv2.dilate(height, disc(1))) & (inside > 0.5)
        points = grid.to_points(np.argwhere(peaks)[:, ::-1])
        yield np.c_[
            points, np.full(len(points), radius), response[peaks] / _DISC_RESPONSE, height[peaks]
        ]
