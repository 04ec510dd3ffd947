"""The files of `sinospect calibrate`."""

from pathlib import Path

import typer

from sinospect.classical.distortion.calibrate import calibrate
from sinospect.cli.numbers import numbers
from sinospect.errors import InputError, naming
from sinospect.io.files import TEXT_SUFFIXES
from sinospect.io.pictures import open_image
from sinospect.io.points import read_points
from sinospect.io.results import result_folder
from sinospect.io.tables import write_table
from sinospect.report.dot_plate import calibration_report, summary


def calibrate_file(
    path: Path, method: str, size: str | None, index: int | None, output: Path, overwrite: bool
) -> None:
    listed, shape = path.suffix.lower() in TEXT_SUFFIXES, None
    if size is not None:
        if not listed:
            raise InputError(f"{path}: --size is for a CSV of points; leave it out for an image")
        width, height = numbers(size, "--size", "WIDTH,HEIGHT")
        shape = round(height), round(width)
    names = ("calibration.json", "dots.csv", "report.html")
    with result_folder(output, names, overwrite, [path]) as staging, naming(path):
        grid = read_points(path) if listed else open_image(path, index)
        result = calibrate(grid, method=method, shape=shape)
        result.calibration.save(staging.folder / "calibration.json")
        dots, misses = result.dots, result.fits[result.method].held_out
        rows = [
            {"x": at.real, "y": at.imag, "radius": radius}
            | {"column": int(cell.real), "row": int(cell.imag), "held_out_px": abs(miss)}
            for at, radius, cell, miss in zip(
                dots.points, dots.radii, dots.cells, misses, strict=True
            )
        ]
        write_table(staging.folder / "dots.csv", rows)
        page = calibration_report(path.name, result, None if listed else grid)
        (staging.folder / "report.html").write_bytes(page)
        staging.result = {"command": "calibrate", "grid": path, "slice": index, **result.settings}
    typer.echo("\n".join(summary(result)))
    if listed and shape is None:
        height, width = result.calibration.shape
        typer.echo(f"The image's size was taken as {width} × {height} px; if not, give --size.")
    typer.echo(f"See {output / 'report.html'}")
