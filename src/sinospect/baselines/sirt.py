"""Non-negative SIRT, the usual reconstruction for a short arc."""

from dataclasses import dataclass

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.ranges import check_fields
from sinospect.tomography.backprojection import Backprojector
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.projection import project
from sinospect.tomography.rebinning import fold, rescale


@dataclass(frozen=True)
class Sirt:
    """Iterates on at most `views` views, with pixels of `binning` px, and Nesterov's momentum."""

    iterations: int = 100
    views: int = 64
    binning: int = 2

    def __post_init__(self) -> None:
        check_fields(self, iterations=(1, 10**5), views=(2, 8192), binning=(1, 16))

    def __call__(self, sinogram: Floats, geometry: ParallelBeam) -> Floats:
        data, few = rescale(*fold(sinogram, geometry, self.views), self.binning)
        grid = Grid.centred(few.columns, few.columns)
        field = (grid.x**2 + grid.y**2 < few.reach**2).astype(np.float32)
        lengths = np.maximum(project(field, few), 1) * np.float32(few.arc_rad)
        image = ahead = np.zeros(grid.shape, dtype=np.float32)
        for done in range(self.iterations):
            step = Backprojector((data - project(ahead, few)) / lengths, few).onto(grid, few.reach)
            image, before = np.maximum(ahead + step, 0), image
            ahead = image + np.float32(done / (done + 3)) * (image - before)
        return cv2.resize(image, (geometry.columns,) * 2) / self.binning
