"""NIfTI volumes, plain or gzipped."""

import gzip
import logging
import math
import weakref
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from sinospect.errors import InputError
from sinospect.io.files import reading
from sinospect.io.formats.raw import Read, raw_volume, reordered
from sinospect.io.units import in_mm
from sinospect.volumes.volume import Volume

# What it would log about a damaged header is reported once, as an InputError.
logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)


def nifti_volume(path: Path) -> Volume:
    """Open a NIfTI file with its axial axis first. No axis is flipped."""
    with reading(path, "NIfTI"):
        image: Any = nibabel.load(path, mmap=False)
        if math.prod(image.shape[3:]) > 1:
            raise InputError(f"the shape is {image.shape}; save one 3D volume")
        data, shape = image.dataobj, (*map(int, image.shape), 1)[:3][::-1]
        # For each of z, y and x, the file's axis that holds it. Its last axis is its slowest.
        axes = np.argsort(nibabel.io_orientation(image.affine)[:, 0])[::-1].tolist()
        order = [2 - axis for axis in axes]
        if path.suffix.lower() == ".gz":
            read = _unzipped(path, shape, data.dtype, data.offset)
            stored = reordered(read, shape, data.dtype, order)
        else:
            stored = raw_volume(path, shape, data.dtype, data.offset)
            if order != [0, 1, 2]:
                stored = reordered(stored.__getitem__, shape, stored.dtype, order)
        unit = in_mm(image.header.get_xyzt_units()[0]) or 1.0
        z, y, x = (float(image.header["pixdim"][1 + axis]) * unit for axis in axes)
    volume = replace(stored, voxel_mm=(z, y, x))
    if (data.slope, data.inter) == (1, 0):
        return volume

    def scaled(z: int) -> np.ndarray:
        return (stored[z] * np.float64(data.slope) + data.inter).astype(np.float32)

    return replace(volume, dtype=np.dtype(np.float32), page=scaled)


def _unzipped(path: Path, shape: tuple[int, ...], dtype: np.dtype, offset: int) -> Read:
    """Unlike nibabel, read on past the last value: only there is the checksum compared."""
    stream, layer_bytes = gzip.open(path), math.prod(shape[1:]) * dtype.itemsize  # noqa: SIM115

    def read(block: slice) -> np.ndarray:
        start, stop, _ = block.indices(shape[0])
        with reading(path, "gzipped NIfTI"):
            stream.seek(offset + start * layer_bytes)
            values = stream.read((stop - start) * layer_bytes)
            if len(values) < (stop - start) * layer_bytes:
                raise InputError("it is cut short of what its header promises; copy it again")
            while stop == shape[0] and stream.read(2**20):
                pass
        return np.frombuffer(values, dtype).reshape(-1, *shape[1:])

    weakref.finalize(read, stream.close)
    return read
