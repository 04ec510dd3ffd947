"""The inputs that a command was given, and the stems that name the files made for them."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sinospect.io.folders import matching


def expanded(paths: Sequence[str | Path], unless: tuple[str, ...] = ()) -> list[str]:
    """Expand the patterns that the shell has left, as on Windows, `unless` a match ends so."""
    found: list[str] = []
    for path in map(str, paths):
        is_pattern = set("*?") & set(path) and not os.path.lexists(path)
        files = matching(path, Path()) if is_pattern else []
        kept = not files or any(file.suffix.lower() in unless for file in files)
        found += [path] if kept else map(str, files)
    return found


def distinct_stems(scans: Sequence[str]) -> list[str]:
    """Return each file's stem. Of files that share one, the later get -2, -3 and so on."""
    stems = [Path(scan).absolute().stem for scan in scans]
    # A file's name has at most 255 bytes, of which the masks' endings need some.
    stems = [stem if len(os.fsencode(stem)) <= 230 else stem[:57] for stem in stems]
    taken, seen = {stem.casefold() for stem in stems}, Counter[str]()
    for index, stem in enumerate(stems):
        seen[stem.casefold()] += 1
        if (number := seen[stem.casefold()]) > 1:
            while f"{stem}-{number}".casefold() in taken:
                number += 1
            stems[index] = f"{stem}-{number}"
            taken.add(stems[index].casefold())
    return stems
