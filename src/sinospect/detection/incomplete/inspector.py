"""The default detector for incomplete scans."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.defects import DEFAULT_MIN_SCORE, Detections
from sinospect.defects.region import Findings, Region
from sinospect.detection.incomplete.description import Describer
from sinospect.detection.incomplete.inversion import Estimate, estimate, shows_part
from sinospect.detection.incomplete.level_sets import find_candidates, find_part
from sinospect.detection.incomplete.reach import detectable_diameter_px, doubts
from sinospect.detection.proposals import Judge, Proposal, as_detections
from sinospect.detection.scoring import Scorer
from sinospect.tomography.geometry import Geometry, Grid, ParallelBeam
from sinospect.tomography.outlines import area, paint
from sinospect.volumes.volume import Volume

_LEAST_SIGNIFICANCE = 6.0


@dataclass(frozen=True)
class IncompleteDetector:
    """Finds the defects in a scan with few views, a short arc or missing wedges.

    It reconstructs the slice as a few materials with sharp borders, from the measured rays of a
    parallel or a fan beam, and scores the regions in it. docs/few-views.md has the method.

    Args:
        scorers: A model's `scorers`. The packaged model's stand in for any that it lacks.

    Example:
        >>> from sinospect.defects.shapes import Ellipse
        >>> arc = ParallelBeam.evenly(60, 256, arc=90)
        >>> sinogram = np.zeros(arc.shape, np.float32)
        >>> Ellipse(0, 0, 110, 100).add_chords(sinogram, arc)
        >>> Ellipse(30, -20, 12, 12).add_chords(sinogram, arc, weight=-1)
        >>> [void] = IncompleteDetector()(sinogram, arc).above(0.5).defects
        >>> void.kind, round(void.x_px), round(void.y_px), round(void.radius_px)
        ('void', 30, -20, 12)
    """

    scorers: Mapping[str, Scorer] | None = None

    def __call__(self, sinogram: Floats, geometry: ParallelBeam) -> Detections:
        """Return the defects in line integrals (views, columns), whatever their score."""
        proposals = propose(estimate(sinogram, geometry))[1] if shows_part(sinogram) else []
        return as_detections(self._judge(proposals), geometry)

    def findings(self, sinogram: Floats, geometry: Geometry, grid: Grid) -> Findings:
        """Return the defects of any score as regions, with the part and its limits.

        Args:
            sinogram: Line integrals (views, columns), as measured: a fan is not rebinned.
            geometry: Their parallel or fan beam.
            grid: That of the regions, the part and the slice.
        """
        if not shows_part(sinogram):
            nothing = np.zeros(grid.shape, np.float32)
            return Findings(regions=(), part=Volume.of(nothing > 0), slices=Volume.of(nothing))
        found = estimate(sinogram, geometry)
        part, proposals = propose(found)
        chosen, cells = self._judge(proposals), found.rays.grid
        material = part.astype(np.uint8)
        whole = (_resampled(part.astype(np.float32), cells, grid) > 0.5).view(np.uint8)
        for each in chosen:
            if each.defect.score >= DEFAULT_MIN_SCORE:
                paint(material, cells, each.outline, 0)
                paint(whole, grid, each.outline)
        return Findings(
            regions=tuple(_region(each, grid) for each in chosen),
            part=Volume.of(whole.view(bool)),
            slices=Volume.of(_resampled(found.image * np.float32(found.level), cells, grid)),
            doubts=doubts(found),
            detectable_diameter_px=detectable_diameter_px(found, material.view(bool)),
        )

    @property
    def _judge(self) -> Judge:
        return Judge.named("incomplete", self.scorers)


def propose(found: Estimate) -> tuple[Mask, list[Proposal]]:
    """Return the part in an estimated slice, and every candidate in it, not yet scored."""
    grid = found.rays.grid
    part = find_part(found.image, np.hypot(grid.x, grid.y) < found.geometry.reach)
    candidates = find_candidates(
        found.image, grid, part, _LEAST_SIGNIFICANCE * max(found.noise, 0.008)
    )
    return part, Describer(found, part)(candidates)


def _region(proposal: Proposal, grid: Grid) -> Region:
    """A thin void's outline is too wide, so a pore's is shrunk and a crack's only partly filled."""
    defect, outline = proposal.defect, proposal.outline
    fill, centre = defect.area_px2 / area(outline), (defect.x_px, defect.y_px)
    compact = defect.length_px < 2.5 * defect.width_px
    if compact:
        outline = centre + (outline - centre) * np.sqrt(fill)
    region = Region.from_outline(
        defect.kind, outline, grid, contrast=defect.contrast, score=defect.score
    )
    if compact or fill > 0.99 or region.share is None:
        return region
    return replace(region, share=region.share * np.float32(fill), outline=None)


def _resampled(image: Floats, source: Grid, target: Grid) -> Floats:
    scale, corner = target.step / source.step, source.to_pixels((target.left, target.top))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, np.c_[scale * np.eye(2), corner], target.shape[::-1], flags=flags)
