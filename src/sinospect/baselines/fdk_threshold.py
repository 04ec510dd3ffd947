"""The baseline for cone beams: reconstruct the volume, and threshold it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats, Mask
from sinospect.defects import KINDS, Defect, Kind
from sinospect.defects.shadows import ConeDetections, Shadow, measure_in_space
from sinospect.detection.separation.hulls import CELL_PX, cast
from sinospect.errors import InputError
from sinospect.evaluation.matching import match
from sinospect.ranges import check_fields
from sinospect.simulation.sample import RADII_PX, Sample
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.fdk import fdk
from sinospect.tomography.geometry import Geometry, Grid

_LEVELS = np.geomspace(4, 0.2, 18).tolist()
_LEAST_RADII_PX = (1.5, 2.5, 3.5)


@dataclass(frozen=True, kw_only=True)
class FdkThreshold:
    """Thresholds FDK's volume, on cells of 2 px, and keeps regions of `least_radius_px` or more.

    The `thresholds`, for voids and for inclusions, are departures from the part's median, in
    units of `unit` per px, or of that median if it is None. Each region's border is then drawn
    halfway between it and its surroundings.
    """

    reads_projections = True

    thresholds: tuple[float, float] = (0.5, 1.0)
    unit: float | None = None
    least_radius_px: float = 2.5

    def __post_init__(self) -> None:
        check_fields(self, thresholds=(0.0, 1e6), unit=(1e-12, 1e12), least_radius_px=RADII_PX)

    def __call__(self, projections: Floats, geometry: ConeBeam) -> ConeDetections:
        volume, pairs = _Volume(projections, geometry), []
        for kind, threshold in zip(KINDS, self.thresholds, strict=True):
            level = threshold * (self.unit or volume.host)
            for cells, contrast in volume.regions(kind, level, self.least_radius_px):
                rays, lengths = cast(cells, CELL_PX, geometry)
                inside = lengths > 1.5 * CELL_PX  # the cells are blurred; this gives the best IoU
                shadow = Shadow.of(kind, cells, geometry, rays[inside], lengths[inside])
                pairs.append((_measure(kind, cells, contrast), shadow))
        return ConeDetections.from_pairs(pairs, geometry)  # type: ignore[arg-type]

    def tuned(self, samples: Sequence[Sample]) -> Self:
        """Return the settings that make the fewest mistakes on validation samples."""
        volumes = [_Volume(sample.sinogram, sample.geometry) for sample in samples]
        trials = []
        for unit in (None, float(np.mean([volume.host for volume in volumes]))):
            mistakes = np.sum(
                [
                    [volume.mistakes(sample, kind, unit or volume.host) for kind in KINDS]
                    for volume, sample in zip(volumes, samples, strict=True)
                ],
                axis=0,
            )
            for least, counts in zip(_LEAST_RADII_PX, mistakes.transpose(2, 0, 1), strict=True):
                ties = [np.flatnonzero(each == each.min()) for each in counts]
                void, inclusion = (_LEVELS[tie[len(tie) // 2]] for tie in ties)
                trial = replace(
                    self, thresholds=(void, inclusion), unit=unit, least_radius_px=least
                )
                trials.append((counts.min(axis=1).sum(), trial))
        return min(trials, key=lambda trial: trial[0])[1]


class _Volume:
    """A reconstruction less its part's median, `host`, and 0 outside the part."""

    def __init__(self, projections: Floats, geometry: Geometry) -> None:
        if not isinstance(geometry, ConeBeam):
            raise InputError("this detector works on cone-beam projections; use data=cone")
        size = geometry.columns // CELL_PX
        self._grid = Grid.centred(size, size, CELL_PX)
        rows = range(geometry.rows // CELL_PX * CELL_PX)
        volume = fdk(projections, geometry, self._grid, rows, blur=1.0)
        volume = volume.reshape(-1, CELL_PX, *self._grid.shape).mean(axis=1)
        smooth = ndimage.uniform_filter(volume, 5)
        self.host = max(float(np.median(smooth[smooth >= 0.4 * np.quantile(smooth, 0.97)])), 1e-12)
        part = ndimage.binary_fill_holes(smooth > 0.5 * self.host)
        self._contrast = (volume - self.host) * ndimage.binary_erosion(part)

    def regions(self, kind: Kind, threshold: float, least: float) -> Iterator[tuple[Floats, float]]:
        """Yield each region's cells (n, 3) as x, y and z, and its contrast."""
        sign = 1 if kind == "inclusion" else -1
        if not (above := sign * self._contrast > threshold).any():
            return
        labels, _ = ndimage.label(above)
        large = np.bincount(labels[above]) * CELL_PX**3 >= 4 / 3 * np.pi * least**3
        for number, tight in enumerate(ndimage.find_objects(labels), 1):
            if large[number]:
                box = tuple(slice(max(0, side.start - 3), side.stop + 3) for side in tight)
                region, contrast = _at_half_height(
                    sign * self._contrast[box], labels[box] == number
                )
                z, row, column = (np.argwhere(region) + np.array([side.start for side in box])).T
                points = self._grid.to_points(np.c_[column, row])
                yield np.c_[points, CELL_PX * (z + 0.5) - 0.5], sign * contrast

    def mistakes(self, sample: Sample, kind: Kind, unit: float) -> Floats:
        """Count the misses and the false calls of one kind, by level and by least radius."""
        true = [defect for defect in sample.truth.defects if defect.kind == kind]
        counts = np.zeros((len(_LEVELS), len(_LEAST_RADII_PX)))
        for row, level in enumerate(_LEVELS):
            regions = self.regions(kind, level * unit, _LEAST_RADII_PX[0])
            found = [_measure(kind, *region) for region in regions]
            for column, least in enumerate(_LEAST_RADII_PX):
                kept = [each for each in found if each.radius_px >= least]
                counts[row:, column] = len(true) + len(kept) - 2 * len(match(true, kept))
            if counts[row].min() > len(true) + 8:  # lower levels only sink into the streaks
                break
        return counts


def _measure(kind: Kind, cells: Floats, contrast: float) -> Defect:
    return measure_in_space(kind, cells, cells.mean(axis=0), len(cells) * CELL_PX**3, contrast)


def _at_half_height(values: Floats, region: Mask) -> tuple[Mask, float]:
    near = ndimage.binary_dilation(region, iterations=2)
    inner, outer = (
        np.quantile(values[region], 0.7),
        np.median(values[~near]) if not near.all() else 0,
    )
    above = near & (values >= min((inner + outer) / 2, inner))
    return above, float(inner - outer)
