"""The report of `detect`."""

from collections.abc import Sequence
from dataclasses import replace

from sinospect.inspection.reference.comparison import Comparison
from sinospect.inspection.result import Inspection
from sinospect.inspection.verdict import Verdict
from sinospect.report.decisions import decisions
from sinospect.report.differences import Differences, batch_map
from sinospect.report.page import render
from sinospect.report.sinograms import section_traces, trace_data
from sinospect.report.summaries import Summary
from sinospect.report.viewer import Viewer

MOST_DRAWN = 24


def scan_summary(
    name: str, found: Inspection, notes: Sequence[str], verdict: Verdict | None, room: float
) -> Summary:
    """Sum up a scan. `room` is its share of the report, and with 0 it is not drawn."""
    viewer, settings = None, found.settings
    if room:
        outlines = [region.outline for region in found.findings.regions]
        viewer = Viewer.of(found, verdict, room, outlines)
        if found.is_section:
            traces, sinogram = section_traces(found)
        else:
            traces, sinogram = trace_data(found, viewer.data["count"], room), None
        viewer = replace(viewer, data=viewer.data | {"traces": traces}, sinogram=sinogram)
    summary = Summary.of(
        name,
        found,
        decided=decisions(settings, notes),
        settings=settings | {"notes": notes},
        verdict=verdict,
        viewer=viewer,
    )
    if isinstance(found, Comparison):
        return replace(summary, differences=Differences.of(found, room))
    return summary


def scans_report(
    scans: Sequence[Summary], failures: Sequence[str], facts: dict[str, object]
) -> bytes:
    compared = [(scan.name, scan.differences) for scan in scans if scan.differences]
    sides = batch_map(compared) if len(compared) > 1 else []
    return render("inspections.html", scans=scans, failures=failures, facts=facts, sides=sides)
