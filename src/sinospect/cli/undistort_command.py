"""`sinospect undistort`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from sinospect.cli import options


def undistort(
    images: Annotated[
        list[Path], Argument(metavar="IMAGE...", help="Images, stacks or folders.", readable=False)
    ],
    calibration: Annotated[Path, Option(help="The calibration.json of `sinospect calibrate`.")],
    output: options.Output = Path("sinospect-undistort"),
    overwrite: options.Overwrite = False,
) -> None:
    """Correct the distortion of images and stacks."""
    from sinospect.cli.inputs import expanded
    from sinospect.cli.undistorting import undistort_files

    raise Exit(undistort_files(list(map(Path, expanded(images))), calibration, output, overwrite))
