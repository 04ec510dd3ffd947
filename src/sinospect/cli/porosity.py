"""`sinospect porosity`."""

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
    from sinospect.cli.volume_jobs import VolumeJob

    job = VolumeJob(volume, roi, voxel_size, shape, dtype, output, overwrite, scheduler)
    job.segment(method, slab)


def porosity(
    volume: options.VolumePath,
    output: options.Output = Path("sinospect-porosity"),
    method: Annotated[
        str, Option(help="partial-volume; the paper's beta; minimum, otsu.")
    ] = "partial-volume",
    roi: options.Roi = None,
    voxel_size: options.VoxelSize = None,
    shape: options.Shape = None,
    dtype: options.Dtype = None,
    whole: Annotated[
        bool, Option("--whole", help="Count every voxel, and look for no envelope.")
    ] = False,
    save_binary: Annotated[
        bool, Option("--save-binary", help="Write binary.tif: 1 material, 0 pore or air.")
    ] = False,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure a sample's porosity, with a 99% interval, from its histogram."""
    from sinospect.cli.measuring_porosity import porosity_file
    from sinospect.cli.volume_jobs import VolumeJob

    job = VolumeJob(volume, roi, voxel_size, shape, dtype, output, overwrite, scheduler)
    porosity_file(job, method, whole, save_binary)
