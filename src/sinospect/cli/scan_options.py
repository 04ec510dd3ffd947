"""The options that describe a scan."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any, get_args

from typer import Option

from sinospect.scans.options import FLAGS, Flag

SCAN_FORMS = (
    "A sinogram or projections (.npy, TIFF, .mat, CSV), a folder of TIFF, PNG, JPEG or BMP "
    "projections, Data Exchange or NeXus HDF5, or a Nikon, Waygate, Bruker or TESCAN settings "
    "file or folder."
)


def _annotation(flag: Flag) -> Any:
    option = Option(f"--{flag.name.replace('_', '-')}", metavar=flag.metavar, help=flag.help)
    kind: Any = StrEnum(flag.name, get_args(flag.kind)) if get_args(flag.kind) else flag.kind
    return Annotated[kind if kind is bool else kind | None, option]


def with_scan_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that describe a scan. It takes them as `**source`."""
    signature = inspect.signature(command)
    own = [each for each in signature.parameters.values() if each.name != "source"]
    shared = [
        inspect.Parameter(
            flag.name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            annotation=_annotation(flag),
            default=False if flag.kind is bool else None,
        )
        for flag in FLAGS
    ]
    command.__signature__ = signature.replace(parameters=own[:2] + shared + own[2:])  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in own + shared}
    return command
