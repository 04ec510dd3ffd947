"""Filtered projections, kept for the slabs that are backprojected from them."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import IO, Any, Self

import numpy as np

from sinospect.arrays import Floats
from sinospect.errors import InputError

_MOST_BYTES_IN_MEMORY = 2**27
Packed = tuple[np.ndarray, float]


def pack(image: Floats) -> Packed:
    """Return an image as int16 and its unit. The steps are far finer than any scan's noise."""
    unit = max(float(image.max()), -float(image.min()), 1e-30) / 32767
    return np.rint(image * np.float32(1 / unit)).astype(np.int16, order="C"), unit


class _File:
    """Bytes that any thread can read."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self._lock = file, threading.Lock()
        weakref.finalize(self, file.close)

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self.file.seek(start)
            return self.file.read(size)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Store:
    """`store[view]` is the `rows` of a projection. A large store lies in a temporary file.

    A store reads one view at a time. Pickled, it holds its own rows and no others.
    """

    rows: range
    _stored: range
    _columns: int
    _units: tuple[float, ...]
    _file: _File

    @classmethod
    def of(cls, images: Iterable[Packed], rows: range, columns: int) -> Self:
        file = _File(tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY))  # noqa: SIM115
        units = []
        for values, unit in images:
            units.append(unit)
            try:
                file.file.write(values.data)
            except OSError as error:
                raise InputError(
                    f"its filtered copy does not fit the temporary folder {tempfile.gettempdir()} "
                    f"({error.strerror}); free some space, or set TMPDIR to another folder"
                ) from error
        return cls(rows=rows, _stored=rows, _columns=columns, _units=tuple(units), _file=file)

    def window(self, rows: range) -> Self:
        return replace(self, rows=rows)

    def _bytes(self, view: int) -> bytes:
        first = view * len(self._stored) + self._stored.index(self.rows.start)
        return self._file.read(2 * self._columns * first, 2 * self._columns * len(self.rows))

    def __getitem__(self, view: int) -> Floats:
        values = np.frombuffer(self._bytes(view), np.int16).reshape(len(self.rows), self._columns)
        return values * np.float32(self._units[view])

    def __getstate__(self) -> dict[str, Any]:
        own = io.BytesIO()
        own.writelines(map(self._bytes, range(len(self._units))))
        return vars(self) | {"_stored": self.rows, "_file": own}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _file=_File(state["_file"]))
