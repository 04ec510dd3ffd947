"""Running a detector on detectors much wider or narrower than its model was trained on."""

from dataclasses import dataclass, replace

import numpy as np

from sinospect.arrays import Floats
from sinospect.defects import Detections, Detector
from sinospect.detection.proposals import Proposal, apart, as_detections
from sinospect.tomography.geometry import ParallelBeam
from sinospect.tomography.rebinning import rescale


@dataclass(frozen=True)
class Multiscale:
    """Looks at a wide scan in full for small defects, and at halves of that for large ones.

    A narrow scan is enlarged. `columns` is the width that the detector's model knows.
    """

    detector: Detector
    columns: int

    def factors(self, geometry: ParallelBeam) -> list[float]:
        """Return the column width of each level, finest first."""
        factors = [1.0]
        while 2 * geometry.reach / factors[0] < 0.4 * self.columns:
            factors[0] /= 2
        while 2 * geometry.reach / factors[-1] > 1.45 * self.columns:
            factors.append(2 * factors[-1])
        return factors

    def __call__(self, sinogram: Floats, geometry: ParallelBeam) -> Detections:
        factors = self.factors(geometry)
        if factors == [1]:
            return self.detector(sinogram, geometry)
        ranks, found = [], []
        for factor in factors:
            level = self.detector(*rescale(sinogram, geometry, factor))
            for defect, trace in zip(level.defects, level.traces, strict=True):
                if factor == factors[0] or defect.radius_px >= 3:
                    scaled = replace(defect.scaled(factor), contrast=defect.contrast / factor)
                    found.append(Proposal(scaled, trace.border(level.geometry) * factor, {}))
                    # A finer level measures better, so a coarser one must be much surer.
                    ranks.append(0.2 * np.log2(factor) - defect.score)
        return as_detections(apart(found[k] for k in np.argsort(ranks, kind="stable")), geometry)
