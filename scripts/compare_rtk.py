"""Compare our FDK with RTK's, which the peers extra installs.

python scripts/compare_rtk.py [SIZE [VIEWS]]

For a full turn and for a short scan, it prints the greatest difference between the two, as a share
of the greatest value, and the seconds that each takes.
"""

import sys
import time

import itk
import numpy as np

from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.cone_projection import project_cone
from sinospect.tomography.fdk import fdk
from sinospect.tomography.geometry import Grid


def rtk_fdk(projections, geometry):
    """RTK turns about its Y, and its source starts on its Z: (X, Y, Z) is our (x, z, -y)."""
    orbit, kind = itk.ThreeDCircularProjectionGeometry.New(), itk.Image[itk.F, 3]
    for angle in np.rad2deg(geometry.angles_rad):
        orbit.AddProjection(geometry.source_px, geometry.source_px, angle)
    stack = itk.image_from_array(projections)
    stack.SetOrigin([-geometry.center, -geometry.center_row, 0])
    size, edge = geometry.columns, -(geometry.columns - 1) / 2
    volume = itk.image_from_array(np.zeros((size, geometry.rows, size), np.float32))
    volume.SetOrigin([edge, -geometry.center_row, edge])
    weighted = itk.ParkerShortScanImageFilter[kind].New(Geometry=orbit)
    weighted.SetInput(stack)
    feldkamp = itk.FDKConeBeamReconstructionFilter[kind].New(Geometry=orbit)
    feldkamp.SetInput(0, volume)
    feldkamp.SetInput(1, weighted.GetOutput())
    feldkamp.Update()
    return itk.array_from_image(feldkamp.GetOutput()).swapaxes(0, 1)


def timed(function, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, f"{time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f} s of CPU)"


def main(size=256, views=360):
    grid, z = Grid.centred(size, size), np.arange(size)[:, None, None]
    away = (grid.x / size - 0.2) ** 2 + (grid.y / size + 0.15) ** 2 + (z / size - 0.6) ** 2
    tiny = ConeBeam.evenly(8, 16, 16, 50)
    for warm_up in (fdk, rtk_fdk):
        warm_up(np.zeros(tiny.projections_shape, np.float32), tiny)
    for arc in (360, 220):
        geometry = ConeBeam.evenly(views, size, size, size / 2 / np.tan(np.deg2rad(9)), arc)
        projections = project_cone(np.exp(-200 * away), geometry)
        (ours, our_time), (theirs, their_time) = (
            timed(each, projections, geometry) for each in (fdk, rtk_fdk)
        )
        seen = np.hypot(grid.x, grid.y) < geometry.seen_radius(z) - 1
        difference = np.abs(ours - theirs)[seen].max() / theirs.max()
        print(f"{arc}°: difference {difference:.5f}; ours {our_time}; RTK {their_time}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
