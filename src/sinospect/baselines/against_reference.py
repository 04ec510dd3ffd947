"""Ways of inspecting a part against a reference, as `experiment=reference` compares them.

Each is called with the `Reference` and a `ScannedPart`, and returns the defects.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats
from sinospect.datasets.production import ScannedPart
from sinospect.defects import KINDS, Defect
from sinospect.inspection.detect import detect
from sinospect.inspection.reference.good_part import Reference
from sinospect.inspection.reference.part_scan import PartScan, reconstructed
from sinospect.inspection.reference.residual import Residual
from sinospect.ranges import check_fields
from sinospect.tomography.geometry import Grid


def residual_of(reference: Reference, part: ScannedPart) -> Residual:
    """Return a part's rays less the reference's, in the pose that `detect` would find."""
    scan = PartScan(part.integrals, part.angles, reference.instrument, {})
    return reference.register(scan).residual


def defects_in(masks: Sequence[Floats], grid: Grid, least: int = 4) -> list[Defect]:
    """Return the regions of `least` voxels or more in the masks (z, y, x) of the two kinds."""
    defects = []
    for kind, mask in zip(KINDS, masks, strict=True):
        labels, count = ndimage.label(mask)
        sizes = np.bincount(labels.ravel(), minlength=count + 1)
        kept = np.flatnonzero(sizes[1:] >= least) + 1
        for size, (z, row, column) in zip(
            sizes[kept], ndimage.center_of_mass(mask, labels, kept), strict=True
        ):
            radius = np.sqrt(size / np.pi) if len(mask) == 1 else np.cbrt(size * 0.75 / np.pi)
            x, y = grid.to_points((column, row))
            sized = {"radius_px": radius, "length_px": 2 * radius, "width_px": 2 * radius}
            defects.append(Defect(kind=kind, x_px=x, y_px=y, z_px=z, **sized))
    return defects


@dataclass(frozen=True)
class WithReference:
    """`detect` with the reference."""

    tolerance_px: float = 1.0

    def __call__(self, reference: Reference, part: ScannedPart) -> Sequence[Defect]:
        return reference.inspect(part.integrals, part.angles, self.tolerance_px).defects


@dataclass(frozen=True)
class WithoutReference:
    """`detect` on the part's scan alone, given only the geometry that the reference shows."""

    def __call__(self, reference: Reference, part: ScannedPart) -> Sequence[Defect]:
        options = vars(replace(reference.instrument.options, center=part.geometry.center))
        return detect(part.integrals, part.angles, **options).defects


@dataclass(frozen=True)
class ReconstructedDifference:
    """The part's reconstruction less the reference's, blurred and cut at a share of the material.

    The reference is registered as `detect` does it, and reconstructed from the same views as the
    part, so that the streaks of the two cancel.
    """

    blur_px: float = 2.0
    share: float = 0.5

    def __post_init__(self) -> None:
        check_fields(self, blur_px=(0.0, 100.0), share=(0.0, 10.0))

    def __call__(self, reference: Reference, part: ScannedPart) -> Sequence[Defect]:
        rays, material = residual_of(reference, part).values, reference.material
        slices = reconstructed(rays, part.geometry, material.grid, range(rays.shape[1]))
        shares = ndimage.gaussian_filter(slices, self.blur_px) / material.level
        grid = material.grid
        shares *= np.hypot(grid.x, grid.y) < part.geometry.reach - 4
        return defects_in([shares < -self.share, shares > self.share], grid)
