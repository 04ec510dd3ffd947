"""Arrays put aside on disk, so that memory does not grow with the volume."""

import math
import os
import tempfile
import threading
import weakref
from collections.abc import Iterable

import cv2
import numpy as np

from sinospect.errors import InputError
from sinospect.volumes.volume import Volume


class Spool:
    """A list of arrays in a temporary file that has no name, and so cannot be left behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._entries: list[tuple[int, tuple[int, ...], np.dtype]] = []
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, array: np.ndarray) -> None:
        rest = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        with self._lock:
            self._entries.append((self._file.seek(0, os.SEEK_END), array.shape, array.dtype))
            try:
                while len(rest):
                    rest = rest[self._file.write(rest.data) :]
            except OSError as error:
                raise InputError(
                    f"the temporary folder {tempfile.gettempdir()} cannot hold the working files "
                    f"({error.strerror}); free some space, or set TMPDIR to another folder"
                ) from error

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> np.ndarray:
        offset, shape, dtype = self._entries[index]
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
