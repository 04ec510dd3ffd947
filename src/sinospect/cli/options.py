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
SaveLabels = Annotated[
    bool, Option("--save-labels", help="Write each defect's id, on the slices' grid, as TIFF.")
]
MaxDiameter = Annotated[
    str | None,
    Option(
        metavar="SIZE",
        help="Fail a part with a defect of greater extent, such as 2.5mm or 12px. "
        "A bare number is in mm if the pixel size is known.",
    ),
]
MaxLength = Annotated[str | None, Option(metavar="SIZE", help="The same as --max-diameter.")]
MaxCount = Annotated[int | None, Option(min=0, help="Fail a part with more defects.")]
MaxVoidFraction = Annotated[
    str | None, Option(metavar="SHARE", help="Fail a part with more void, such as 0.5%.")
]
MinDepth = Annotated[
    str | None, Option(metavar="SIZE", help="Fail a part with a defect nearer to its surface.")
]
MinSize = Annotated[
    str | None, Option(metavar="SIZE", help="Let the limits pass over defects of less extent.")
]
