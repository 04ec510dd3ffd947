"""Reading TIFF files, a page at a time."""

import html
import logging
import math
import re
import struct
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from sinospect.arrays import check_size
from sinospect.errors import InputError
from sinospect.io.files import check_not_cut, reading
from sinospect.io.formats.raw import raw_volume
from sinospect.io.pages import check_alike, with_each_page, without_colour
from sinospect.io.units import in_mm
from sinospect.volumes.volume import Spacing, Volume

# What it would log about a damaged file is reported once, as an InputError.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


_UPRIGHT: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    2: lambda page: page[:, ::-1],
    3: lambda page: page[::-1, ::-1],
    4: lambda page: page[::-1],
    5: lambda page: page.swapaxes(0, 1),
    6: lambda page: np.rot90(page, -1),
    7: lambda page: page[::-1, ::-1].swapaxes(0, 1),
    8: lambda page: np.rot90(page),
}
"""What each value of the Orientation tag asks of a reader (TIFF 6.0, section 8)."""


def tiff_volume(path: Path, displayed: bool = False) -> Volume:
    """Open the pages upright. If `displayed`, values that are stored with 0 as white are negated.

    A detector's counts are wanted as stored: it may mark them so only to make them look like film.
    """
    with reading(path, "TIFF"), ExitStack() as stack:
        file = stack.enter_context(tifffile.TiffFile(path))
        first: Any = file.pages.first
        count = _promised_pages(file)
        if first.samplesperpixel == 1 and count > 1 and _is_one_block(file, count):
            dtype = first.dtype.newbyteorder(file.byteorder)
            volume = raw_volume(path, (count, *first.shape), dtype, first.dataoffsets[0])
        elif first.ndim == 3 and first.axes != "YXS" and not is_colour(file):
            # Slices as the planes of one page, which is how tifffile saves three or four of them.
            if page_count(file) > 1:
                raise InputError(f"each page has the shape {first.shape}; save one grey 3D volume")
            volume = Volume.of(_read_page(file, 0))
        else:
            volume = _paged(file)
            weakref.finalize(volume.page, stack.pop_all().close)
        volume = replace(volume, voxel_mm=_voxel_mm(file, len(volume)))
        if _orientation(file) in _UPRIGHT:
            volume = with_each_page(volume, partial(_upright, _orientation(file)))
        if displayed and first.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            volume = with_each_page(volume, partial(_negative, first.bitspersample))
        return volume


def _orientation(file: tifffile.TiffFile) -> int:
    return int(file.pages.first.tags.valueof("Orientation", 1))


