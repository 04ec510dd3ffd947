"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Output = Annotated[
    Path, Option("--output", "-o", metavar="DIR", help="The folder for the results.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
]
VolumePath = Annotated[
    Path,
    Argument(
        metavar="VOLUME", help="TIFF, PNG, BMP, .npy, NIfTI, DICOM or raw; or a folder of slices."
    ),
]
Roi = Annotated[
    str | None,
    Option(metavar="Z0:Z1,Y0:Y1,X0:X1", help="The region to use. Two ranges are y and x."),
]
VoxelSize = Annotated[
    str | None, Option(metavar="MM|Z,Y,X", help="The voxel's size. [default: the file's own]")
]
Shape = Annotated[str | None, Option(metavar="Z,Y,X", help="The shape of a raw file.")]
Dtype = Annotated[
    str | None, Option(metavar="TYPE", help="A raw file's type: uint8, uint16, float32, >u2...")
]
Slice = Annotated[int | None, Option("--slice", min=0, help="The slice of a stack, from 0.")]
