"""Making a scan ready, as its beam requires."""

from typing import Any

from numpy.typing import ArrayLike

from sinospect.scans.cone_scan import ConeScan
from sinospect.scans.options import ScanOptions
from sinospect.scans.prepared import Prepared
from sinospect.scans.projections import Projections
from sinospect.scans.rows import Rows


def prepare_scan(
    data: Any, angles: ArrayLike, options: ScanOptions, checked: bool = True, progress: bool = False
) -> Prepared:
    """Find what `options` leave open about a scan, and check that the data agree with them.

    Args:
        data: A sinogram (views, columns) or projections (views, rows, columns).
        angles: The angle of each view, in degrees.
        options: How the scan was taken.
        checked: Whether to run the checks that need a part in view and many views of it.
        progress: Whether to show a progress bar while a large cone-beam scan is read.

    Raises:
        InputError: The scan cannot be used, or disagrees with its settings.
    """
    projections = Projections(data, options)
    if is_cone(projections, angles):
        return ConeScan(projections, angles, checked, progress)
    return Rows(projections, angles, checked)


def is_cone(projections: Projections, angles: ArrayLike) -> bool:
    """Say whether any ray climbs by over a row between the axis and the edge of the field."""
    source, (_, rows, _) = projections.options.source_px, projections.shape
    height = max(projections.center_row, rows - 1 - projections.center_row)
    return bool(source and rows > 1 and height * projections.geometry(angles).reach > source)
