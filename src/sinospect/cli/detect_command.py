"""`sinospect detect`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from sinospect.cli import options
from sinospect.cli.scan_options import SCAN_FORMS, with_scan_options


@with_scan_options
def detect(
    scans: Annotated[list[str], Argument(metavar="SCAN...", help=SCAN_FORMS)],
    output: options.Output = Path("sinospect-detect"),
    model: Annotated[
        Path | None, Option(help="A model file, in place of the packaged one.")
    ] = None,
    network: Annotated[
        str | None,
        Option(metavar="MODULE.CLASS", help="Your own class that the model was made with."),
    ] = None,
    device: Annotated[
        str | None, Option(help="Where networks run: cpu, cuda or cuda:N. [default: CUDA if there]")
    ] = None,
    reference: Annotated[
        Path | None,
        Option(metavar="SCAN", help="A scan of a defect-free part, with the same geometry."),
    ] = None,
    reference_angles: Annotated[
        str | None,
        Option(metavar="START:STOP|FILE", help="Its angles. [default: its file's, or --angles]"),
    ] = None,
    tolerance: Annotated[
        str | None,
        Option(metavar="SIZE", help="How far the part's surfaces may lie from the reference's."),
    ] = None,
    min_score: Annotated[float, Option(min=0, max=1, help="The least score to report.")] = 0.5,
    max_diameter: options.MaxDiameter = None,
    max_length: options.MaxLength = None,
    max_count: options.MaxCount = None,
    max_void_fraction: options.MaxVoidFraction = None,
    min_depth: options.MinDepth = None,
    min_size: options.MinSize = None,
    save_labels: options.SaveLabels = False,
    save_masks: Annotated[bool, Option("--save-masks", help="Write the masks as TIFF.")] = False,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    **source: Any,
) -> None:
    """Find and measure the voids and inclusions in scans."""
    from sinospect.cli.batch import Batch
    from sinospect.cli.inspecting import Inspector, Reference
    from sinospect.inspection.methods import Method
    from sinospect.inspection.verdict import Limits
    from sinospect.scans.source import Source

    limits = Limits(
        max_diameter=max_diameter,
        max_length=max_length,
        max_count=max_count,
        max_void_fraction=max_void_fraction,
        min_depth=min_depth,
        min_size=min_size,
    )
    saved = ("labels",) * save_labels + ("mask", "instances") * save_masks
    inspector = Inspector(
        Method(model=model, network=network, device=device), min_score, limits, saved
    )
    batch = Batch(
        Source(**source), inspector, Reference(reference, reference_angles, tolerance), scheduler
    )
    raise Exit(batch.run(scans, output, overwrite))
