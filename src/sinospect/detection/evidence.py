"""What the first stage hands to the second."""

from dataclasses import dataclass

from sinospect.arrays import Floats, Mask
from sinospect.tomography.geometry import ParallelBeam


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evidence:
    """The rays that cross a defect, in a geometry that may hold fewer views than the scan.

    `paths` (2, views, columns) is each ray's length in px through voids and through inclusions,
    if the model predicts it. `scan` is the sinogram that the evidence came from, against which
    later stages may check it.
    """

    scan: Floats
    scan_geometry: ParallelBeam
    geometry: ParallelBeam
    mask: Mask
    paths: Floats | None = None

    def __repr__(self) -> str:
        paths = "" if self.paths is None else ", with path lengths"
        return f"Evidence({self.mask.mean():.1%} of {self.mask.shape} rays marked{paths})"
