"""The files of `sinospect segment`."""

from pathlib import Path

import numpy as np

from sinospect.classical.segmentation.segment import segment
from sinospect.cli.volume_jobs import VolumeJob, described
from sinospect.io.stacks import write_volume
from sinospect.report.overlays import segmentation_report


def segment_file(job: VolumeJob, method: str, slab: int | None) -> None:
    with job.opened(["labels.tif", "voids.csv"]) as (volume, keywords, out):
        result = segment(volume, method, slab=slab, **keywords)
        regions = result.regions
        air, material, void = regions.counts
        out.result |= described("segment", method, result.grey) | {
            "voxels": {"air": air, "material": material, "void": void},
            "voids": regions.void_count,
            "voids_listed": len(regions.voxels),
            "void_fraction": void / max(material + void, 1),
            "settings": result.settings,
            "icm_log": result.icm_log,
        }
        write_volume(out.folder / "labels.tif", regions.labels)
        _write_columns(out.folder / "voids.csv", result.void_columns)
        report = segmentation_report(str(job.path), result, out.result)
        (out.folder / "report.html").write_bytes(report)
    share = out.result["void_fraction"]
    job.finish(f"{regions.void_count:,} enclosed voids, {share:.3%} of the part")


def _write_columns(path: Path, columns: dict[str, np.ndarray]) -> None:
    """Write numbers as CSV. On 200,000 voids, the csv module would take most of the run."""
    forms = ("%.7g" if values.dtype.kind == "f" else "%d" for values in columns.values())
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    with path.open("w", encoding="utf-8", newline="\r\n") as file:
        file.write(",".join(columns) + "\n")
        file.write("".join(map((",".join(forms) + "\n").__mod__, rows)))
