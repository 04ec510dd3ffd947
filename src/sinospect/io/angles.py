"""The `--angles` option: START:STOP, or a file as people save them."""

import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Floats, Ints, check_size
from sinospect.errors import InputError, naming
from sinospect.io.files import read_text, reading
from sinospect.io.tables import number_in, plain_digits, tables_in

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
_DEGREES = r"°|\bdeg(rees?)?\b"
_RADIANS = r"rad(ians?)?\W*$"
_ANGLE = (
    r"[#\s]*((rot(ation)?|proj(ection)?|view|gantry)[ _]?)?(angles?|theta|omega|θ|rotation|rotpos)"
    r"[\W_]*(in )?(deg(rees?)?|rad(ians?)?)?\W*"
)
_INDEX = r"[#\s]*(index|no|nr|number|view|frame|image|proj(ection)?)\.?"
_LATEST_HEADER = 50


@dataclass(frozen=True, eq=False)
class Angles:
    """Angles in degrees: a `listed` one for each view, or else a range to be divided."""

    listed: Floats | None = None
    start: float = 0.0
    stop: float = 0.0
    include_endpoint: bool = False

    @classmethod
    def parse(cls, text: str, include_endpoint: bool = False) -> "Angles":
        if match := re.fullmatch(rf"\s*({_NUMBER})°?\s*:\s*({_NUMBER})°?\s*", plain_digits(text)):
            start, stop = (float(part.replace(",", ".")) for part in match.groups())
            return cls(None, start, stop, include_endpoint)
        if not os.path.lexists(text):
            raise InputError(
                f"--angles {text!r} is neither START:STOP in degrees, such as 0:180, nor a file"
            )
        with naming(text):
            return cls(read_angles(Path(text)))

    def of(self, views: int, places: Ints | None = None) -> Floats:
        """If some projections are missing, `places` are those of the rest in the full series."""
        full = views if places is None else int(places[-1]) + 1
        spread = np.linspace(self.start, self.stop, full, endpoint=self.include_endpoint)
        angles = spread if self.listed is None else self.listed
        return angles[places] if places is not None and angles.shape == (full,) else angles


def read_angles(path: Path) -> Floats:
    """Read a .npy array, a table, or text with an angle on each line or all of them on one."""
    if path.suffix.lower() == ".npy":
        with reading(path, "a .npy array"):
            mapped = np.lib.format.open_memmap(path, "r")
            check_size(mapped.shape)
            return np.array(mapped).astype(np.float64, casting="same_kind").squeeze()
    text = read_text(path)
    if (named := _named_column(text)) is not None:
        return named
    lines: list[tuple[int, str]] = []
    title = ""
    for number, raw in enumerate(text.splitlines(), 1):
        line = re.sub(rf"#.*|{_DEGREES}", "", plain_digits(raw)).strip(" \t;,")
        if re.fullmatch(r"[-+\d.,;\seE\"']*\d[-+\d.,;\seE\"']*", line):
            lines.append((number, line))
        elif line.strip("\"' \t;,") and (len(lines) > 1 or re.match(r"\d+[,;\t]", line)):
            raise InputError(f"line {number} holds {raw.strip()!r}, not an angle; mend or drop it")
        elif line.strip("\"' \t;,"):
            lines.clear()
            title = line
        elif not lines and raw.strip():  # a header in a comment, as NumPy writes it
            title = raw.strip("# \t")
    if not lines:
        raise InputError("it holds no angles; write only a number of degrees on each line")
    commas_part = _commas_part_fields([line for _, line in lines])
    table = [_fields(number, line, commas_part) for number, line in lines]
    if len(table) == 1:
        return np.array(table[0])
    for (number, line), row in zip(lines, table, strict=True):
        if len(row) != len(table[0]):
            raise InputError(
                f"line {number} ({line!r}) has another number of columns than the rest"
            )
    columns = np.array(table).T
    names = re.sub(r"\s+(?=[(\[])", "", title).split()  # a header that spaces part
    if len(names) == len(columns) and sum(map(names_angles, names)) == 1:
        (index,) = (k for k, name in enumerate(names) if names_angles(name))
        return in_degrees(columns[index], names[index])
    if len(columns) == 1 or (len(columns) == 2 and _counts_up(columns[0])):
        return columns[-1]
    if len(columns) == 2 and _counts_up(columns[1]):
        return columns[0]
    raise InputError(
        f"it has {len(columns)} columns, and which holds the angles is not clear; "
        "name that one angle in a header, or keep only that one"
    )


