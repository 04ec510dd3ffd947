"""What was decided about a scan, in words."""

from collections.abc import Sequence
from typing import Any


def decisions(settings: dict[str, Any], notes: Sequence[str]) -> list[str]:
    values = "counts" if settings["values"] == "counts" else "line integrals"
    how = "with flats" if settings["flat_corrected"] else settings["values_from"]
    said = [
        f"read as {values} ({how}), centre {settings['center']:.2f} ({settings['center_from']})"
    ]
    if settings["beam"] != "parallel":
        said.append(f"{settings['beam']} beam, 1 px = {settings['px_mm']:.4g} mm")
    if settings["beam"] == "cone" or settings.get("roll_deg"):
        said.append(f"roll {settings['roll_deg']:.2f}° ({settings['roll_from']})")
    if settings["binning"] > 1:
        said.append(f"binned by {settings['binning']}")
    if settings.get("fringe_px"):
        said.append(f"phase fringes of {abs(settings['fringe_px']):.1f} px were filtered out")
    first, last = settings["first_row"], settings["last_row"]
    if last - first + 1 < settings["rows"]:
        said.append(f"only rows {first} to {last} of {settings['rows']} were used, as asked")
    if unread := settings.get("unread_rows"):
        said.append(f"no usable values in {len(unread)} rows, the first of them row {unread[0]}")
    return [*said, *settings["corrections"], *notes]
