"""`sinospect calibrate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sinospect.cli import options


class WarpMethod(StrEnum):
    auto = "auto"
    polynomial = "polynomial"
    svr = "svr"
    spline = "spline"


def calibrate(
    grid: Annotated[Path, Argument(help="An image of a grid of dots, or a CSV of their x and y.")],
    output: options.Output = Path("sinospect-calibrate"),
    method: Annotated[
        WarpMethod, Option(help="auto takes spline or polynomial, by held-out error.")
    ] = WarpMethod.auto,
    size: Annotated[
        str | None, Option(metavar="WIDTH,HEIGHT", help="For a CSV, the image's size in px.")
    ] = None,
    index: options.Slice = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure a detector's distortion from a grid of dots."""
    from sinospect.cli.calibrating import calibrate_file

    calibrate_file(grid, method.value, size, index, output, overwrite)
