"""Making a scan ready, as its beam requires."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sinospect.errors import InputError
from sinospect.scans.cone_scan import ConeScan
from sinospect.scans.options import ScanOptions
from sinospect.scans.prepared import Prepared
from sinospect.scans.projections import Projections
from sinospect.scans.rows import Rows

_LEAST_EVIDENCE = 4
_MOST_VALUES_RETRIED = 2**28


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
    if projections.is_sinogram or not checked:
        return Rows(projections, angles, checked)
    try:
        rows = Rows(projections, angles)
    except InputError:
        if other := _with_other_axes(data, angles, options):
            return other
        raise
    if rows.doubts or rows.seems_swapped:
        return _with_other_axes(data, angles, options, 1.3 * rows.evidence) or rows
    return rows


def _with_other_axes(
    data: Any, angles: ArrayLike, options: ScanOptions, evidence: float = 0
) -> Rows | None:
    """Return the scan with a horizontal axis, or refuse it, if swapped axes explain it.

    They must leave no doubt, and show more than `evidence` of a part that turns.
    """

    def agreeing(data: Any, angles: ArrayLike, options: ScanOptions) -> Rows | None:
        with suppress(InputError):
            projections = Projections(data, options)
            if not is_cone(projections, angles):
                rows = Rows(projections, angles)
                return (
                    rows
                    if rows.evidence > max(_LEAST_EVIDENCE, evidence) and not rows.doubts
                    else None
                )
        return None

    if np.prod(np.shape(data)) > _MOST_VALUES_RETRIED or options.rows is not None:
        return None
    if rows := agreeing(
        data, angles, replace(options, horizontal_axis=not options.horizontal_axis)
    ):
        along = "columns" if options.horizontal_axis else "rows"
        rows.corrections += (f"the data show that the axis runs along the images' {along}",)
        return rows
    degrees, count = np.ravel(angles), np.shape(data)[1]
    if options.flats is None and np.size(degrees) == np.shape(data)[0]:
        even = degrees[0] + np.arange(count) / count * (degrees[1] - degrees[0]) * len(degrees)
        if agreeing(np.asarray(data).swapaxes(0, 1), even, options):
            raise InputError(
                "the first axis does not hold the views of one part, but the second does; "
                "save the scan as (views, rows, columns), or add --transpose"
            )
    return None


def is_cone(projections: Projections, angles: ArrayLike) -> bool:
    """Say whether any ray climbs by over a row between the axis and the edge of the field."""
    source, (_, rows, _) = projections.options.source_px, projections.shape
    height = max(projections.center_row, rows - 1 - projections.center_row)
    return bool(source and rows > 1 and height * projections.geometry(angles).reach > source)
