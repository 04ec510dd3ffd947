"""Detectors that reconstruct the whole slice and then segment it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from sinospect.arrays import Floats
from sinospect.defects import KINDS, Defect, Detections, Trace
from sinospect.detection.analysis.border import levels
from sinospect.ranges import check_fields
from sinospect.tomography.backprojection import fbp
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.outlines import area, cover, outlines_above_zero
from sinospect.tomography.rebinning import fold

if TYPE_CHECKING:  # it loads torch
    from sinospect.detection.model import Model

Segmenter = Callable[[Floats], Floats]
"""Turns a slice into (2, rows, columns): positive within voids, and within inclusions.

Borders are drawn where it crosses zero, so a mask less 0.5 will do.
"""


@dataclass(frozen=True, kw_only=True)
class SliceDetector:
    """Reconstructs from at most `views` views, and keeps regions of a radius in `radius_px`.

    A region's score is the segmenter's greatest value in it, over 0.5 and up to 1.
    """

    segment: Segmenter
    reconstruct: Callable[[Floats, ParallelBeam], Floats] = fbp
    views: int | None = None
    radius_px: tuple[float, float] = (2.5, 70)

    def __post_init__(self) -> None:
        check_fields(self, ["radius_px"], views=(2, 8192), radius_px=(0.0, 8192.0))

    def with_model(self, model: "Model") -> "SliceDetector":
        """Return the detector whose segmenter is a network that was trained on slices."""
        return replace(self, segment=model.segment_slice)

    def __call__(self, sinogram: Floats, geometry: ParallelBeam) -> Detections:
        image = self.image(sinogram, geometry)
        return self.regions(image, self.segment(image), geometry)

    def image(self, sinogram: Floats, geometry: ParallelBeam) -> Floats:
        if self.views:
            sinogram, geometry = fold(sinogram, geometry, self.views, window_rad=0.0)
        return self.reconstruct(sinogram, geometry)

    def regions(self, image: Floats, fields: Floats, geometry: ParallelBeam) -> Detections:
        grid, found = Grid.centred(*image.shape), []
        for kind, field in zip(KINDS, fields, strict=True):
            for outline in outlines_above_zero(field, grid) if field.max() > 0 else ():
                if not self.radius_px[0] <= np.sqrt(area(outline) / np.pi) <= self.radius_px[1]:
                    continue
                window = grid.window(outline, margin=7)
                region, sign = cover(grid.crop(*window), outline), 1 if kind == "inclusion" else -1
                inner, outer, _ = levels(sign * image[window], region)
                score = float(np.clip(0.5 + field[window][region].max(), 0.5, 1))
                defect = Defect.from_outline(kind, outline, sign * (inner - outer))
                trace = Trace.from_outline(kind, outline, geometry, score)
                found.append((replace(defect, score=score), trace))
        return Detections.from_pairs(found, geometry)
