"""Arrays put aside on disk, so that memory does not grow with the volume."""

import io
import math
import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Sequence
from functools import cached_property

import cv2
import numpy as np

from sinospect.errors import InputError
from sinospect.volumes.volume import Volume

_MOST_BYTES_HELD = 2**22


class Spool(Sequence[np.ndarray]):
    """A list of arrays. All but the first few MB go to a temporary file, which has no name."""

    def __init__(self, arrays: Iterable[np.ndarray] = ()) -> None:
        self._entries: list[np.ndarray | tuple[int, tuple[int, ...], np.dtype]] = []
        self._bytes = 0
        self._lock = threading.Lock()
        for array in arrays:
            self.append(array)

    @cached_property
    def _file(self) -> io.FileIO:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def append(self, array: np.ndarray) -> None:
        with self._lock:
            self._bytes += array.nbytes
            if self._bytes <= _MOST_BYTES_HELD:
                self._entries.append(array.copy())
                return
            rest = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
            try:
                self._entries.append((self._file.seek(0, os.SEEK_END), array.shape, array.dtype))
                while len(rest):
                    rest = rest[self._file.write(rest.data) :]
            except OSError as error:
                raise InputError(
                    f"the temporary folder {tempfile.gettempdir()} cannot hold the working files "
                    f"({error.strerror}); free some space, or set TMPDIR to another folder"
                ) from error

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> np.ndarray:  # type: ignore[override]
        entry = self._entries[index]
        if isinstance(entry, np.ndarray):
            return entry.copy()
        offset, shape, dtype = entry
        array = np.empty(shape, dtype)
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(array.reshape(-1).view(np.uint8).data)
        return array


class SliceSpool:
    """The slices of a volume, put aside in order: masks at 1 bit, and finite greys at 16 bits."""

    def __init__(self) -> None:
        self._pages = Spool()
        self._ranges: list[tuple[float, float]] = []

    def extend(self, slices: Iterable[np.ndarray]) -> None:
        """Add the next slices, each (rows, columns)."""
        for page in slices:
            self._plane, self._is_mask = page.shape, page.dtype == bool
            if self._is_mask:
                self._pages.append(np.packbits(page))
                continue
            low, high = cv2.minMaxLoc(page)[:2]
            step = (high - low) / 65535 or 1.0
            self._ranges.append((low, step))
            self._pages.append(
                cv2.addWeighted(page, 1 / step, page, 0, -low / step, dtype=cv2.CV_16U)
            )

    @property
    def volume(self) -> Volume:
        """The slices so far, as bool or float32."""
        dtype = np.dtype(bool if self._is_mask else np.float32)
        return Volume(shape=(len(self._pages), *self._plane), dtype=dtype, page=self._page)

    def _page(self, z: int) -> np.ndarray:
        page = self._pages[z]
        if self._is_mask:
            return np.unpackbits(page, count=math.prod(self._plane)).reshape(self._plane).view(bool)
        low, step = self._ranges[z]
        return cv2.addWeighted(page, step, page, 0, low, dtype=cv2.CV_32F)
