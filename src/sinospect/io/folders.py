"""Folders of numbered files."""

import glob
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from sinospect.arrays import Floats, Ints

_NUMBER = re.compile(r"(?:(?<![a-zA-Z\d])-)?\d+(?:[.,]\d+)?")


def natural_key(path: Path) -> list[str | int]:
    """Return a sort key that puts proj_2 before proj_10."""
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def files_in(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """Return the files that are not hidden, in natural order: all, or those with `suffixes`.

    A broken link is among them, so that its reader reports it.
    """
    files = (path for path in folder.iterdir() if path.name[0] != "." and not path.is_dir())
    wanted = (path for path in files if suffixes is None or path.suffix.lower() in suffixes)
    return sorted(wanted, key=natural_key)


def matching(pattern: str, folder: Path) -> list[Path]:
    """Return the files that a pattern matches from `folder`, in natural order.

    Brackets stand for themselves where they can, as in "scan [2]/*.tif".
    """
    for form in (pattern.replace("[", "[[]"), pattern):
        matches = glob.glob(form, root_dir=folder)  # noqa: PTH207 (the pattern may be absolute)
        if files := [folder / name for name in matches if not (folder / name).is_dir()]:
            return sorted(files, key=natural_key)
    return []


def series_name(path: Path) -> str:
    """Return what the files of one numbered series share, such as proj_#.tif."""
    return _NUMBER.sub("#", path.name.lower())


def numbers_in(files: Sequence[Path]) -> Floats:
    """Return (files, numbers in a name) for one series. A number may have decimals and a sign."""
    found = [_NUMBER.findall(path.name) for path in files]
    table = np.array([[float(text.replace(",", ".")) for text in row] for row in found])
    return np.where((table <= 0).all(axis=0), -table, table)  # a hyphen in every name is no sign


def _counter(files: Sequence[Path]) -> Ints | None:
    """Return the whole number in the names that counts the files, if one does."""
    runs = [[int(digits[-18:]) for digits in re.findall(r"\d+", path.name)] for path in files]
    table = np.array(runs) if len(set(map(len, runs))) == 1 else numbers_in(files)
    varying = [column for column in table.T if np.ptp(column)]
    counters = [
        column.astype(np.int64)
        for column in varying
        if (column % 1 == 0).all() and len(set(column)) == len(files)
    ]
    if len(varying) > 1:  # beside an angle or a time, a counter is known by its steps of 1
        counters = [column for column in counters if 0.9 * np.ptp(column) < len(files)]
    elif (numbers_in(files) < 0).any():
        return None
    return counters[-1] if counters else None


def in_order(files: Sequence[Path]) -> list[Path]:
    """Sort one series by the number that counts its files, or else by its numbers in turn."""
    counter = _counter(files)
    keys = numbers_in(files).tolist() if counter is None else counter.tolist()
    return [files[k] for k in sorted(range(len(files)), key=keys.__getitem__)]


def places_in_series(files: Sequence[Path], others: Collection[Path] = ()) -> Ints | None:
    """Return each file's place in its full series, or None if none is missing."""
    if len(files) < 2 or (counter := _counter(files)) is None:
        return None
    step = int(np.gcd.reduce(np.diff(counter)))
    if np.ptp(counter) // step > 100 * len(counter):
        return None  # times or the like, which count nothing
    used = set(shared_numbers(files, others) or ())
    full = [n for n in range(counter[0], counter[-1] + 1, step) if n not in used]
    return np.searchsorted(full, counter) if len(full) > len(counter) else None


def last_number(path: Path) -> int:
    return int(["-1", *re.findall(r"\d+", path.name)][-1][-18:])


def shared_numbers(files: Sequence[Path], others: Collection[Path]) -> list[int] | None:
    """Return the numbers of `others`, such as flats, if they share the series' numbering."""
    numbers = list(map(last_number, others))
    return None if set(numbers) & set(map(last_number, files)) else numbers


def describe_gaps(files: Sequence[Path], places: Ints) -> str:
    after = [files[k].name for k in np.flatnonzero(np.diff(places) > 1).tolist()]
    return f"the numbering has a gap after {', '.join(after[:5])}{' and more' * (len(after) > 5)}"


RESTORE = "restore the missing files, or number the rest in order"
