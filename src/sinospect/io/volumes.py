"""Opening a reconstructed slice or volume, whatever its format, without reading it."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sinospect.arrays import check_voxels
from sinospect.errors import InputError, naming
from sinospect.io.files import PICTURE_SUFFIXES, TIFF_SUFFIXES, is_dicom, reading
from sinospect.io.folders import (
    RESTORE,
    describe_gaps,
    files_in,
    in_order,
    places_in_series,
    series_name,
)
from sinospect.io.formats.npy import npy_volume
from sinospect.io.formats.photographs import read_photograph
from sinospect.io.formats.raw import raw_volume
from sinospect.io.formats.tiff import tiff_volume
from sinospect.io.pages import as_slices, check_alike, without_colour
from sinospect.volumes.volume import Spacing, Volume

__all__ = ["Volume", "folder_volume", "open_volume"]


def open_volume(
    path: Path | str,
    shape: Sequence[int] | None = None,
    dtype: str | None = None,
    whole: bool = False,
) -> Volume:
    """Open a TIFF, PNG, BMP, .npy, NIfTI or DICOM file, or a folder of slices, as (z, y, x).

    Args:
        path: The file or the folder.
        shape: A raw file's (z, y, x) or (y, x).
        dtype: A raw file's type, such as "uint16" or, for big-endian, ">u2".
        whole: Whether to refuse slices that are missing, repeated or unevenly spaced.

    Returns:
        A volume that reads a slice when it is indexed, with `voxel_mm` if the file gives that.

    Example:
        >>> import numpy as np, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     np.save(f"{folder}/part.npy", np.ones((5, 8, 9)))
        ...     open_volume(f"{folder}/part.npy")[2].shape
        (8, 9)
    """
    with reading(path := Path(path), "a volume"):
        if shape or dtype:
            return _raw(path, tuple(shape or ()), dtype)
        if path.is_dir():
            return _folder(path, whole)
        name = path.name.lower()
        if name.endswith(TIFF_SUFFIXES):
            return as_slices(tiff_volume(path, displayed=True))
        if name.endswith(PICTURE_SUFFIXES):
            return Volume.of(without_colour(read_photograph(path)))
        if name.endswith(".npy"):
            return as_slices(npy_volume(path))
        if name.endswith((".nii", ".nii.gz")):
            from sinospect.io.formats.nifti import nifti_volume  # slow to import

            return nifti_volume(path)
        return _dicom([path], whole)


def _folder(folder: Path, whole: bool) -> Volume:
    if not (files := files_in(folder, PICTURE_SUFFIXES)):
        return _dicom(files_in(folder), whole)
    if len(files) == 1:
        return open_volume(files[0])
    if len(set(map(series_name, files))) == 1:
        files = in_order(files)
        if whole and (places := places_in_series(files)) is not None:
            raise InputError(f"{describe_gaps(files, places)}; {RESTORE}")
    return folder_volume(files, displayed=True)


def folder_volume(files: Sequence[Path], displayed: bool = False) -> Volume:
    """Open files of one slice each, in the given order, as stored or as they are `displayed`."""

    def opened(path: Path) -> tuple[np.ndarray, Spacing | None]:
        with naming(path.name):
            stored = not displayed and path.suffix.lower() in TIFF_SUFFIXES
            one = as_slices(tiff_volume(path)) if stored else open_volume(path)
            if len(one) > 1:
                raise InputError("it holds several slices; give this file, not its folder")
            return one[0], one.voxel_mm

    first, voxel_mm = opened(files[0])

    def page(z: int) -> np.ndarray:
        pixels, _ = opened(files[z])
        check_alike(files[z].name, pixels, files[0].name, first)
        return pixels

    return Volume(shape=(len(files), *first.shape), dtype=first.dtype, page=page, voxel_mm=voxel_mm)


def _dicom(candidates: Sequence[Path], whole: bool) -> Volume:
    files = [path for path in candidates if path.suffix.lower() == ".dcm" or is_dicom(path)]
    if not files:
        raise InputError(
            "it holds no TIFF, PNG, BMP, .npy, NIfTI or DICOM slices; "
            "save it as one of these, or for a raw volume give --shape and --dtype"
        )
    from sinospect.io.formats.dicom import dicom_volume  # slow to import

    return dicom_volume(files, whole)


def _raw(path: Path, shape: tuple[int, ...], name: str | None) -> Volume:
    if not (shape and name):
        raise InputError("a raw file needs both its shape and its type; give --shape and --dtype")
    try:
        dtype = np.dtype(name)
    except (SyntaxError, TypeError, ValueError):
        raise InputError(f"{name!r} is not a type; give one such as uint16 or float32") from None
    check_voxels(shape)
    needed, size = math.prod(shape) * dtype.itemsize, path.stat().st_size
    if needed != size:
        raise InputError(
            f"{shape} values of {dtype} need {needed:,} bytes, and it has {size:,}; "
            "check --shape and --dtype, and that the file is not cut short"
        )
    return raw_volume(path, shape, dtype)