def names_angles(name: str) -> bool:
    return bool(re.fullmatch(_ANGLE, name.lower()))


def in_degrees(angles: ArrayLike, name: str) -> Floats:
    """Convert angles whose name, such as "theta_rad", says that they are radians."""
    values = np.asarray(angles, dtype=np.float64)
    return np.rad2deg(values) if re.search(_RADIANS, name.lower()) else values


def _named_column(text: str) -> Floats | None:
    """Return the angles of a table whose header says which column they are in."""
    for header, rows in islice(tables_in(text), _LATEST_HEADER):
        named = [name for name in header if names_angles(name)]
        if len(named) > 1:  # such as "rotation angle" beside "theta", a tilt
            named = [name for name in named if "rot" in name] or named
        if len(named) != 1 or len(header) < 2:
            continue
        # Comments and a row of units are passed over.
        numbered = [
            (line, row)
            for line, row in rows
            if re.search(r"\d", "".join(row.values())) and not row[header[0]].startswith("#")
        ]
        if numbered and _is_table(header, named[0], [row for _, row in numbered]):
            line, last = numbered[-1]
            if re.match("total|sum|mean|average", last[header[0]].lower()):
                raise InputError(f"line {line} sums the others up; drop it")
            cells = [(line, re.sub(_DEGREES, "", row.get(named[0], ""))) for line, row in numbered]
            angles = [number_in({"the angle": cell}, "the angle", k) for k, cell in cells]
            return in_degrees(angles, named[0])
    return None


def _is_table(header: list[str], named: str, rows: list[dict[str, str]]) -> bool:
    """Tell a header from a title with a comma, such as "Part 7, angles", above "22,5"."""
    if len(header) > 2 or any(re.fullmatch(_INDEX, name) for name in header):
        return len(rows[0]) >= min(3, len(header))
    (other,) = set(header) - {named}
    if any(len(row) < 2 for row in rows):
        return False
    if not all(re.fullmatch(r"[-+]?\d+,\d+", ",".join(row.values())) for row in rows):
        return True
    return bool(other) and not re.search(rf"\d|{_DEGREES}", other) and _is_whole(rows)


def _is_whole(rows: list[dict[str, str]]) -> bool:
    """Whether no cell is padded with a zero, as decimals are."""
    return not any(re.fullmatch(r"0\d+", list(row.values())[1]) for row in rows)


def _counts_up(column: Floats) -> bool:
    return bool(column[0] % 1 == 0 and (np.diff(column) == 1).all())


def _commas_part_fields(lines: list[str]) -> bool:
    """Tell "3,15" as an index and an angle from "3,15" as one number."""
    if any("." in line or ',"' in line for line in lines) and not any(";" in x for x in lines):
        return True
    if any(re.search(r"[;\t\"]|\d +[-+\d]", line) for line in lines):
        return False
    if len(lines) == 1 or any(line.count(",") > 1 or ", " in line for line in lines):
        return True
    pairs = [re.fullmatch(r"(\d+),(-?\d+)", line) for line in lines]
    if not all(pairs):
        return False
    first, second = np.array([pair.groups() for pair in pairs if pair], dtype=float).T
    if not _counts_up(first) or np.ptp(second) == 0 or any(",0" in x[:-1] for x in lines):
        return False
    if (np.diff(second) > 0).all() or (np.diff(second) < 0).all():
        return True
    raise InputError(
        f"{lines[1]!r} may be an index and an angle, or one angle with a decimal comma; "
        "write the angles with a decimal point"
    )


def _fields(number: int, line: str, commas_part: bool) -> list[float]:
    unquoted = re.sub(r'"[^"]*"', lambda quoted: quoted[0].replace(",", "."), line)
    parts = re.split(r"[;\s\"',]+" if commas_part else r"[;\s\"']+", unquoted)
    try:
        return [float(part.replace(",", ".")) for part in parts if part]
    except ValueError:
        raise InputError(f"line {number} holds {line!r}, not an angle; mend or drop it") from None
