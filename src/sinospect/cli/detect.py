"""`sinospect detect`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from sinospect.cli import options
from sinospect.cli.scan_options import SCAN_FORMS, with_scan_options

_SIZE = "such as 2.5mm or 12px. A bare number is in mm if the pixel size is known."


@with_scan_options
def detect(
    scans: Annotated[list[str], Argument(metavar="SCAN...", help=SCAN_FORMS)],
    output: options.Output = Path("sinospect-detect"),
    model: Annotated[
        Path | None, Option(help="A model file, in place of the packaged one.")
    ] = None,
    min_score: Annotated[float, Option(min=0, max=1, help="The least score to report.")] = 0.5,
    max_diameter: Annotated[
        str | None, Option(metavar="SIZE", help=f"Fail a part with a wider defect, {_SIZE}")
    ] = None,
    max_length: Annotated[
        str | None, Option(metavar="SIZE", help="Fail a part with a longer defect.")
    ] = None,
    max_count: Annotated[int | None, Option(min=0, help="Fail a part with more defects.")] = None,
    save_masks: Annotated[bool, Option("--save-masks", help="Write the masks as TIFF.")] = False,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    **source: Any,
) -> None:
    """Find and measure the voids and inclusions in scans."""
    from sinospect.cli.batch import Batch
    from sinospect.inspection.verdict import Limits
    from sinospect.scans.source import Source

    limits = Limits(max_diameter=max_diameter, max_length=max_length, max_count=max_count)
    batch = Batch(Source(**source), model, min_score, save_masks, limits, scheduler)
    raise Exit(batch.run(scans, output, overwrite))
