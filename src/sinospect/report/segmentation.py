"""The report of `segment`."""

from typing import Any

import numpy as np

from sinospect.classical.segmentation.segment import Segmentation
from sinospect.defects.display import figures
from sinospect.inspection.verdict import Verdict
from sinospect.report.overlays import grey_limits, label_overlay, slice_pictures
from sinospect.report.page import render
from sinospect.report.summaries import Summary
from sinospect.report.viewer import Viewer, bar_chart
from sinospect.volumes.blocks import spread_depths


def volume_summary(name: str, result: Segmentation, verdict: Verdict | None) -> Summary:
    viewer, grey = Viewer.of(result, verdict), result.grey
    viewer.data["charts"].append(_grey_chart(result))
    size = " × ".join(map(str, grey.shape[len(grey) == 1 :])) + " voxels"
    if grey.voxel_mm:
        size += f" of {' × '.join(map(figures, grey.voxel_mm[len(grey) == 1 :]))} mm"
    if not result.complete:
        size += f", from {tuple(result.origin)} on"
    return Summary.of(name, result, decided=[size], settings={}, verdict=verdict, viewer=viewer)


def _grey_chart(result: Segmentation) -> dict[str, Any]:
    bins = result.histogram.coarser(128, tail=1e-6)
    levels = (result.settings.get(name, ()) for name in ("thresholds", "means", "material_level"))
    marks = np.concatenate(list(levels)).tolist()
    title = "Grey values, with the method's levels dashed"
    return bar_chart(title, "grey value", "voxels", bins.edges, bins.counts, logY=True, marks=marks)


def segmentation_report(summary: Summary, result: Segmentation, facts: dict[str, object]) -> bytes:
    """Add slices spread through the volume, and the one through the largest void."""
    labels, limits, first = result.regions.labels, grey_limits(result.histogram), result.origin[0]
    depths = spread_depths(len(labels), 3)
    depths[:1] = [round(z) for z in result.measures.centres[:1, 0]] or depths[:1]
    return render(
        "segmentation.html",
        part=summary,
        facts=facts,
        settings=result.settings,
        icm_log=result.icm_log,
        pictures=slice_pictures(
            depths, first, lambda z: label_overlay(result.slices[z], limits, labels[z])
        ),
    )
