"""Copying an image file with each of its frames changed, and its format and type kept."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import tifffile

from sinospect.errors import InputError
from sinospect.io.files import PICTURE_SUFFIXES, TIFF_SUFFIXES, formats_of, is_dicom, reading
from sinospect.io.formats import tiff
from sinospect.io.formats.npy import npy_header, npy_volume, read_npy, write_npy
from sinospect.io.formats.photographs import read_photograph, write_photograph
from sinospect.io.pictures import is_colour_npy
from sinospect.io.stacks import write_pages
from sinospect.parallel.threads import thread_map

Change = Callable[[np.ndarray], np.ndarray]
Changes = Callable[[Iterable[np.ndarray]], Iterator[np.ndarray]]
_GREYS: dict[int, str] = {
    tifffile.PHOTOMETRIC.MINISWHITE: "miniswhite",
    tifffile.PHOTOMETRIC.PALETTE: "palette",
}


def rewrite(source: Path, target: Path, change: Change) -> int:
    """Return the number of frames. Those of TIFF and .npy files are streamed."""
    suffix, changes = source.suffix.lower(), partial(thread_map, change)
    if suffix in TIFF_SUFFIXES:
        return _tiff(source, target, changes)
    if suffix == ".npy":
        return _npy(source, target, changes)
    if suffix in PICTURE_SUFFIXES:
        write_photograph(target, change(read_photograph(source)), formats_of(source)[0])
        return 1
    with reading(source, "DICOM"):
        if suffix != ".dcm" and not is_dicom(source):
            raise InputError("its type is not known; give TIFF, PNG, JPEG, BMP, .npy or DICOM")
    from sinospect.io.formats.dicom import rewrite_dicom  # slow to import

    return rewrite_dicom(source, target, lambda frames: np.stack(list(changes(frames))))


def _tiff(source: Path, target: Path, changes: Changes) -> int:
    frame: Callable[[int], np.ndarray]
    with ExitStack() as stack:
        with reading(source, "TIFF"):
            file = stack.enter_context(tifffile.TiffFile(source))
            if colour := tiff.is_colour(file):
                count, frame = tiff.page_count(file), partial(tiff.colour_page, file)
            else:
                volume = tiff.tiff_volume(source)
                count, frame = len(volume), volume.__getitem__
            page, imagej = file.pages.first, file.imagej_metadata or {}
        first = next(frames := changes(map(frame, range(count))))
        write_pages(
            target,
            chain([first], frames),
            (count, *first.shape)[count == 1 :],
            first.dtype,
            photometric="rgb" if colour else _GREYS.get(page.photometric, "minisblack"),
            colormap=page.colormap if page.photometric == tifffile.PHOTOMETRIC.PALETTE else None,
            imagej={key: imagej[key] for key in ("unit", "spacing") if key in imagej} or None,
            resolution=page.resolution,
            resolutionunit=page.resolutionunit,
        )
    return count


def _npy(source: Path, target: Path, changes: Changes) -> int:
    frames = [read_npy(source)] if is_colour_npy(source) else npy_volume(source)
    write_npy(target, changes(frames[z] for z in range(len(frames))), npy_header(source).shape)
    return len(frames)
