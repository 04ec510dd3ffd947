"""The report of `porosity`."""

from typing import Any

import numpy as np
from markupsafe import Markup

from sinospect.classical.porosity.envelope import OUTSIDE
from sinospect.classical.porosity.local_porosity import REPRESENTATIVE_SPREAD
from sinospect.classical.porosity.porosity import Porosity
from sinospect.report.canvas import Canvas, overlay
from sinospect.report.charts import GREY, PALETTE, Series, chart, colour_bar, heat_map
from sinospect.report.overlays import grey_limits, slice_pictures
from sinospect.report.page import COLOURS, render
from sinospect.volumes.blocks import spread_depths


def _fit_charts(result: Porosity) -> list[Markup]:
    bins, residuals = result.bins, []
    grey, measured = bins.centres[1:-1], bins.counts[1:-1]  # the end bins hold what was clipped
    series = [Series("bars", bins.edges, bins.counts, "measured", GREY)]
    series += [Series("line", grey, counts[1:-1], name) for name, counts in result.parts.items()]
    if result.parts:
        expected = np.sum(list(result.parts.values()), axis=0)[1:-1]
        series += [Series("line", grey, expected, "fit", "#1b2230")]
        misfit = Series("line", grey, 100 * (measured - expected) / bins.total)
        residuals = [chart([misfit], "grey value", "measured − fit (% of voxels)")]
    series += [Series("marks", [result.threshold], (), "threshold", "#5d687a")]
    top = 1.1 * measured.max(initial=0) or np.inf
    return [chart(series, "grey value", "voxels", top=top), *residuals]


def _size_chart(result: Porosity) -> Markup:
    side, mean, deviation = (
        np.array([row[key] for row in result.size_curve])
        for key in ("side_px", "mean", "deviation")
    )
    band = np.r_[side, side[::-1]], 100 * np.r_[mean - deviation, (mean + deviation)[::-1]]
    series = [
        Series("area", band[0], band[1].clip(0, 100), "± deviation", GREY),
        Series("line", side, 100 * mean, "mean", PALETTE[0]),
        Series("dots", side, 100 * mean, colour=PALETTE[0]),
    ]
    return chart(series, "side of the cubes (px)", "porosity (%)")


def _local_map(result: Porosity) -> tuple[str, Markup]:
    """Return a picture of a plane that holds much of the sample, and its key."""
    fullest = np.isfinite(result.local).sum(axis=(1, 2))
    planes = np.flatnonzero(fullest >= 0.9 * fullest.max())
    plane = 100 * result.local[planes[len(planes) // 2]]
    low, high = np.fmin.reduce(plane, axis=None), np.fmax.reduce(plane, axis=None)
    picture = Canvas(heat_map(plane, low, high)).uri
    return picture, colour_bar(low, high, f"% porosity within {result.window_px} px")


def porosity_report(name: str, result: Porosity, summary: dict[str, Any]) -> bytes:
    grid, zones, limits = result.envelope.grid, result.envelope.zones, grey_limits(result.bins)

    def draw(z: int) -> Canvas:
        grey, outside = result.grey[z], grid.spread(zones[z // grid.side] == OUTSIDE)
        pores = (grey <= result.threshold) & ~outside
        return overlay(
            result.measured[z] if result.levelled else grey,
            limits,
            {COLOURS[0]: pores, COLOURS[1]: outside},
        )

    return render(
        "porosity.html",
        name=name,
        summary=summary,
        pictures=slice_pictures(spread_depths(len(result.grey), 3), summary["origin"][0], draw),
        charts=_fit_charts(result),
        size_chart=_size_chart(result),
        local=_local_map(result),
        spread=REPRESENTATIVE_SPREAD,
    )
