"""Bruker (SkyScan) .log files."""

from pathlib import Path

from sinospect.io.formats.settings import Acquisition, Settings, magnified

_SOURCE_AXIS = "Object to Source (mm)"


def read_bruker(path: Path) -> Acquisition | None:
    if path.suffix.lower() != ".log" or not (fields := Settings(path)).text(_SOURCE_AXIS):
        return None
    if fields.text("Scanning Trajectory").lower() not in ("", "round", "circular"):
        fields.refuse("helical", "Scanning Trajectory")
    for name in ("Number of connected scans", "Number Of Horizontal Offset Positions"):
        if (fields.optional(name) or 1) > 1:
            fields.refuse("tiled", name)
    if fields.text("Camera Offset").lower() == "on":
        fields.refuse("tiled", "Camera Offset")
    axis, detector = fields.number(_SOURCE_AXIS), fields.number("Camera to Source (mm)")
    rows, line = fields.optional("Number of Rows"), fields.optional("Optical Axis (line)")
    return Acquisition(
        prefix=fields.text("Acquisition/Filename Prefix") or path.stem,
        first=0,
        count=int(fields.number("Number of Files")),
        last_is_extra=True,
        start_deg=0.0,
        step_deg=fields.number("Rotation Step (deg)"),
        source_axis_mm=axis,
        source_detector_mm=detector,
        # Unlike the camera's nominal pitch, this is calibrated, and follows the binning.
        pixel_size_mm=magnified(fields.number("Image Pixel Size (um)") / 1000, axis, detector),
        shape=(rows, fields.optional("Number of Columns")),
        center_row=rows - 1 - line if rows and line else None,  # lines count from the bottom
        white_level=fields.optional("Reference Intensity"),
    )
