"""Volumes that lie in a file as plain values.

They are read, never mapped: mapped pages count as resident memory.
"""

import math
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np

from sinospect.errors import InputError
from sinospect.io.files import check_not_cut, reading
from sinospect.volumes.volume import Volume

_BLOCK_BYTES = 2**26
Read = Callable[[slice], np.ndarray]


def raw_volume(path: Path, shape: tuple[int, ...], dtype: np.dtype, offset: int = 0) -> Volume:
    """Open values in C order that start `offset` bytes into the file."""
    shape = (1, *shape) if len(shape) == 2 else shape
    count = math.prod(shape[1:])

    def page(z: int) -> np.ndarray:
        start = offset + z * count * dtype.itemsize
        with reading(path, "plain values"):
            return np.fromfile(path, dtype, count, offset=start).reshape(shape[1:])

    volume = Volume(shape=shape, dtype=dtype, page=page)
    check_not_cut(path, offset + volume.size * dtype.itemsize)
    return volume


def reordered(read: Read, shape: tuple[int, ...], dtype: np.dtype, axes: list[int]) -> Volume:
    """Open `source.transpose(axes)`, for a source that can only be read in order along axis 0.

    On first use the source is read once, as `read(block)`, into a temporary file of slices.
    """
    copy = _Copy(read, shape, dtype, axes[0])

    def page(z: int) -> np.ndarray:
        return copy.page(z).T if axes[1] > axes[2] else copy.page(z)

    volume = Volume(shape=tuple(shape[axis] for axis in axes), dtype=dtype, page=page)
    if (free := shutil.disk_usage(tempfile.gettempdir()).free) < copy.size:
        raise copy.no_room(f"{free / 1e9:,.1f} GB are free")
    return volume


class _Copy:
    """A source's slices across `axis`, in a file that has no name and so is never left behind."""

    def __init__(self, read: Read, shape: tuple[int, ...], dtype: np.dtype, axis: int) -> None:
        self._read, self._shape, self._dtype, self._axis = read, shape, dtype, axis
        self._page_shape = tuple(size for k, size in enumerate(shape) if k != axis)
        self._page_bytes = math.prod(self._page_shape) * dtype.itemsize
        self.size = self._page_bytes * shape[axis]
        self._lock = threading.Lock()
        self._outcome: IO[bytes] | InputError | None = None

    def no_room(self, cause: str) -> InputError:
        return InputError(
            f"its copy of {self.size / 1e9:,.3g} GB does not fit the temporary folder "
            f"{tempfile.gettempdir()} ({cause}); free some space, or set TMPDIR to another folder"
        )

    def page(self, z: int) -> np.ndarray:
        values = np.empty(self._page_shape, self._dtype)
        with self._lock:
            if self._outcome is None:
                try:
                    self._outcome = self._written()
                except InputError as error:  # kept, so that a damaged source is read only once
                    self._outcome = error
            if isinstance(self._outcome, InputError):
                raise self._outcome
            self._outcome.seek(z * self._page_bytes)
            self._outcome.readinto(values.data)  # type: ignore[attr-defined]
        return values

    def _written(self) -> IO[bytes]:
        layer_bytes = self.size // self._shape[0]
        step = max(1, _BLOCK_BYTES // layer_bytes)
        stride = layer_bytes if self._axis == 0 else layer_bytes // self._shape[self._axis]
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        for start in range(0, self._shape[0], step):
            block = np.moveaxis(self._read(slice(start, start + step)), self._axis, 0)
            try:
                for z, part in enumerate(block):
                    file.seek(start * stride + z * self._page_bytes)
                    file.write(np.ascontiguousarray(part, self._dtype).data)
                file.flush()
            except OSError as error:
                with suppress(OSError):
                    file.close()
                raise self.no_room(str(error.strerror)) from error
        return file
