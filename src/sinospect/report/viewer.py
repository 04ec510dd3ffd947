"""What the reports of `detect` and `segment` show of one part. templates/viewer.js draws it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sinospect.arrays import Floats
from sinospect.defects.display import SIZE_COLOURS, shown_columns, size_range, unit_of
from sinospect.defects.measured import Measured
from sinospect.defects.measures import Measures
from sinospect.defects.run_sums import by_owner
from sinospect.defects.voxels import lengths, painted_owners
from sinospect.defects.xrays import Views, grey_range
from sinospect.inspection.verdict import Verdict
from sinospect.report.closeups import Sheet, sheets
from sinospect.report.page import picture, svg_points
from sinospect.report.shapes3d import coarse_runs, shell
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import outlines_above_zero
from sinospect.volumes.runs import OWNER, Z

MOST_LISTED = 10_000
_MOST_OUTLINED, _MOST_PRINTED, _MOST_BINS = 2000, 6, 128
_LEAST_CHARTED = 10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Viewer:
    """A part's pictures and table, ready for templates/viewer.html.

    Attributes:
        data: What the script reads.
        views: The part along z, y and x. A section of a few slices has only the first.
        outlines: For a section, each defect's id and its outline, in voxels, as SVG points.
        printed: The headings and the rows of the short table in the summary.
        sinogram: For a section of a scan, its `picture`, its `caption` and the traces' `bands`.
    """

    data: dict[str, Any]
    views: list[str]
    outlines: list[tuple[int, str]]
    printed: list[list[str]]
    sinogram: dict[str, Any] | None = None

    @classmethod
    def of(
        cls,
        result: Measured,
        verdict: Verdict | None,
        room: float = 1.0,
        outlines: Sequence[Floats | None] = (),
    ) -> Self:
        """Read the slices once. `room` is the part's share of a report of a few MB.

        `outlines` are finer than the voxels, as x and y in px, for the defects that have them.
        """
        measures, voxels = result.measures, result.measures.voxels
        count = min(len(measures), round(MOST_LISTED * room))
        planes = 1 if result.is_section else 3
        views, tiles = (
            Views(voxels.shape, 1024 if planes == 1 else 512),
            sheets(measures, count, planes, room),
        )
        labels = result.defect_labels
        for z in sorted({*views.wanted, *(z for sheet in tiles for z in sheet.wanted)}):
            page, ids = result.slices[z], labels[z]
            if z in views.wanted:
                views.add(page)
            for sheet in tiles:
                sheet.add(z, page, ids)
        along_z, along_y, along_x = views.images
        columns, (unit, scale) = shown_columns(measures), unit_of(measures.px_mm)
        # A count or a void fraction is exceeded by all defects together, and not by any one.
        failed = [
            ids
            for name, ids in (verdict.failed if verdict else {}).items()
            if name not in ("max_count", "max_void_fraction")
        ]
        data = {
            "count": count,
            "columns": [
                {
                    "name": c.name,
                    "heading": c.heading,
                    "decimals": c.decimals,
                    "values": c.rounded(count),
                }
                for c in columns
            ],
            "over": sorted({number for ids in failed for number in ids if number <= count}),
            "colours": SIZE_COLOURS,
            "range": size_range(measures.columns["extent_px"] * scale),
            **{"unit": unit, "scale": scale, "planes": planes},
            **{"shape": voxels.shape, "spacing": voxels.spacing, "corner": voxels.corner},
            "centres": _packed(measures.centres[:count], "<f4"),
            "radii": _packed(measures.columns["radius_px"][:count], "<f4"),
            "sheets": [_sheet_data(sheet) for sheet in tiles],
            "charts": _charts(measures, result.is_section),
        }
        drawn = min(count, _MOST_OUTLINED) if planes == 1 else 0
        printed = [
            c for c in columns if c.name not in ("sphericity", "tilt", "angle", "contrast", "score")
        ]
        return cls(
            data=data
            | _shapes(measures, count, room)
            | (_shell(measures, room) if planes > 1 else {}),
            views=[
                picture(image, grey_range(image), 1024)
                for image in (along_z, along_y, along_x[:, ::-1])[:planes]
            ],
            outlines=_outlines(measures, drawn, outlines),
            printed=[
                [each.heading for each in printed],
                *map(list, zip(*(each.texts(_MOST_PRINTED) for each in printed), strict=True)),
            ],
        )


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def _sheet_data(sheet: Sheet) -> dict[str, Any]:
    places = {"chosen": _packed(sheet.chosen, "<u2"), "windows": _packed(sheet.window_px, "<f4")}
    return sheet.data | places


def _shapes(measures: Measures, count: int, room: float) -> dict[str, str]:
    sides, runs = coarse_runs(measures, count, room)
    return {"cells": _packed(sides, "<u2"), "runs": _packed(runs, "<u2")}


def _shell(measures: Measures, room: float) -> dict[str, Any]:
    steps, cells, normals = shell(measures.voxels, room)
    return {"shellSteps": steps.tolist(), "shell": _packed(np.c_[cells, 127 * normals], "i1")}


def _outlines(
    measures: Measures, count: int, finer: Sequence[Floats | None]
) -> list[tuple[int, str]]:
    _, top, left = measures.voxels.corner
    runs = [table[table[:, OWNER] < count] for table in measures.voxels.defects]
    table = by_owner(np.concatenate([np.empty((0, 5), np.int32), *runs]))
    starts, found = table[:, OWNER].searchsorted(range(count + 1)), []
    for k in range(count):
        if k < len(finer) and (outline := finer[k]) is not None:
            pieces = [(outline - (left, top)) * (1, -1)]
        else:
            (_, row, column), size = measures.low[k] - 1, measures.high[k] - measures.low[k] + 3
            own = table[starts[k] : starts[k + 1]] - (0, 0, row, column, column)
            grid = Grid(left=column, top=-row, rows=size[1], columns=size[2])
            shadow = painted_owners(own, grid.shape, np.dtype(bool))
            pieces = [each * (1, -1) for each in outlines_above_zero(shadow - 0.5, grid)]
        found += [(k + 1, svg_points(each[:: 1 + len(each) // 600] + 0.5)) for each in pieces]
    return found


def _charts(measures: Measures, is_section: bool) -> list[dict[str, Any]]:
    if not is_section:
        return [_size_chart(measures), _axis_chart(measures)] if len(measures) else []
    return [_size_chart(measures)] if len(measures) >= _LEAST_CHARTED else []


def _size_chart(measures: Measures) -> dict[str, Any]:
    unit, scale = unit_of(measures.px_mm)
    extents = measures.columns["extent_px"] * scale
    least, greatest = size_range(extents)
    counts, edges = np.histogram(extents, np.geomspace(0.98 * least, 1.02 * greatest, 25))
    return bar_chart(
        "Size distribution", f"extent ({unit})", "defects", edges, counts, logX=True, of="extent"
    )


def _axis_chart(measures: Measures) -> dict[str, Any]:
    """Each void's true size is shared among its slices as its voxels are."""
    voxels, (unit, scale) = measures.voxels, unit_of(measures.px_mm)
    depth, own = voxels.shape[0], np.zeros(len(measures))
    for table in voxels.defects:
        own += np.bincount(table[:, OWNER], lengths(table), len(own))
    weights, void = measures.sizes / own * (measures.columns["kind"] == "void"), np.zeros(depth)
    for table in voxels.defects:
        void += np.bincount(table[:, Z], lengths(table) * weights[table[:, OWNER]], depth)
    starts = np.arange(0, depth, -(-depth // _MOST_BINS))
    void, part = (np.add.reduceat(each, starts) for each in (void, voxels.part_voxels))
    edges = (np.r_[starts, depth] - 0.5 + voxels.corner[0]) * voxels.spacing[0] * scale
    fractions = 100 * void / np.maximum(part, void).clip(1)
    return bar_chart("Void fraction along the axis", f"z ({unit})", "%", edges, fractions, of="z")


def bar_chart(
    title: str, x: str, y: str, edges: Floats, heights: Floats, **more: Any
) -> dict[str, Any]:
    """Describe a chart that the script draws, so that it can follow the filter and the choice."""
    return {
        "title": title,
        "x": x,
        "y": y,
        "edges": edges.tolist(),
        "heights": heights.tolist(),
    } | more
