"""A volume that is read one slice at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sinospect.arrays import check_size, check_voxels
from sinospect.errors import InputError

Spacing = tuple[float, float, float]
Region = tuple[slice, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class Volume:
    """A (z, y, x) array whose slice z is `page(z)`. `voxel_mm` is in the same order."""

    shape: tuple[int, ...]
    dtype: np.dtype
    page: Callable[[int], np.ndarray]
    voxel_mm: Spacing | None = None
    patient_id: str | None = None

    def __post_init__(self) -> None:
        if len(self.shape) != 3 or min(self.shape) < 1:
            raise InputError(f"the shape is {self.shape}; give a grey image or a (z, y, x) volume")
        if self.dtype.kind not in "buif":
            raise InputError(f"the values are of type {self.dtype}; give integers or floats")
        check_voxels(self.shape)
        check_size(self.shape[1:])
        if self.voxel_mm and not all(0 < side < math.inf for side in self.voxel_mm):
            raise InputError(f"the voxel size is {self.voxel_mm}; give sizes above 0")
        object.__setattr__(self, "dtype", self.dtype.newbyteorder("="))

    def __repr__(self) -> str:
        return f"Volume(shape={self.shape}, dtype={self.dtype}, voxel_mm={self.voxel_mm})"

    @classmethod
    def of(cls, data: Any) -> "Volume":
        """Wrap an image, a volume or anything that slices like one, without reading it."""
        if isinstance(data, Volume):
            return data
        data = data if hasattr(data, "shape") else np.asarray(data)
        shape, dtype = tuple(data.shape), np.dtype(data.dtype)
        if len(shape) == 2:
            return cls(shape=(1, *shape), dtype=dtype, page=lambda _: np.asarray(data[:]))
        return cls(shape=shape, dtype=dtype, page=lambda z: np.asarray(data[z]))

    @property
    def ndim(self) -> int:
        return 3

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        if isinstance(key, int) and 0 <= key < self.shape[0]:
            return self.page(key).astype(self.dtype, copy=False)
        along, *within = key if isinstance(key, tuple) else (key,)
        if not isinstance(along, slice):
            return self.page(range(len(self))[along])[*within].astype(self.dtype, copy=False)
        depths = range(len(self))[along]
        shape = np.broadcast_to(0, self.shape[1:])[*within].shape
        block = np.empty((len(depths), *shape), self.dtype)
        for index, z in enumerate(depths):
            block[index] = self.page(z)[*within]
        return block

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def crop(self, region: Region | None) -> Self:
        """Return a region of interest: slices for (z, y, x), or for (y, x) of every slice."""
        if region is None:
            return self
        region = (slice(None), *region) if len(region) == 2 else region
        if len(region) != 3 or not all(map(_lies_within, region, self.shape)):
            raise InputError(
                f"the region of interest does not fit the shape {self.shape}; "
                "give START:STOP for z, y and x, with 0 ≤ START < STOP ≤ the size"
            )
        ranges = [range(size)[part] for part, size in zip(region, self.shape, strict=True)]
        return replace(
            self, shape=tuple(map(len, ranges)), page=lambda z: self.page(ranges[0][z])[region[1:]]
        )


def _lies_within(part: slice, size: int) -> bool:
    stop = size if part.stop is None else part.stop
    return part.step in (None, 1) and 0 <= (part.start or 0) < stop <= size


def origin_of(region: Region | None) -> list[int]:
    """Return the (z, y, x) at which a region of interest starts."""
    return [0, 0, 0, *(part.start or 0 for part in region or ())][-3:]


def span(text: str) -> slice:
    """Read START:STOP, of which either may be left out."""
    start, stop = (int(end) if end else None for end in text.split(":"))
    return slice(start, stop)
