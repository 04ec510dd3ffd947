"""The files of `sinospect porosity`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from sinospect.classical.porosity.porosity import porosity
from sinospect.cli.volume_jobs import VolumeJob, described
from sinospect.errors import naming
from sinospect.io.stacks import write_volume
from sinospect.io.volumes import open_volume
from sinospect.report.pore_space import porosity_report
from sinospect.volumes.volume import Volume


def porosity_file(
    job: VolumeJob,
    method: str,
    save_binary: bool,
    *,
    whole: bool,
    piece: int | None,
    mask: Path | None,
) -> None:
    with naming(mask):
        marks = mask and open_volume(mask, whole=True)
    names = ["local_porosity.tif", *["binary.tif"] * save_binary]
    with job.opened(names) as (volume, keywords, out):
        result = porosity(volume, method, whole=whole, piece=piece, mask=marks, **keywords)
        cell_px, mm = result.envelope.grid.side, result.grey.voxel_mm
        out.result |= described("porosity", method, result.grey) | {
            "porosity": result.porosity,
            "interval": result.interval,
            "threshold": result.threshold,
            "closed_porosity": result.closed_porosity,
            "warning": result.warning,
            "doubts": result.doubts,
            "whole": whole,
            "piece": piece,
            "mask": mask,
            "levelled": result.levelled,
            "flattened": result.flattened,
            "envelope_share": result.envelope.share,
            "representative_side_px": result.representative_side_px,
            "size_curve": result.size_curve,
            "local_porosity": {"cell_px": cell_px, "window_px": result.window_px},
            "settings": result.parameters,
        }
        cell_mm = mm and (mm[0] * cell_px, mm[1] * cell_px, mm[2] * cell_px)
        local = replace(Volume.of(result.local.astype(np.float32)), voxel_mm=cell_mm)
        write_volume(out.folder / "local_porosity.tif", local)
        if save_binary:
            write_volume(out.folder / "binary.tif", result.binary)
        report = porosity_report(str(job.path), result, out.result)
        (out.folder / "report.html").write_bytes(report)
    if result.warning:
        typer.echo(f"warning: {result.warning}", err=True)
    low, high = result.interval
    job.finish(
        f"porosity {result.porosity:.2%} (99% interval {low:.2%} to {high:.2%}), "
        f"of which {100 * result.closed_porosity:.2f} points are closed pores; "
        f"threshold {result.threshold:.5g}"
    )
