"""`sinospect segment`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from sinospect.cli import options


def segment(
    volume: options.VolumePath,
    output: options.Output = Path("sinospect-segment"),
    method: Annotated[
        str,
        Option(help="mrf; the paper's mrf2, mrf3, mrf3-constrained; otsu, multi-otsu, iso50."),
    ] = "mrf",
    roi: options.Roi = None,
    voxel_size: options.VoxelSize = None,
    shape: options.Shape = None,
    dtype: options.Dtype = None,
    slab: Annotated[
        int | None, Option(min=1, help="Slices labelled at a time. [default: what fits memory]")
    ] = None,
    max_diameter: options.MaxDiameter = None,
    max_length: options.MaxLength = None,
    max_count: options.MaxCount = None,
    max_void_fraction: options.MaxVoidFraction = None,
    min_depth: options.MinDepth = None,
    min_size: options.MinSize = None,
    save_labels: options.SaveLabels = False,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Label air, material and enclosed voids in a reconstructed slice or volume."""
    from sinospect.cli.segmenting import segment_file
    from sinospect.cli.volume_jobs import VolumeJob
    from sinospect.inspection.verdict import Limits

    limits = Limits(
        max_diameter=max_diameter,
        max_length=max_length,
        max_count=max_count,
        max_void_fraction=max_void_fraction,
        min_depth=min_depth,
        min_size=min_size,
    )
    job = VolumeJob(volume, roi, voxel_size, shape, dtype, output, overwrite, scheduler)
    raise Exit(segment_file(job, method, slab, limits, save_labels))
