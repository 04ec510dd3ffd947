"""A folder of projections, perhaps with its flats, its darks and stray files among them."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sinospect.arrays import Ints
from sinospect.errors import InputError
from sinospect.io.files import PICTURE_SUFFIXES, TIFF_SUFFIXES, reading
from sinospect.io.folders import (
    RESTORE,
    describe_gaps,
    files_in,
    in_order,
    last_number,
    matching,
    numbers_in,
    places_in_series,
    series_name,
    shared_numbers,
)
from sinospect.io.recording import Recording
from sinospect.io.volumes import folder_volume

_NAMES = {
    "flats": r"flats?(field)?|ob|open(beam)?|white|ff|ref(hst)?|bright|io",
    "darks": r"darks?(field|end)?|dc|df|di",
}
_AFTER = "after|post|end|final"
FEWEST_PROJECTIONS = 8
LEAST_SHARE_PRESENT = 0.9


def files_named(pattern: str, beside: Path | None = None) -> list[Path]:
    """Return a file, a folder's pictures, or the files that a pattern matches, in natural order.

    What is not found from the working folder is looked for in `beside`.
    """
    for folder in (Path(), *filter(None, [beside])):
        if os.path.lexists(path := folder / pattern):
            return pictures_in(path) if path.is_dir() else [path]
        if files := matching(pattern, folder):
            return files
    return []


def pictures_in(folder: Path) -> list[Path]:
    """Return a folder's TIFF files, or all of its pictures if those hold the only series."""
    with reading(folder, "a folder"):
        pictures = files_in(folder, PICTURE_SUFFIXES)
    tiffs = [path for path in pictures if path.suffix.lower() in TIFF_SUFFIXES]
    others = len(pictures) - len(tiffs)
    are_previews = others < FEWEST_PROJECTIONS or len(tiffs) > others / 2
    return tiffs if tiffs and are_previews else pictures


def in_time_order(files: Sequence[Path]) -> list[Path]:
    """Put flats such as flat_after behind flat_before, and keep any other order."""
    return sorted(files, key=lambda path: _has_word(path.name, _AFTER))


def _has_word(name: str, words: str, besides: str = "") -> bool:
    own = set(re.findall("[a-z]+", name.lower())) - set(re.findall("[a-z]+", besides))
    return any(re.fullmatch(words, word) for word in own)


def read_series(files: Sequence[Path], not_projections: Collection[Path] = ()) -> Recording:
    """Take the longest numbered series for the projections, and know flats and darks by name."""
    taken = {path.resolve() for path in not_projections}
    series = defaultdict(list)
    for path in files:
        if path.resolve() not in taken:
            series[series_name(path)].append(path)
    if not series:
        raise InputError("it holds no projections; check the path")
    name = max(series, key=lambda name: len(series[name]))
    projections = in_order(named := series.pop(name))
    notes = ["the files are in the order of the numbers in their names"] * (projections != named)
    options: dict[str, Any] = {}
    for option, words in _NAMES.items():
        if known := [other for other in series if _has_word(other, words, besides=name)]:
            frames = in_time_order([path for other in known for path in series.pop(other)])
            options[option] = folder_volume(frames)
            notes.append(f"the folder's {option} are {', '.join(known)}")
            if option == "flats":
                options["flat_views"] = _flat_views(frames, projections)
    for other, paths in series.items():
        if len(paths) >= FEWEST_PROJECTIONS and len(paths) > len(projections) / 2:
            raise InputError(
                f"it holds two series, {name} and {other}; give the projections as a quoted "
                "pattern, and any others with --flats and --darks"
            )
    if series:
        notes.append(f"ignored {', '.join(series)}")
    places = places_in_series(projections, set(files) - set(projections))
    if places is not None:
        gaps = describe_gaps(projections, places)
        if len(projections) < LEAST_SHARE_PRESENT * (places[-1] + 1):
            raise InputError(f"{gaps}; {RESTORE}")
        notes.append(gaps)
    return Recording(
        data=folder_volume(projections),
        options=options,
        places=places,
        numbers=numbers_in(projections),
        notes=tuple(notes),
    )


def _flat_views(flats: Sequence[Path], projections: Sequence[Path]) -> Ints | None:
    """Return how many projections came before each flat, if the names tell."""
    after = np.array([_has_word(path.name, _AFTER, projections[0].name.lower()) for path in flats])
    if after.any() and not after.all():
        return np.where(after, len(projections), 0)
    counted = list(map(last_number, projections))
    numbers = shared_numbers(projections, flats)
    if numbers is None or min(numbers) < 0 or counted != sorted(set(counted)):
        return None
    return np.searchsorted(counted, numbers)
