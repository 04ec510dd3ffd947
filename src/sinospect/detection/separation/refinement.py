"""The second network, which judges the vote."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from sinospect.arrays import Floats, Mask
from sinospect.detection.evidence import Evidence
from sinospect.detection.features import Features
from sinospect.detection.network import UNet
from sinospect.detection.separation.paths import BLUR_PX, CELL_PX
from sinospect.tomography.backprojection import fbp
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import enclosed

_MEASURED_GAIN = 1600.0
_HOLE_RADII_PX = 18, 65
_HOLE_BACKING = 0.3


def refinement_input(measured: Tensor, shares: Tensor, in_view: Tensor) -> Tensor:
    """Join the votes of the normalised scan (..., 1, n, n) and of path lengths (..., 2, n, n)."""
    return torch.cat([torch.asinh(measured * _MEASURED_GAIN) / 2, shares], dim=-3) * in_view


@dataclass(frozen=True)
class Refinement:
    """A second U-Net, which weighs the path lengths' vote against the measured rays' own.

    A defect too faint to show in any one stretch of its trace still shows in the sum along it.
    """

    network: UNet
    features: Features

    def __call__(self, shares: Floats, evidence: Evidence, grid: Grid, in_view: Mask) -> Floats:
        scan, geometry = self.features.choose_views(evidence.scan, evidence.scan_geometry, times=2)
        measured = fbp(self.features.normalise(scan), geometry, grid, BLUR_PX)[None]
        channels = refinement_input(*map(torch.from_numpy, (measured, shares, in_view)))
        judged = expit(self.network.predict(channels.numpy())) * in_view
        if geometry.arc_rad > 0.9 * np.pi:
            judged[0] = np.maximum(judged[0], _HOLE_BACKING * _overlooked(measured[0], judged[0]))
        return judged


def _overlooked(measured: Floats, voids: Floats) -> Mask:
    """Return the large enclosed holes that the referee has passed over, such as long slots."""
    material = measured[measured > 0.2 * np.quantile(measured[::2, ::2], 0.9)]
    holes = enclosed(measured > (0.5 * np.median(material) if material.size else np.inf))
    count, numbers = cv2.connectedComponents(holes.view(np.uint8), connectivity=4)
    cells = np.bincount(numbers.ravel(), minlength=count)
    backed = np.bincount(numbers.ravel(), voids.ravel(), count)
    radii = CELL_PX * np.sqrt(cells / np.pi)
    wanted = (radii > _HOLE_RADII_PX[0]) & (radii < _HOLE_RADII_PX[1]) & (backed < 0.2 * cells)
    return wanted[numbers.astype(np.intp)] & holes
