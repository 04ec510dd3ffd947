"""The report of `segment`, and the slices that it shares with that of `porosity`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from markupsafe import Markup

from sinospect.arrays import Floats, Ints
from sinospect.classical.segmentation.segment import Segmentation
from sinospect.report.canvas import Canvas, overlay
from sinospect.report.charts import GREY, Series, chart
from sinospect.report.page import COLOURS, render
from sinospect.volumes.blocks import spread_depths
from sinospect.volumes.histogram import Histogram
from sinospect.volumes.regions import AIR, VOID

MOST_ROWS = 50


def label_overlay(grey: Floats, limits: tuple[float, float], labels: Ints) -> Canvas:
    return overlay(grey, limits, {COLOURS[1]: labels == AIR, COLOURS[0]: labels == VOID})


def grey_limits(histogram: Histogram) -> tuple[float, float]:
    return histogram.quantile(0.002), histogram.quantile(0.998)


def slice_pictures(depths: list[int], first: int, draw: Callable[[int], Canvas]) -> dict[str, str]:
    return {f"Slice {first + z}": draw(z).uri for z in sorted(set(depths))}


def _histogram_charts(result: Segmentation) -> list[Markup]:
    bins = result.histogram.coarser(256, tail=1e-6)
    grey = [Series("bars", bins.edges, bins.counts, colour=GREY)]
    for name in ("thresholds", "means", "material_level"):
        grey += [Series("marks", result.settings.get(name, ()), (), name.replace("_", " "))]
    counts, edges = np.histogram(result.void_columns["diameter_px"], 30)
    return [
        chart(grey, "grey value", "voxels", log=True),
        chart([Series("bars", edges, counts)], "diameter (px)", "enclosed voids"),
    ]


def segmentation_report(name: str, result: Segmentation, summary: dict[str, Any]) -> bytes:
    """Show slices spread through the volume, and the one through the largest void."""
    labels, limits, first = result.regions.labels, grey_limits(result.histogram), result.origin[0]
    depths = spread_depths(len(labels), 3)
    depths[:1] = [round(z) for z in result.regions.centres[:1, 0]] or depths[:1]
    return render(
        "segmentation.html",
        name=name,
        summary=summary,
        pictures=slice_pictures(
            depths, first, lambda z: label_overlay(result.grey[z], limits, labels[z])
        ),
        charts=_histogram_charts(result),
        voids=result.largest_voids(MOST_ROWS),
    )
