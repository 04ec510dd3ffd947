"""The default detector for incomplete scans."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sinospect.arrays import Floats
from sinospect.defects import Detections
from sinospect.detection.detector import default_detector
from sinospect.tomography.geometry import ParallelBeam

if TYPE_CHECKING:  # it loads torch
    from sinospect.detection.model import Model


@dataclass(frozen=True)
class IncompleteDetector:
    """Finds the defects in a scan with few views, a short arc or missing wedges."""

    model: "Model"

    def __call__(self, sinogram: Floats, geometry: ParallelBeam) -> Detections:
        return default_detector(self.model)(sinogram, geometry)
