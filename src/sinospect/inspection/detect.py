"""`detect`: from a scan as it was measured to its defects."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats
from sinospect.defects import DEFAULT_MIN_SCORE, Detections, Detector
from sinospect.errors import InputError
from sinospect.inspection.methods import Method
from sinospect.inspection.result import Inspection
from sinospect.parallel.blas import one_blas_thread
from sinospect.scans.opening import prepare_scan
from sinospect.scans.options import ScanOptions
from sinospect.tomography.geometry import ParallelBeam

if TYPE_CHECKING:  # it loads torch, which the search does without
    from sinospect.detection.model import Model

_LEAST_SCORE = 0.05
"""Experiments are given candidates down to this score, for their curve of precision and recall."""


@one_blas_thread()
def detect(
    scan: Any,
    angles: ArrayLike,
    *,
    model: "Model | str | Path | None" = None,
    network: type | str | None = None,
    detector: Detector | None = None,
    device: str | None = None,
    reference: Any = None,
    reference_angles: ArrayLike | None = None,
    tolerance_px: float | None = None,
    min_score: float = DEFAULT_MIN_SCORE,
    progress: bool = False,
    **options: Any,
) -> Inspection:
    """Find and measure the voids, inclusions and cracks in a scan.

    A complete scan is reconstructed and searched down to its noise, in 3D if it has several rows.
    One with few views or a short arc goes to the model's networks.

    Args:
        scan: A sinogram (views, columns) or projections (views, rows, columns), as counts or as
            line integrals at any scale. Anything that slices like an array will do.
        angles: The angle of each view, in degrees.
        model: A model or its file. The default is the packaged model.
        network: The class of your own that the model file was made with, or "module.Class".
        detector: Your own `detector(sinogram, geometry) -> Detections`, in place of a model. It is
            given each row as clean line integrals along parallel rays.
        device: Where networks run: "cpu", "cuda" or "cuda:N". By default CUDA, if there is one.
        reference: A `Reference`, or a full scan of a defect-free part that was taken in the same
            way. Only what differs from it is then reported, and four views are enough.
        reference_angles: The angles of such a scan, in degrees. By default they are `angles`.
        tolerance_px: How far a surface may lie from the reference's. The default is 1 px.
        min_score: The least probability, in 0..1, at which a defect is reported.
        progress: Whether to show a progress bar over the rows.
        options: How the scan was taken: the fields of `ScanOptions`, such as `center`, `flats`,
            `pixel_size_mm` and `source_axis_mm`.

    Returns:
        The defects, largest first, with the doubts and the smallest detectable size.

    Raises:
        InputError: The input cannot be used, or the data disagree with the settings.

    Example:
        >>> import numpy as np, sinospect
        >>> angles, y, x = np.arange(180.0), *np.ogrid[-63.5:64, -63.5:64]
        >>> part = (np.hypot(x, y) < 55) & (np.hypot(x - 20, y) > 5)
        >>> sinogram = sinospect.project(part, sinospect.ParallelBeam.from_degrees(angles, 128))
        >>> (pore,) = sinospect.detect(sinogram, angles).defects
        >>> pore.kind, round(pore.x_px), round(pore.radius_px)
        ('void', 20, 5)
    """
    if not 0 <= min_score <= 1:
        raise InputError(f"--min-score lies in 0..1, not {min_score}")
    if detector is not None and (model is not None or network is not None):
        raise InputError("a detector of your own takes the model's place; give one or the other")
    if reference is not None:
        if not (model is None and network is None and detector is None):
            raise InputError("inspection against a reference uses no model; give one or the other")
        from sinospect.inspection.reference.good_part import compare  # slow to import

        return compare(scan, angles, reference, reference_angles, tolerance_px, min_score, options)
    if reference_angles is not None or tolerance_px is not None:
        raise InputError("reference_angles and tolerance_px need a reference")
    method = Method(model=model, network=network, device=device, detector=detector)
    method.check()
    prepared = prepare_scan(scan, angles, ScanOptions(**options), progress=progress)
    return Inspection.of(method.inspect(prepared, min_score, progress), prepared)


@dataclass(frozen=True)
class DefaultDetector:
    """What `detect` does with a model, as a Detector of line integrals in a known geometry."""

    model: "Model | str | Path | None" = None

    def __call__(self, sinogram: Floats, geometry: ParallelBeam) -> Detections:
        options = ScanOptions(center=geometry.center, values="integrals")
        scan = prepare_scan(sinogram, np.rad2deg(geometry.angles_rad), options, checked=False)
        found = Inspection.of(Method(model=self.model).inspect(scan, _LEAST_SCORE), scan)
        return Detections(geometry=geometry, defects=found.defects, traces=found.traces)
