"""`sinospect reconstruct`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, echo

from sinospect.cli import options
from sinospect.cli.scan_options import SCAN_FORMS, with_scan_options


@with_scan_options
def reconstruct(
    scan: Annotated[Path, Argument(metavar="SCAN", help=SCAN_FORMS)],
    output: options.Output = Path("sinospect-reconstruct"),
    overwrite: options.Overwrite = False,
    scheduler: options.Scheduler = None,
    **source: Any,
) -> None:
    """Write a scan's FBP or FDK slices, in the coordinates of `detect`."""
    from sinospect.cli.slices import write_slices
    from sinospect.scans.source import Source

    echo(write_slices(scan, Source(**source), output, overwrite, scheduler))
