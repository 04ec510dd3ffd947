"""Writing TIFF stacks, a page at a time."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile

from sinospect.parallel.threads import thread_map
from sinospect.volumes.volume import Volume

_MOST_BYTES_IN_CLASSIC_TIFF = 2**32 - 2**27
_LEAST_COMPRESSION = 3
"""Only labels, masks and small maps are compressed."""


def write_pages(
    file: Path | BinaryIO,
    pages: Iterable[np.ndarray],
    shape: tuple[int, ...],
    dtype: np.dtype,
    *,
    compress: bool = False,
    photometric: str = "minisblack",
    imagej: dict[str, Any] | None = None,
    **tags: Any,
) -> None:
    """`imagej` holds entries for a description that ImageJ reads, and `tags` go to tifffile."""
    size = math.prod(shape) * dtype.itemsize / (_LEAST_COMPRESSION if compress else 1)
    if imagej is not None:
        axes = ("ZYXS" if photometric == "rgb" else "ZYX")[-len(shape) :]
        description = tifffile.imagej_description(shape, axes, rgb="S" in axes, **imagej)
        tags |= {"description": description, "metadata": None}
    data: Iterator[Any]
    if compress:
        tags |= {"compression": "zlib", "rowsperstrip": shape[-2]}
        data = thread_map(_deflated, (page.astype(dtype, copy=False) for page in pages), 4)
    elif dtype.kind == "b":
        data = iter(pages)
    else:  # tifffile writes an array with `tofile`, which would not report a full disk at the end
        data = (page.astype(dtype, copy=False).tobytes() for page in pages)
    tifffile.imwrite(
        file,
        data,
        shape=shape,
        dtype=dtype,
        photometric=photometric,
        bigtiff=size > _MOST_BYTES_IN_CLASSIC_TIFF,
        **tags,
    )


def _deflated(page: np.ndarray) -> bytes:
    return bytes(imagecodecs.deflate_encode(page.tobytes(), level=1))


def write_volume(
    path: Path | BinaryIO,
    volume: Volume,
    pages: Iterable[np.ndarray] | None = None,
    compress: bool = True,
) -> None:
    """Write a volume with its voxel size, as ImageJ reads it. One slice becomes a 2D image.

    `pages` are the volume's slices, if the caller has a quicker way to them.
    """
    z, y, x = volume.voxel_mm or (1.0, 1.0, 1.0)
    write_pages(
        path,
        map(volume.__getitem__, range(len(volume))) if pages is None else pages,
        volume.shape[len(volume) == 1 :],
        volume.dtype,
        compress=compress,
        imagej={"unit": "mm", "spacing": z} if volume.voxel_mm else {},
        resolution=(1 / x, 1 / y),
        resolutionunit="none",
    )