def _upright(orientation: int, page: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(_UPRIGHT[orientation](page)) if orientation in _UPRIGHT else page


def _negative(bits: int, page: np.ndarray) -> np.ndarray:
    if page.dtype.kind == "u":
        return page.dtype.type(2**bits - 1) - page
    return -page if page.dtype.kind == "f" else ~page


def colour_page(file: tifffile.TiffFile, index: int) -> np.ndarray:
    """Return (rows, columns, channels), upright."""
    return _upright(_orientation(file), _read_page(file, index))


def is_colour(file: tifffile.TiffFile) -> bool:
    first = file.pages.first
    in_planes = first.axes == "SYX" and not file.is_shaped
    return (first.axes == "YXS" or in_planes) and first.samplesperpixel >= 3


def page_count(file: tifffile.TiffFile) -> int:
    """Return the number of pages before any thumbnails, if none is missing."""
    pages: Any = file.pages
    count = len(pages)
    if count < _promised_pages(file) or _chain_is_broken(file):
        raise InputError(f"it is cut short after {count} pages; copy it again")
    while count > 1 and pages[count - 1].is_reduced and pages[count - 1].shape != pages[0].shape:
        count -= 1
    return count


def _read_page(file: tifffile.TiffFile, index: int) -> np.ndarray:
    """Return a page that is like the first, with its colours, if any, on the last axis."""
    path = Path(file.filehandle.path)
    with reading(path, "TIFF"):
        page: Any = file.pages[index]
        check_size(page.shape)
        if not (page.shape and all(page.databytecounts)):
            raise InputError(f"page {index} is damaged or was never written; save it again")
        if page.photometric == tifffile.PHOTOMETRIC.SEPARATED:
            raise InputError("it holds CMYK inks; save it as grey or RGB")
        check_alike(f"page {index}", page, "page 0", file.pages.first)
        if page.compression != tifffile.COMPRESSION.NONE:  # a decoder may make up the rest
            check_not_cut(path, max(np.add(page.dataoffsets, page.databytecounts).tolist()))
        values = page.asarray(maxworkers=1)
        return np.moveaxis(values, 0, -1) if page.axes == "SYX" and is_colour(file) else values


def _paged(file: tifffile.TiffFile) -> Volume:
    first: Any = file.pages.first
    lock = threading.Lock()

    def page(z: int) -> np.ndarray:
        with lock:
            return without_colour(_read_page(file, z))

    shape = page_count(file), first.imagelength, first.imagewidth
    return Volume(shape=shape, dtype=first.dtype, page=page)


def _promised_pages(file: tifffile.TiffFile) -> int:
    """Return the number of pages that the description promises, or 1."""
    first, count = file.pages.first, 1
    if imagej := file.imagej_metadata:
        sizes = [imagej.get(key, 1) for key in ("frames", "slices", "channels")]
        shape, count = (*sizes, *first.shape), imagej.get("images", 1)
    elif described := first.shaped_description:
        shape = tuple(tifffile.tifffile.shaped_description_metadata(described)["shape"])
        count = math.prod(shape) // max(1, first.size)
    elif first.is_ome and len(file.pages) > 1:
        if len(re.findall(r"<(?:\w+:)?Pixels\b", first.description)) > 1:
            raise InputError("it holds several OME images; save each in a file of its own")
        sizes = re.findall(r'\bSize[TZC]="(\d+)"', first.description)[:3]
        shape = (*map(int, sizes), *first.shape)
    else:
        return 1
    if first.samplesperpixel == 1 and sum(size > 1 for size in shape) > 3:
        raise InputError(f"the shape is {shape}; save one channel of one 3D volume")
    return max(count, 1)


def _is_one_block(file: tifffile.TiffFile, count: int) -> bool:
    """Whether the slices follow each other as plain values. Then only one may have a header."""
    first = file.pages.first
    if not first.is_final:
        return False
    if len(file.pages) == 1:
        return True
    end = first.dataoffsets[0] + (count - 1) * first.nbytes
    return len(file.pages) == count and file.pages[-1].dataoffsets[0] == end


def _chain_is_broken(file: tifffile.TiffFile) -> bool:
    """Whether the last page that could be read points to another."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize)) != (0,)


def _voxel_mm(file: tifffile.TiffFile, slices: int) -> Spacing | None:
    sides = _ome_sides(file.pages.first.description) if file.pages.first.is_ome else {}
    sides = sides if {"x", "y"} <= set(sides) else _tagged_sides(file, slices)
    if not sides:
        return None
    y, x = (sides[axis] for axis in ("xy" if _orientation(file) > 4 else "yx"))
    return sides.get("z") or x, y, x


def _ome_sides(description: str) -> dict[str, float]:
    """OME's physical sizes are in µm unless they name a unit."""
    found = re.findall(r"""\bPhysicalSize([XYZ]\w*)=["'](.*?)["']""", description)
    given = dict(reversed(found))
    return {
        axis.lower(): float(given[axis]) * mm
        for axis in "XYZ"
        if axis in given and (mm := in_mm(html.unescape(given.get(f"{axis}Unit", "um"))))
    }


def _tagged_sides(file: tifffile.TiffFile, slices: int) -> dict[str, float]:
    """Inches are ignored, as they are what programs write when they know no size."""
    imagej, first = file.imagej_metadata or {}, file.pages.first
    unit = imagej.get("unit", "cm" if first.resolutionunit == tifffile.RESUNIT.CENTIMETER else "")
    x, y, z = (in_mm(str(imagej.get(f"{axis}unit", unit))) for axis in "xyz")
    if not (x and y) or min(first.resolution) <= 0:
        return {}
    # ImageJ leaves out a stack's spacing if it is 1.
    spacing = imagej.get("spacing", int("unit" in imagej and slices > 1))
    return {
        "x": x / first.resolution[0],
        "y": y / first.resolution[1],
        "z": abs(spacing) * (z or 0),
    }
