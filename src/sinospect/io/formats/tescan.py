"""TESCAN (XRE) settings: "Acquisition settings XRE.txt", or its summary "scan settings.txt"."""

import re
from pathlib import Path

from sinospect.io.formats.settings import Acquisition, Settings, not_circular

_KINDS = {"helical": "helic|helix|spiral", "tiled": "til(e|ing)|stack|stitch|mosaic"}


def read_tescan(path: Path) -> Acquisition | None:
    if path.suffix.lower() != ".txt" or "settings" not in path.name.lower():
        return None
    fields = Settings(path)
    fields = fields if fields.text("SOD") else Settings(path, ":")
    if not (fields.text("SOD") and fields.text("SDD")):
        return None
    summary = re.findall(r"scan type:\s*(.*)", fields.content)
    for mode in (fields.text("Vertical mode"), fields.text("Scantype/name"), *summary):
        for kind, words in _KINDS.items():
            if re.search(words, mode.lower()):
                raise not_circular(kind, f"its mode is {mode.strip()}")
    count = int(fields.number("total projections", "# projections", "number projections"))
    start = fields.number("Start angle", "CT start angle")
    arc = fields.number("Last angle", "CT stop angle") - start
    middle = fields.optional("VC")
    return Acquisition(
        prefix=fields.text("File base name", "basename") or "scan_",
        first=0,
        count=count,
        start_deg=start,
        step_deg=_step(arc, count, fields.optional("projs_per_360")),
        source_axis_mm=fields.number("SOD"),
        source_detector_mm=fields.number("SDD"),
        pixel_size_mm=fields.number("Pixel size", "Binned pixelsize (mm)", "Binned pixel size"),
        shape=(fields.optional("Rows"), fields.optional("Columns")),
        center_row=middle and middle - 0.5,  # counted from the detector's edge
        flats="io",
        darks="di",
        flats_after=bool(fields.optional("nr FF after", "# post flat fields")),
    )


def _step(arc: float, count: int, in_a_turn: float | None) -> float:
    """A scan may take its last picture at the last angle, or one step short of it."""
    reaches = count > 1 and in_a_turn and abs(abs(arc) * in_a_turn / 360 - (count - 1)) < 0.01
    return arc / max(1, count - bool(reaches))
