"""Writing the result of `sinospect reconstruct`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from sinospect.arrays import Floats
from sinospect.errors import naming
from sinospect.io.results import result_folder
from sinospect.io.stacks import write_volume
from sinospect.parallel.spreading import cluster
from sinospect.report.decisions import decisions
from sinospect.report.page import picture, render
from sinospect.scans.reconstruction import reconstruct
from sinospect.scans.source import Source
from sinospect.volumes.blocks import spread_depths

_MOST_SHOWN = 4


def write_slices(
    scan: Path, source: Source, output: Path, overwrite: bool, scheduler: str | None
) -> str:
    """Return the summary to print."""
    source.check()
    with result_folder(output, ["slices.tif", "report.html"], overwrite, [scan]) as staging:
        with cluster(scheduler), naming(scan):
            recording = source.open(scan)
            result = reconstruct(recording.data, progress=sys.stderr.isatty(), **recording.options)
            slices, settings, pictures = result.slices, result.settings, {}
            shown = spread_depths(len(slices), _MOST_SHOWN)

            def pages() -> Iterator[Floats]:
                rows = tqdm(result.pages(), total=len(slices), unit="row", delay=1, disable=None)
                for z, page in enumerate(rows):
                    if z in shown:
                        pictures[settings["first_row"] + z] = picture(page, most=720)
                    yield page

            write_volume(staging.folder / "slices.tif", slices, pages(), compress=False)
        summary = "; ".join(decisions(settings, [*result.doubts, *recording.notes]))
        report = render("slices.html", name=str(scan), summary=summary, pictures=pictures)
        (staging.folder / "report.html").write_bytes(report)
        staging.result = {
            "command": "reconstruct",
            "scan": scan,
            **settings,
            "doubts": result.doubts,
            "notes": recording.notes,
        }
    return f"{scan}: {summary}\nSee {output / 'slices.tif'} and {output / 'report.html'}"
