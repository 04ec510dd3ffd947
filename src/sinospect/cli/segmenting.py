"""The files of `sinospect segment`."""

from dataclasses import asdict

import typer

from sinospect.classical.segmentation.segment import segment
from sinospect.cli.inputs import distinct_stems
from sinospect.cli.volume_jobs import VolumeJob, described
from sinospect.inspection.verdict import NOT_PASSED, Limits
from sinospect.io.stacks import write_volume
from sinospect.io.tables import write_columns
from sinospect.report.segmentation import segmentation_report, volume_summary
from sinospect.report.summaries import facts


def segment_file(
    job: VolumeJob, method: str, slab: int | None, limits: Limits, save_labels: bool
) -> int:
    """Write the results, and return the exit status."""
    ids = f"{distinct_stems([str(job.path)])[0]}_labels.tif"
    with job.opened(["labels.tif", "voids.csv", *[ids] * save_labels]) as (volume, keywords, out):
        result = segment(volume, method, slab=slab, **keywords)
        regions, verdict = result.regions, limits.judge(result) if limits else None
        summary = volume_summary(str(job.path), result, verdict)
        out.result |= described("segment", method, result.grey) | {
            "voxels": dict(zip(("air", "material", "void"), regions.counts, strict=True)),
            "voids": regions.void_count,
            "voids_listed": len(regions.voxels),
            "cavities_taken_for_air": regions.cut_cavities,
            "limits": asdict(limits),
            **summary.record,
            "settings": result.settings,
            "icm_log": result.icm_log,
        }
        write_volume(out.folder / "labels.tif", regions.labels)
        if save_labels:
            write_volume(out.folder / ids, result.defect_labels)
        write_columns(out.folder / "voids.csv", result.measures.columns)
        report = segmentation_report(summary, result, facts(limits, Method=method))
        (out.folder / "report.html").write_bytes(report)
    typer.echo(f"{summary}\nSee {job.output / 'report.html'}")
    return 0 if summary.passed else NOT_PASSED
