"""`sinospect grabcut`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sinospect.cli import options


class CutMethod(StrEnum):
    auto = "auto"
    mist = "mist"
    plain = "plain"


def grabcut(
    image: Annotated[Path, Argument(help="PNG, JPEG, BMP, TIFF, .npy or DICOM.")],
    output: options.Output = Path("sinospect-grabcut"),
    box: Annotated[
        str | None, Option(metavar="X0,Y0,X1,Y1", help="Columns and rows around the object.")
    ] = None,
    scribbles: Annotated[
        Path | None, Option(help="Strokes: green or 1 on the object, red or 2 off it.")
    ] = None,
    previous: Annotated[Path | None, Option(help="An earlier mask.png to refine.")] = None,
    method: Annotated[
        CutMethod, Option(help="Ours, MIST as published, or GrabCut alone.")
    ] = CutMethod.auto,
    radius: Annotated[
        int | None, Option(metavar="PX", help="The marker's disc. [default: found; 45 for mist]")
    ] = None,
    iterations: Annotated[int, Option(help="Rounds of modelling and cutting.")] = 5,
    window: Annotated[
        str | None, Option(metavar="LEVEL,WIDTH", help="The values to use. [default: DICOM's own]")
    ] = None,
    index: options.Slice = None,
    interactive: Annotated[bool, Option("--interactive", help="Draw in a window.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Cut one object out of an image."""
    from sinospect.cli.cutting import Cutting

    cutting = Cutting(image, index, window, box, scribbles, previous)
    cutting.run(
        output, overwrite, interactive, method=method.value, radius=radius, iterations=iterations
    )
