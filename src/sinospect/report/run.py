"""The report of an experiment."""

from itertools import islice
from typing import Any

from sinospect.evaluation.evaluate import Case, Evaluation
from sinospect.evaluation.pod import Pod
from sinospect.report.page import data_uri, number, render
from sinospect.report.panel import MOST_DEFECTS, Panel, crop_rays, draw, mark
from sinospect.report.plots import Curves, detection_curves, learning_curves
from sinospect.report.shadow_pictures import shadow_picture
from sinospect.simulation.cone_samples import ConeSample

METRICS = {
    "iou": ("IoU of the mask", ".4f"),
    "precision": ("Precision of the mask", ".4f"),
    "recall": ("Recall of the mask", ".4f"),
    "f1": ("F1 of the mask", ".4f"),
    "trace_iou": ("IoU of all traces", ".4f"),
    "instance_iou": ("IoU of each trace", ".4f"),
    "correct": ("Sinograms correct", ".1%"),
    "defect_recall": ("Recall of defects", ".1%"),
    "defect_precision": ("Precision of defects", ".1%"),
    "position_px": ("Position error (px)", ".3f"),
    "position_px_p95": ("Position error, 95th percentile (px)", ".3f"),
    "position_ratio": ("Position error over the detector's width", ".5f"),
    "radius_error": ("Radius error", ".2%"),
    "radius_error_p95": ("Radius error, 95th percentile", ".2%"),
    "area_error": ("Area error", ".2%"),
    "false_calls_per_clean_scan": ("False calls for each clean scan", ".3f"),
    "seconds_per_sinogram": ("Seconds for each sinogram", ".3f"),
}
"""The label and the number format of each metric."""
HEADLINE = ("iou", "correct", "position_px", "radius_error")


def headline(metrics: dict[str, Any]) -> str:
    """Return the chief metrics, a line for each."""
    return "".join(f"{METRICS[k][0]}: {number(metrics[k], METRICS[k][1])}\n" for k in HEADLINE)


def run_plots(evaluation: Evaluation, curves: Curves) -> dict[str, bytes]:
    """Return the run's plots as PNG, by title."""
    metrics = evaluation.metrics
    plots = {"Learning curves": learning_curves(curves)} if curves else {}
    plots["Detection"] = detection_curves(
        metrics["precision_recall"], Pod(**metrics["pod"]), evaluation.radii, evaluation.hit
    )
    return plots


def run_report(name: str, evaluation: Evaluation, plots: dict[str, bytes], config: str) -> bytes:
    cases: list[tuple[Case, Panel | None, str | None]] = []
    for case in evaluation.worst:
        if isinstance(case.sample, ConeSample):
            cases.append((case, None, shadow_picture(case.sample, case.found)))
            continue
        scan = case.sample.sinogram, case.sample.geometry
        rays, pairs = crop_rays(*scan), zip(case.found.defects, case.found.traces, strict=True)
        marks = [mark(k, d, t, rays, d) for k, (d, t) in enumerate(islice(pairs, MOST_DEFECTS), 1)]
        cases.append((case, draw(*scan, scan, marks, case.sample.truth), None))
    return render(
        "run.html",
        name=name,
        metrics=evaluation.metrics,
        stages={
            f"{name} stages, {source} evidence": summary
            for source in ("predicted", "true")
            for name, summary in evaluation.metrics.get(f"from_{source}_evidence", {}).items()
        },
        labels=METRICS,
        headline=HEADLINE,
        plots={title: data_uri(png, "image/png") for title, png in plots.items()},
        cases=cases,
        config=config,
    )
