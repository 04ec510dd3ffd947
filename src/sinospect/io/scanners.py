"""A laboratory scanner's settings file, or its folder, with the projections beside it."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from sinospect.arrays import Ints
from sinospect.errors import InputError, naming
from sinospect.io.files import reading
from sinospect.io.folders import files_in, last_number, series_name
from sinospect.io.formats.bruker import read_bruker
from sinospect.io.formats.nikon import read_nikon
from sinospect.io.formats.settings import Acquisition
from sinospect.io.formats.tescan import read_tescan
from sinospect.io.formats.waygate import read_waygate
from sinospect.io.recording import Recording, before_and_after, even_flat
from sinospect.io.series import FEWEST_PROJECTIONS, LEAST_SHARE_PRESENT, pictures_in
from sinospect.io.volumes import folder_volume

_MAKERS = {
    "Nikon": read_nikon,
    "Waygate": read_waygate,
    "Bruker": read_bruker,
    "TESCAN": read_tescan,
}
_BY_HAND = "give the projections as a quoted pattern, with --angles and the distances"


def read_scanner(path: Path) -> Recording | None:
    """Return the scan that a settings file describes, or None if there is no such file."""
    if path.is_dir():
        return _read_folder(path)
    described = _described(path)
    return described and _read(path, *described)


def _described(path: Path) -> tuple[str, Acquisition] | None:
    return next(((maker, scan) for maker, read in _MAKERS.items() if (scan := read(path))), None)


def _read_folder(folder: Path) -> Recording | None:
    """Each reconstruction adds a copy of the settings, under a longer name."""
    with reading(folder, "a folder"):
        files = [path for path in files_in(folder) if path.is_file() and path.stat().st_size]
    found: dict[str, tuple[Path, str, Acquisition]] = {}
    # Of TESCAN's files, the acquisition's own says the most.
    for path in sorted(files, key=lambda path: ("XRE" not in path.name, len(path.name))):
        with naming(path.name):
            if described := _described(path):
                found.setdefault(described[1].prefix, (path, *described))
    if not found:
        return None
    present = [each for each in found.values() if _named(each[0], each[2], each[2].prefix)]
    if len(present) > 1:
        names = ", ".join(path.name for path, *_ in present[:5])
        raise InputError(f"it holds several scans; give their settings files, {names}")
    path, maker, scan = (present or list(found.values()))[0]
    with naming(path.name):
        return _read(path, maker, scan)


def _read(path: Path, maker: str, scan: Acquisition) -> Recording:
    _check_lengths(scan)
    files, places = _projections(path, scan)
    data = folder_volume(files)
    if any(size and size != found for size, found in zip(scan.shape, data.shape[1:], strict=True)):
        stated = " × ".join(f"{size or 0:.0f}" for size in scan.shape)
        raise InputError(
            f"it describes projections of {stated} px, and {files[0].name} has {data.shape[1]} × "
            f"{data.shape[2]}; if they were binned or cropped since, {_BY_HAND}"
        )
    angles = scan.start_deg + scan.step_deg * places
    if scan.listed_deg is not None and len(scan.listed_deg) > places[-1]:
        angles = scan.start_deg + scan.listed_deg[places]
    options: dict[str, Any] = {
        "angles": angles,
        "values": "counts",
        "source_axis_mm": scan.source_axis_mm,
        "source_detector_mm": scan.source_detector_mm,
        "pixel_size_mm": scan.pixel_size_mm,
        "flats": even_flat(data, scan.white_level),
    }
    if scan.center_row is not None and 0 <= scan.center_row < data.shape[1]:
        options["center_row"] = scan.center_row
    for kind, prefix in (("flats", scan.flats), ("darks", scan.darks)):
        if prefix and (frames := _named(path, scan, prefix)):
            options[kind] = folder_volume(list(frames))
            if kind == "flats" and scan.flats_after:
                options["flat_views"] = before_and_after(len(frames), len(files))
    notes = [f"the geometry and the angles are from the {maker} file {path.name}"]
    if missing := int(places[-1]) + 1 - len(places):
        notes.append(f"{missing} of its projections are missing")
    recording = Recording(
        data=data, options=options, places=places if missing else None, notes=tuple(notes)
    )
    return recording.with_square_pixels(scan.pixel_size_mm, scan.pixel_height_mm)


def _check_lengths(scan: Acquisition) -> None:
    if not 0 < scan.source_axis_mm <= scan.source_detector_mm:
        raise InputError(
            f"its distances cannot be right: {scan.source_axis_mm:g} mm from the source to the "
            f"axis, and {scan.source_detector_mm:g} mm to the detector; mend them, or {_BY_HAND}"
        )
    if scan.pixel_size_mm <= 0 or scan.step_deg == 0 or scan.count < 1:
        raise InputError(
            f"it gives {scan.count} views, {scan.step_deg:g}° apart, and a pixel size of "
            f"{scan.pixel_size_mm:g} mm, which cannot be right; mend them, or {_BY_HAND}"
        )


def _folder_of(path: Path, scan: Acquisition) -> Path:
    """The scanner may name a folder of its own computer."""
    return named if (named := path.parent / scan.folder).is_dir() else path.parent


def _named(path: Path, scan: Acquisition, prefix: str) -> dict[Path, int]:
    """Return the pictures named `prefix` and a number, with that number."""
    pattern = re.compile(rf"{re.escape(_ascii(prefix))}_?(\d+)", re.IGNORECASE)
    pictures = pictures_in(_folder_of(path, scan))
    return {each: int(m[1]) for each in pictures if (m := pattern.fullmatch(_ascii(each.stem)))}


def _ascii(name: str) -> str:
    """Settings files do not say how they encode accents."""
    return name.encode("ascii", errors="ignore").decode()


def _projections(path: Path, scan: Acquisition) -> tuple[list[Path], Ints]:
    """Return the views' files, and the place of each in the whole scan."""
    numbered = _named(path, scan, scan.prefix) or _renamed(_folder_of(path, scan), scan.count)
    if not numbered:
        raise InputError(
            f"its {scan.count} projections, {scan.prefix}*.tif, are not beside it; "
            "keep the settings file in the folder of the projections"
        )
    files, numbers = list(numbered), np.array(list(numbered.values()))
    places = numbers - (numbers.min() if len(files) >= scan.count else scan.first)
    # Makers close the turn with one more picture.
    views = scan.count - (scan.last_is_extra and places.max() < scan.count)
    stride = max(1, int(np.gcd.reduce(np.diff(places)))) if len(places) > 1 else 1
    kept = (places >= 0) & (places < views)
    if kept.sum() < max(1, LEAST_SHARE_PRESENT * (views // stride)) or places.max() > views + 1:
        remedy = "restore the missing files" if len(files) < views else "remove the others"
        raise InputError(
            f"it describes {views} projections, and there are {len(files)}, from {files[0].name} "
            f"to {files[-1].name}; {remedy}, or {_BY_HAND}"
        )
    return [file for file, keep in zip(files, kept, strict=True) if keep], places[kept]


def _renamed(folder: Path, count: int) -> dict[Path, int]:
    """Return the only series with as many pictures as the scan took, whatever its name."""
    series: dict[str, list[Path]] = {}
    for picture in pictures_in(folder):
        series.setdefault(series_name(picture), []).append(picture)
    fitting = [each for each in series.values() if len(each) - count in (0, 1)]
    if len(fitting) != 1 or count < FEWEST_PROJECTIONS or "_rec" in fitting[0][0].name:
        return {}
    return {picture: last_number(picture) for picture in fitting[0]}
