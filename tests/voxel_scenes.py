"""Parts with defects of a closed form, as voxels and as the result of a scan."""

import numpy as np

from sinospect.defects.measures import Measures
from sinospect.defects.region import Findings, Region
from sinospect.defects.voxels import Voxels
from sinospect.inspection.result import Inspection
from sinospect.scans.opening import prepare_scan
from sinospect.scans.options import ScanOptions
from sinospect.simulation.solids import Solid, project_solids, voxels_about
from sinospect.tomography.geometry import ParallelBeam
from sinospect.volumes.volume import Volume


def region(solid, shape, kind="void"):
    window, points = voxels_about(solid, shape)
    corner = tuple(int(each.start) for each in window)
    return Region(kind=kind, corner=corner, mask=solid.contains(points), contrast=-0.01)


def painted(regions, shape):
    labels = np.zeros(shape, int)
    for number, each in enumerate(regions, 1):
        labels[tuple(map(slice, each.corner, np.add(each.corner, each.mask.shape)))][each.mask] = (
            number
        )
    return labels


def mask_of(solid, shape):
    return painted([region(solid, shape)], shape) > 0


def measured(regions, part):
    slices, rows, columns = part.shape
    voxels = Voxels.of(
        regions,
        Volume.of(part),
        solid=slices > 1,
        corner=(0, (rows - 1) / 2, -(columns - 1) / 2),
        voxel_mm=None,
        field_px=np.full(slices, 1e4),
    )
    return Measures.of(voxels, regions)


def inspection(flaws, rows=48, columns=64, rod_px=28, options=None, **findings):
    """What a faultless detector finds in a rod that holds the empty solids, or the regions."""
    shape, geometry = (rows, columns, columns), ParallelBeam.evenly(24, columns)
    rod = Solid("cylinder", (0, 0, rows / 2), (rod_px, rod_px, rows))
    solids = [(rod, 0.01), *((each, -0.01) for each in flaws if isinstance(each, Solid))]
    given = ScanOptions(center=geometry.center, values="integrals", **(options or {}))
    angles = np.rad2deg(geometry.angles_rad)
    scan = prepare_scan(project_solids(solids, geometry, rows), angles, given, checked=False)
    regions = tuple(region(each, shape) if isinstance(each, Solid) else each for each in flaws)
    part = mask_of(rod, shape)[scan.used]
    grey = (part & (painted(regions, part.shape) == 0)).astype(np.float32)
    known = {"detectable_diameter_px": 3.0, "slices": Volume.of(grey)} | findings
    return Inspection.of(Findings(regions=regions, part=Volume.of(part), **known), scan)
