"""NumPy's .npy files. The header is checked before a value is read, and nothing is unpickled."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy

from sinospect.arrays import check_size
from sinospect.errors import InputError
from sinospect.io.files import check_not_cut, reading
from sinospect.io.formats.raw import raw_volume, reordered
from sinospect.volumes.volume import Volume


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    offset: int


def npy_header(path: Path) -> Header:
    with reading(path, "a .npy array"), path.open("rb") as file:
        major, _ = npy.read_magic(file)
        read = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        header = Header(*read(file), file.tell())
    if header.dtype.kind not in "buif":
        raise InputError(
            f"its values are of type {header.dtype}, and cannot be read as real numbers; "
            "save them as integers or floats"
        )
    return header


def read_npy(path: Path) -> np.ndarray:
    shape, _, dtype, offset = npy_header(path)
    check_size(shape)
    with reading(path, "a .npy array"):
        check_not_cut(path, offset + math.prod(shape) * dtype.itemsize)
        return np.load(path).astype(dtype.newbyteorder("="), copy=False)


def npy_volume(path: Path) -> Volume:
    shape, fortran_order, dtype, offset = npy_header(path)
    if len(shape) != 3:
        return Volume.of(read_npy(path))
    if not fortran_order:
        return raw_volume(path, shape, dtype, offset)
    stored = raw_volume(path, shape[::-1], dtype, offset)
    return reordered(stored.__getitem__, stored.shape, stored.dtype, [2, 1, 0])


def write_npy(path: Path, frames: Iterable[np.ndarray], shape: tuple[int, ...]) -> None:
    with path.open("wb") as file:
        for index, frame in enumerate(frames):
            if index == 0:
                header = {"descr": frame.dtype.str, "fortran_order": False, "shape": shape}
                npy.write_array_header_1_0(file, header)
            file.write(frame.tobytes())  # `tofile` would not report a full disk at the end
