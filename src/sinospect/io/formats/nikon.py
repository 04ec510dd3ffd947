"""Nikon (X-Tek) .xtekct files."""

from pathlib import Path

from sinospect.errors import InputError, naming
from sinospect.io.angles import read_angles
from sinospect.io.formats.settings import Acquisition, Settings, not_circular
from sinospect.io.units import in_mm

_MOST_TILT_DEG = 2


def read_nikon(path: Path) -> Acquisition | None:
    if path.suffix.lower() not in (".xtekct", ".xtekhelixct"):
        return None
    fields = Settings(path)
    if path.suffix.lower() == ".xtekhelixct" or "[xtekhelixct]" in fields.content.lower():
        raise not_circular("helical", "XTekHelixCT")
    if abs(fields.optional("ObjectTilt") or 0) > _MOST_TILT_DEG:
        fields.refuse("laminography", "ObjectTilt")
    if not (mm := in_mm(fields.text("Units") or "mm")):
        raise InputError(f"its Units are {fields.text('Units')!r}; save the settings in mm")
    name = fields.text("InputName", "XTekCT/Name", "Name") or path.stem
    listed = None
    if fields.text("AngleFile_Use").lower() == "true":
        for table in (path.with_name(f"{name}.ang"), path.with_name("_ctdata.txt")):
            if listed is None and table.exists():
                with naming(table.name):
                    listed = read_angles(table)
    return Acquisition(
        prefix=name + fields.text("InputSeparator"),
        folder=fields.text("InputFolderName").replace("\\", "/"),
        first=1,
        count=int(fields.number("Projections")),
        start_deg=fields.optional("InitialAngle") or 0.0,
        step_deg=fields.number("AngularStep"),
        listed_deg=listed,
        source_axis_mm=fields.number("SrcToObject") * mm,
        source_detector_mm=fields.number("SrcToDetector") * mm,
        pixel_size_mm=fields.number("DetectorPixelSizeX") * mm,
        pixel_height_mm=(fields.optional("DetectorPixelSizeY") or 0) * mm,
        shape=(fields.optional("DetectorPixelsY"), fields.optional("DetectorPixelsX")),
        white_level=fields.optional("WhiteLevel"),
    )
