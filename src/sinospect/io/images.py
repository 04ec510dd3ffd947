"""Arrays in .npy and TIFF files."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sinospect.arrays import Mask, check_size
from sinospect.io.files import TIFF_SUFFIXES
from sinospect.io.formats.npy import npy_header, npy_volume, read_npy
from sinospect.io.formats.tiff import tiff_volume
from sinospect.io.pages import as_slices
from sinospect.io.stacks import write_pages
from sinospect.volumes.volume import Volume

ARRAY_SUFFIXES = (".npy", *TIFF_SUFFIXES)


def open_array(path: Path) -> np.ndarray | Volume:
    """Return the array in a .npy or TIFF file. A stack is read on demand."""
    if path.suffix.lower() != ".npy":
        volume = tiff_volume(path)
    elif len(npy_header(path).shape) == 3:
        volume = npy_volume(path)
    else:
        return read_npy(path)
    volume = as_slices(volume)
    return volume[0] if len(volume) == 1 else volume


def read_array(path: Path) -> np.ndarray:
    array = open_array(path)
    check_size(array.shape)
    return np.asarray(array)


def write_masks(file: Path | BinaryIO, pages: Iterable[Mask], shape: tuple[int, ...]) -> None:
    """Write masks as a uint8 TIFF of `shape`, one page at a time."""
    values = (page.view(np.uint8) for page in pages)
    write_pages(file, values, shape, np.dtype(np.uint8), compress=True)
