"""The stretches of a scan that the defects' traces run through."""

from typing import Any

import numpy as np

from sinospect.arrays import Floats, Ints
from sinospect.inspection.footprints import footprint, trace_edges
from sinospect.inspection.result import Inspection
from sinospect.report.page import picture, svg_points
from sinospect.tomography.cone import ConeBeam

_VIEWS, _COLUMNS, _MOST_PICTURES, _LEAST_ROWS = 96, 384, 160, 12
_MOST_BANDS = 12


def trace_data(found: Inspection, count: int, room: float) -> dict[str, Any]:
    """Return the geometry, and pictures of the scan with the one that shows each defect, or −1.

    The views are in the order of their angles. There are at most 96 of them.
    """
    geometry = found.prepared.geometry
    order = np.argsort(geometry.angles_rad, kind="stable")
    views = order[_spread(len(order))]
    most = max(1, round(_MOST_PICTURES * room))
    if isinstance(geometry, ConeBeam):
        images = list(_along_paths(found, views, min(count, most)))
        shown = np.where(np.arange(count) < len(images), np.arange(count), -1)
        captions = ["the rows that it falls on"] * len(images)
    else:
        # Cleaning a row again has its cost, so defects share rows, and few of the rows are read.
        most = min(most, max(_LEAST_ROWS, len(found.prepared.used) // 4))
        rows, shown = _rows_through(found, count, most)
        images = [found.prepared.integrals(rows=slice(row, row + 1))[views, 0] for row in rows]
        captions = [f"row {row}" for row in rows]
    return _geometry(found, views, np.arange(len(views))) | {
        "views": len(views),
        "pictures": [picture(image, most=_COLUMNS, quality=70) for image in images],
        "captions": captions,
        "shown": shown.tolist(),
    }


def section_traces(found: Inspection) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the geometry, and the sinogram of a section with the traces of the largest defects."""
    scan, measures = found.prepared, found.measures
    order = np.argsort(scan.geometry.angles_rad, kind="stable")
    heights = _spread(len(order))
    readable = [row for row in scan.used if row not in found.unread_rows] or scan.used
    row, geometry = readable[len(readable) // 2], scan.geometry.select(order[heights])
    z, bands = row - scan.used[0], []
    for k in np.flatnonzero((measures.low[:, 0] <= z) & (z <= measures.high[:, 0]))[:_MOST_BANDS]:
        lower, upper = trace_edges(footprint(found.findings.regions[k], scan.grid), row, geometry)
        points = np.c_[np.r_[lower, upper[::-1]], np.r_[heights, heights[::-1]]]
        bands.append((int(k) + 1, svg_points(points + 0.5)))
    which = "The sinogram" if scan.count == 1 else f"Row {row}"
    return _geometry(found, order[heights], heights) | {"views": len(order)}, {
        "picture": picture(scan.integrals(rows=slice(row, row + 1))[order, 0]),
        "bands": bands,
        "caption": f"{which}: {len(order)} views down, by angle; {geometry.columns} columns.",
    }


def _spread(views: int) -> Ints:
    return np.linspace(0, views - 1, min(views, _VIEWS)).round().astype(int)


def _geometry(found: Inspection, views: Ints, heights: Ints) -> dict[str, Any]:
    """Return what the browser needs to draw a point's trace, with each view at its height."""
    geometry, names = (
        found.prepared.geometry,
        ("center", "columns", "source_px", "center_row", "roll_rad"),
    )
    return {name: getattr(geometry, name, 0) for name in names} | {
        "angles_rad": geometry.angles_rad[views].round(5).tolist(),
        "heights": (heights + 0.5).tolist(),
    }


def _rows_through(found: Inspection, count: int, most: int) -> tuple[list[int], Ints]:
    """Choose rows, for the largest defects first, that cross the middle halves of the defects."""
    measures, rows = found.measures, list[int]()
    z = measures.columns["z_px"][:count]
    slack = np.maximum((measures.high - measures.low)[:count, 0] / 4, 0.5)
    shown, unread = np.full(count, -1), np.isin(z.round(), found.unread_rows)
    while len(rows) < most and (waiting := np.flatnonzero((shown < 0) & ~unread)).size:
        rows.append(round(z[waiting[0]]))
        shown[(shown < 0) & (abs(z - rows[-1]) <= slack)] = len(rows) - 1
    return rows, shown


def _along_paths(found: Inspection, views: Ints, count: int) -> Floats:
    """Return (defects, views, columns): in each view, the row that a defect's centre falls on."""
    scan, columns = found.prepared, found.measures.columns
    centres = np.stack([columns[f"{axis}_px"][:count] for axis in "xyz"], axis=1)
    rows = (
        scan.geometry.select(views).project(centres)[1].round().astype(int).clip(0, scan.count - 1)
    )
    images = np.empty((count, len(views), scan.geometry.columns), np.float32)
    for index, view in enumerate(views if count else ()):
        images[:, index] = scan.integrals(slice(view, view + 1))[0, rows[:, index]]
    return images
