"""The options that describe a scan."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Option

SCAN_FORMS = (
    ".npy, TIFF, a folder of TIFF projections, Data Exchange or NeXus HDF5, or Helsinki .mat."
)


class ValueKind(StrEnum):
    counts = "counts"
    integrals = "integrals"


def _option(kind: Any, metavar: str | None, text: str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=text)]


_SCAN_OPTIONS = {
    "angles": _option(str, "START:STOP|FILE", "The views' angles in degrees. STOP is left out."),
    "include_endpoint": Annotated[bool, Option("--include-endpoint", help="Include STOP.")],
    "center": _option(float, "COLUMN", "The rotation axis, from 0. By default it is found."),
    "values": _option(ValueKind, None, "What the scan holds. By default it is told from the data."),
    "flats": _option(str, "PATH", "Open-beam frames: a file, a folder or a quoted pattern."),
    "darks": _option(str, "PATH", "Dark frames: a file, a folder or a quoted pattern."),
    "transpose": Annotated[bool, Option("--transpose", help="The views are the second axis.")],
    "rows": _option(str, "START:STOP", "The detector rows to use."),
    "pixel_size": _option(float, "MM", "The detector's pitch."),
    "source_axis": _option(float, "MM", "A fan beam's distance from the source to the axis."),
    "source_detector": _option(float, "MM", "Its distance from the source to the detector."),
    "calibration": _option(Path, "FILE", "A calibration.json, to undistort the projections."),
}


def with_scan_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that describe a scan. It takes them as `**source`."""
    signature = inspect.signature(command)
    own = [each for each in signature.parameters.values() if each.name != "source"]
    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            annotation=annotation,
            default=False if get_args(annotation)[0] is bool else None,
        )
        for name, annotation in _SCAN_OPTIONS.items()
    ]
    command.__signature__ = signature.replace(parameters=own[:2] + shared + own[2:])  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in own + shared}
    return command
