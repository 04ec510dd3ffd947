"""A sinogram as a table of numbers, one view to a line."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.io.angles import in_degrees, names_angles
from sinospect.io.files import read_text
from sinospect.io.recording import Recording
from sinospect.io.tables import plain_digits

_FEWEST_CELLS = 5
"""A line above the table with fewer cells than this is a title."""


def read_text_sinogram(path: Path) -> Recording:
    """Read a table that may have a title, a header, decimal commas, and an index or angles."""
    lines = [
        (number, line)
        for number, line in enumerate(plain_digits(read_text(path)).splitlines(), 1)
        if line.strip("\"' \t;,") and not line.lstrip("\"' ").startswith("#")
    ]
    last = lines[-1][1] if lines else ""
    delimiter = next((each for each in ";\t" if each in last), "," if _has_commas(last) else None)
    rows = [(number, _cells(line, delimiter)) for number, line in lines]
    header = [""]
    while rows and (len(rows[0][1]) < _FEWEST_CELLS or _is_header(rows[0][1])):
        header = rows.pop(0)[1]
    if not rows:
        raise InputError("it holds no sinogram; write the numbers of one view on each line")
    table = np.array([_numbers(number, cells, len(rows[0][1])) for number, cells in rows])
    options: dict[str, Any] = {}
    notes = []
    for name in [*header, ""][:2]:  # an index, the angles, or both
        if names_angles(name) and len(header) >= _FEWEST_CELLS:
            options["angles"] = in_degrees(table[:, 0], name)
        elif _is_scale(table[:, 0]):
            notes.append("left out a column that only counts the views")
        else:
            break
        table = table[:, 1:]
    return Recording(data=table, options=options, notes=tuple(notes))


def _has_commas(line: str) -> bool:
    """Whether commas part the cells, and are not the decimal commas of cells that spaces part."""
    return "," in line and not re.search(r"\d +[-+\d]", line)


def _cells(line: str, delimiter: str | None) -> list[str]:
    line = re.sub(r'"[^"]*"', lambda quoted: quoted[0][1:-1].replace(",", "."), line)
    cells = line.rstrip(" \t;,").split(delimiter)
    return [cell.strip().replace(",", ".") for cell in cells]


def _is_header(cells: list[str]) -> bool:
    """Whether the cells are mostly words, or number the columns as pandas does."""
    numbers = [float(cell) for cell in cells if re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", cell)]
    return len(numbers) < len(cells) / 2 or _is_scale(np.array(numbers[1:]))


def _is_scale(values: Floats) -> bool:
    """Whether the values rise or fall evenly, as no detector's do."""
    steps = np.diff(values)
    return len(steps) > 2 and steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.02, atol=0)


def _numbers(line: int, cells: list[str], width: int) -> Floats:
    if len(cells) != width:
        raise InputError(f"line {line} has {len(cells)} cells, and the first view {width}; mend it")
    try:
        return np.array([cell or "nan" for cell in cells], dtype=float)
    except ValueError as error:
        raise InputError(f"line {line} is not all numbers ({error}); mend or drop it") from None
