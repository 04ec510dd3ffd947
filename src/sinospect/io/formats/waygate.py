"""Waygate (GE phoenix) .pca files."""

from pathlib import Path

from sinospect.io.formats.settings import Acquisition, Settings, magnified


def read_waygate(path: Path) -> Acquisition | None:
    if path.suffix.lower() != ".pca":
        return None
    fields = Settings(path)
    for kind, name, usual in (
        ("helical", "Trajectory/Active", 0),
        ("tiled", "VSensor/NumTiles", 1),
        ("tiled", "Multiscan/Active", 0),
    ):
        if (fields.optional(name) or 0) > usual:
            fields.refuse(kind, name)
    count = int(fields.number("CT/NumberImages"))
    axis, detector = fields.number("Geometry/FOD"), fields.number("Geometry/FDD")
    return Acquisition(
        prefix=path.stem,
        first=1,
        count=count,
        start_deg=0.0,
        step_deg=fields.number("CT/RotationSector") / max(count, 1),
        source_axis_mm=axis,
        source_detector_mm=detector,
        # PixelsizeX is the pitch before any binning.
        pixel_size_mm=magnified(fields.number("Geometry/VoxelSizeX"), axis, detector),
        shape=(fields.optional("Image/DimY"), fields.optional("Image/DimX")),
        center_row=fields.optional("Geometry/cy"),
        white_level=fields.optional("Image/FreeRay"),
    )
