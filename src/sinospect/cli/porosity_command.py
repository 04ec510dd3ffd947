"""`sinospect porosity`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from sinospect.cli import options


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
    piece: Annotated[
        int | None, Option(min=1, metavar="N", help="Which of several pieces to measure.")
    ] = None,
    mask: Annotated[
        Path | None, Option(metavar="FILE", help="Not 0 in the sample: a volume, or one slice.")
    ] = None,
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
    porosity_file(job, method, save_binary, whole=whole, piece=piece, mask=mask)
