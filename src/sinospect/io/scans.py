"""Opening a scan, or its flats or darks, in any format."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sinospect.errors import InputError, naming
from sinospect.io.files import HDF5_SUFFIXES, PICTURE_SUFFIXES, TEXT_SUFFIXES, reading
from sinospect.io.formats.text import read_text_sinogram
from sinospect.io.images import ARRAY_SUFFIXES, open_array
from sinospect.io.recording import Recording
from sinospect.io.scanners import read_scanner
from sinospect.io.series import files_named, in_time_order, read_series
from sinospect.io.volumes import Volume, folder_volume, open_volume

SCAN_SUFFIXES = (*ARRAY_SUFFIXES, *HDF5_SUFFIXES, ".mat")
"""The endings by which scans are told from other files in a folder of many."""
_ENTRY = "::"


def scans_in(scan: str) -> list[str]:
    """Return a scan's path, or "file::entry" for each entry of a NeXus file that has several."""
    if scan.lower().endswith(HDF5_SUFFIXES):
        from sinospect.io.beamlines import entries_in  # slow to import

        with suppress(InputError):  # opening the scan will report it
            if len(entries := entries_in(Path(scan))) > 1:
                return [f"{scan}{_ENTRY}{entry}" for entry in entries]
    return [scan]


def open_scan(path: Path | str, not_projections: Collection[Path] = ()) -> Recording:
    """Open a scan with what its files say about it, and read its projections only on demand.

    Args:
        path: A sinogram or a stack of projections, a folder or a pattern of numbered pictures,
            an HDF5 file (or "file::entry"), or a scanner's settings file or folder.
        not_projections: Files to leave out of a folder, such as flats that are given apart.

    Returns:
        The data, and in `options` the keyword arguments of `detect` that the files give.

    Raises:
        InputError: The scan cannot be read, or is of a kind that cannot be inspected.

    Example:
        >>> import numpy as np, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     np.save(f"{folder}/scan.npy", np.ones((180, 64)))
        ...     open_scan(f"{folder}/scan.npy").data.shape
        (180, 64)
    """
    path, entry = _without_entry(Path(path))
    if recording := read_scanner(path):
        return recording
    files = files_named(str(path))
    if len(files) > 1:
        if not any(file.suffix.lower() in PICTURE_SUFFIXES for file in files):
            raise InputError(
                "a quoted pattern stands for the pictures of one scan; "
                "for several scans, leave the quotes out"
            )
        return read_series(files, not_projections)
    # A missing scan[1].tif is not scan1.tif.
    if files and (path.is_dir() or set("*?") & set(str(path))):
        path = files[0]
    with reading(path, "a scan"):
        if path.is_dir():
            raise InputError(
                "the folder holds no TIFF, PNG, JPEG or BMP projections; give the scan's own file"
            )
        return _read_file(path, entry)


def _without_entry(path: Path) -> tuple[Path, str | None]:
    file, _, entry = str(path).rpartition(_ENTRY)
    if file.lower().endswith(HDF5_SUFFIXES) and not os.path.lexists(path):
        return Path(file), entry.strip("/")
    return path, None


def _read_file(path: Path, entry: str | None) -> Recording:
    suffix = path.suffix.lower()
    if suffix in HDF5_SUFFIXES:
        from sinospect.io.beamlines import read_hdf5  # slow to import

        return read_hdf5(path, entry)
    if suffix == ".mat":
        from sinospect.io.formats.matlab import read_matlab  # slow to import

        return read_matlab(path)
    if suffix in TEXT_SUFFIXES:
        return read_text_sinogram(path)
    if suffix in ARRAY_SUFFIXES:
        return Recording(data=open_array(path))
    if suffix in PICTURE_SUFFIXES:
        return Recording(data=open_volume(path)[0])
    raise InputError(
        f"the type {suffix!r} is not known; give {', '.join(SCAN_SUFFIXES)}, .csv, "
        "a picture or a scanner's settings file"
    )


def open_frames(files: list[Path], kind: str) -> Any:
    """Open "flats" or "darks" in the order they were taken, from files of any number of frames."""
    files = in_time_order(files)
    if len(files) == 1:
        return _frames_in(files[0], kind)
    first = _frames_in(files[0], kind)
    if files[0].suffix.lower() in PICTURE_SUFFIXES and not isinstance(first, Volume):
        return folder_volume(files)
    parts = [Volume.of(_frames_in(path, kind)) for path in files]
    for path, part in zip(files, parts, strict=True):
        if part.shape[1:] != parts[0].shape[1:]:
            raise InputError(f"{path} and {files[0]} differ in shape; give {kind} of one detector")
    frames = [(part, k) for part in parts for k in range(len(part))]
    return Volume(
        shape=(len(frames), *parts[0].shape[1:]),
        dtype=np.result_type(*(part.dtype for part in parts)),
        page=lambda k: frames[k][0][frames[k][1]],
    )


def _frames_in(path: Path, kind: str) -> Any:
    with naming(path):
        suffix = path.suffix.lower()
        if suffix in HDF5_SUFFIXES:
            from sinospect.io.beamlines import read_frames  # slow to import

            frames = read_frames(path, kind)
        elif suffix in (*ARRAY_SUFFIXES, *TEXT_SUFFIXES, ".mat"):
            frames = _read_file(path, None).data
        else:
            frames = open_volume(path)
    if not isinstance(frames, Volume):
        return frames

    def page(z: int) -> np.ndarray:
        with naming(path):  # or else the scan would take the blame
            return frames.page(z)

    return page(0) if len(frames) == 1 else replace(frames, page=page)
