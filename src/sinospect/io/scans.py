"""Opening a scan, or its flats or darks, in any format."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sinospect.errors import InputError, naming
from sinospect.io.files import HDF5_SUFFIXES, PICTURE_SUFFIXES, reading
from sinospect.io.images import ARRAY_SUFFIXES, open_array
from sinospect.io.recording import Recording
from sinospect.io.series import files_named, read_series
from sinospect.io.volumes import Volume, folder_volume, open_volume

SCAN_SUFFIXES = (*ARRAY_SUFFIXES, *HDF5_SUFFIXES, ".mat")


def open_scan(path: Path, not_projections: Collection[Path] = ()) -> Recording:
    """Open a file, a folder of projections, or the projections that a pattern matches."""
    files = files_named(str(path))
    if len(files) > 1:
        if not any(file.suffix.lower() in PICTURE_SUFFIXES for file in files):
            raise InputError(
                "a quoted pattern stands for the TIFF projections of one scan; "
                "for several scans, leave the quotes out"
            )
        return read_series(files, not_projections)
    # A missing scan[1].tif is not scan1.tif.
    if files and (path.is_dir() or set("*?") & set(str(path))):
        path = files[0]
    suffix = path.suffix.lower()
    with reading(path, "a scan"):
        if path.is_dir():
            raise InputError("the folder holds no TIFF projections; give the scan's own file")
        if suffix in HDF5_SUFFIXES:
            from sinospect.io.formats.hdf5 import read_hdf5  # slow to import

            return read_hdf5(path)
        if suffix == ".mat":
            from sinospect.io.formats.helsinki import read_helsinki  # slow to import

            return read_helsinki(path)
        if suffix not in ARRAY_SUFFIXES:
            raise InputError(f"the type {suffix!r} is not known; give {', '.join(SCAN_SUFFIXES)}")
        return Recording(data=open_array(path))


def open_frames(files: list[Path]) -> Any:
    """Open flats or darks: one file of any number of frames, or a file for each."""
    if len(files) > 1:
        return folder_volume(files)
    with naming(path := files[0]):
        frames = open_array(path) if path.suffix.lower() in ARRAY_SUFFIXES else open_volume(path)
    if not isinstance(frames, Volume):
        return frames

    def page(z: int) -> np.ndarray:
        with naming(path):  # or else the scan would take the blame
            return frames.page(z)

    return page(0) if len(frames) == 1 else replace(frames, page=page)
