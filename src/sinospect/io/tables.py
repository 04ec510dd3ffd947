"""defects.csv and other tables."""

import csv
import io
import itertools
import math
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sinospect.errors import InputError
from sinospect.io.files import read_text

if TYPE_CHECKING:
    from sinospect.defects import Defect

COLUMNS = (
    *("scan", "id", "kind", "x_px", "y_px", "z_px", "radius_px", "score"),
    *("area_px2", "length_px", "width_px", "orientation_deg", "contrast"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ROWS_AT_ONCE = 4096
Row = tuple[int, dict[str, str]]


def scan_cell(scan: str) -> str:
    """Return the same path, but so that no spreadsheet takes it for a formula."""
    return f"./{scan}" if scan.startswith(_FORMULA_STARTS) else scan


def defect_row(scan: str, number: int, defect: "Defect") -> dict[str, Any]:
    """Return the COLUMNS of a defect that is known, and not measured."""
    measures = {name: getattr(defect, name) for name in COLUMNS[2:]}
    return {"scan": scan_cell(scan), "id": number, **measures}


def write_table(path: Path, rows: Sequence[dict[str, Any]], first: Iterable[str] = ()) -> None:
    """Write CSV whose columns are `first`, then the rows' other keys."""
    names = dict.fromkeys(itertools.chain(first, *rows))
    write_columns(path, {name: [row.get(name) for row in rows] for name in names})


def write_columns(path: Path, columns: Mapping[str, Sequence[Any] | np.ndarray]) -> None:
    """Write CSV. Numbers keep 7 figures, and those that are not finite are left empty."""
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for start in range(0, max(map(len, columns.values()), default=0), _ROWS_AT_ONCE):
            some = (values[start : start + _ROWS_AT_ONCE] for values in columns.values())
            lists = (each.tolist() if isinstance(each, np.ndarray) else each for each in some)
            writer.writerows(zip(*(map(_cell, each) for each in lists), strict=True))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.7g}" if math.isfinite(value) else ""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def read_table(path: Path, needed: Sequence[str]) -> list[Row]:
    """Return each row with its line number. The header is the first line that names `needed`."""
    for header, rows in tables_in(read_text(path)):
        if set(needed) <= set(header):
            return list(rows)
    raise InputError(f"no header names the columns {', '.join(needed)}; add one")


def tables_in(text: str) -> Iterator[tuple[list[str], Iterator[Row]]]:
    """Yield each line as if it were the header, in lower case, with the rows below it."""
    lines = io.StringIO(text).readlines()

    def cells(start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(map(lines.__getitem__, range(start, len(lines))), delimiter=delimiter)
        try:
            for row in reader:
                yield start + reader.line_num, [cell.strip() for cell in row]
        except csv.Error as error:
            raise InputError(
                f"line {start + reader.line_num} is not CSV ({error}); mend it"
            ) from None

    def rows(header: list[str], below: Iterator[tuple[int, list[str]]]) -> Iterator[Row]:
        for number, row in below:
            if any(row[len(header) :]):
                raise InputError(f"line {number} has more cells than the header; mend it")
            if any(row):
                yield number, dict(zip(header, row, strict=False))

    for start, line in enumerate(lines):
        below = cells(start, max(",;\t", key=line.count))
        header = [name.lower() for name in next(below)[1]]
        yield header, rows(header, below)


def plain_digits(text: str) -> str:
    """Return text with its digits, signs and spaces in ASCII."""
    return unicodedata.normalize("NFKC", text).replace("−", "-")


def number_in(row: dict[str, str], column: str, line: int, default: float | None = None) -> float:
    """Return a cell of `read_table` as a number. It may have a decimal comma."""
    text = row.get(column, "")
    if not text and default is not None:
        return default
    try:
        value = float(plain_digits(text).replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"line {line} has {text!r} for {column}; write a number")
    return value
