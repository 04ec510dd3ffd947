"""The refinement network, which corrects the backprojection of the path lengths."""

from dataclasses import dataclass

import torch
from scipy.special import expit
from torch import Tensor

from sinospect.arrays import Floats, Mask
from sinospect.detection.evidence import Evidence
from sinospect.detection.features import Features
from sinospect.detection.network import UNet
from sinospect.detection.separation.paths import BLUR_PX
from sinospect.tomography.backprojection import fbp
from sinospect.tomography.geometry import Grid

_MEASURED_GAIN = 1600.0


def refinement_input(measured: Tensor, shares: Tensor, in_view: Tensor) -> Tensor:
    """Join the backprojected scan (..., 1, n, n) and path lengths (..., 2, n, n)."""
    return torch.cat([torch.asinh(measured * _MEASURED_GAIN) / 2, shares], dim=-3) * in_view


@dataclass(frozen=True)
class Refinement:
    """A second U-Net, which weighs the backprojected path lengths against the measured rays.

    A defect too faint to show in any one stretch of its trace still shows in the sum along it.
    """

    network: UNet
    features: Features

    def __call__(self, shares: Floats, evidence: Evidence, grid: Grid, in_view: Mask) -> Floats:
        scan, geometry = self.features.choose_views(evidence.scan, evidence.scan_geometry, times=2)
        measured = fbp(self.features.normalise(scan), geometry, grid, BLUR_PX)[None]
        channels = refinement_input(*map(torch.from_numpy, (measured, shares, in_view)))
        return expit(self.network.predict(channels.numpy())) * in_view
