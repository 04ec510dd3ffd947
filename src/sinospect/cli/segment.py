"""`sinospect segment`."""

from pathlib import Path
from typing import Annotated

from typer import Option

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
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Label air, material and enclosed voids in a reconstructed slice or volume."""
    from sinospect.cli.segmenting import segment_file
    from sinospect.cli.volume_jobs import VolumeJob

    job = VolumeJob(volume, roi, voxel_size, shape, dtype, output, overwrite, scheduler)
    segment_file(job, method, slab)
