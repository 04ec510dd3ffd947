"""What the settings files of laboratory scanners share: named fields, and what they describe."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.io.files import MOST_TEXT_BYTES, check_bytes, reading


@dataclass(frozen=True, kw_only=True, eq=False)
class Acquisition:
    """A circular cone-beam scan whose pictures are named `prefix`, then a number from `first`.

    `shape` is a picture's (rows, columns), with None for what the file leaves open. `count` is
    the number of views, and `last_is_extra` says that the last of them is not one after all.
    """

    prefix: str
    first: int
    count: int
    start_deg: float
    step_deg: float
    source_axis_mm: float
    source_detector_mm: float
    pixel_size_mm: float
    shape: tuple[float | None, float | None]
    pixel_height_mm: float | None = None
    center_row: float | None = None
    white_level: float | None = None
    folder: str = ""
    listed_deg: Floats | None = None
    flats: str | None = None
    darks: str | None = None
    flats_after: bool = False
    last_is_extra: bool = False


class Settings:
    """Lines of `name = value`, under [sections] or none. Case and spaces in names do not count.

    configparser refuses these files: they repeat names, and hold lines of other kinds.
    """

    def __init__(self, path: Path, separator: str = "=") -> None:
        with reading(path, "a scanner's settings"):
            check_bytes(path, MOST_TEXT_BYTES)
            content = path.read_bytes()
        # Only ASCII matters here, and without its zeros UTF-16 reads as that too.
        self.content = content.replace(b"\0", b"").decode("ascii", errors="ignore")
        self._fields: dict[str, str] = {}
        section = ""
        for line in self.content.splitlines():
            name, found, value = line.partition(separator)
            if heading := re.fullmatch(r"\s*\[(.*)\]\s*", line):
                section = heading[1]
            elif found:
                for key in (name, f"{section}/{name}"):
                    self._fields.setdefault(_plain(key), value.strip().strip('"'))

    def text(self, *names: str) -> str:
        """Return the first of these fields, each "name" or "section/name", that has a value."""
        return next(filter(None, (self._fields.get(_plain(name)) for name in names)), "")

    def optional(self, *names: str) -> float | None:
        return self.number(*names) if self.text(*names) else None

    def number(self, *names: str) -> float:
        text, name = self.text(*names), names[0].rpartition("/")[2]
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            found = f"is {text!r}, not a number" if text else "is missing"
            raise InputError(f"its field {name} {found}; restore the file as the scanner wrote it")
        return value

    def refuse(self, kind: str, name: str) -> NoReturn:
        raise not_circular(kind, f"{name} is {self.text(name)}")


def not_circular(kind: str, evidence: str) -> InputError:
    return InputError(
        f"it is a {kind} scan ({evidence}), and only the projections of one circular orbit can "
        "be inspected; scan the part that way, or inspect the scanner's slices with `segment`"
    )


def magnified(voxel_mm: float, source_axis_mm: float, source_detector_mm: float) -> float:
    """Return the detector's pitch, or 0 if the distances cannot be right."""
    return voxel_mm * source_detector_mm / source_axis_mm if source_axis_mm else 0.0


def _plain(name: str) -> str:
    return "".join(name.lower().split())
