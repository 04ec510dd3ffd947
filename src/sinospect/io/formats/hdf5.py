"""Datasets of an HDF5 file: their images, lengths and angles, and what HDF5 would make up."""

import math
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401 (registers Bitshuffle, LZ4, Blosc, Zstandard and others)
import numpy as np

from sinospect.arrays import Floats, check_size, check_voxels
from sinospect.errors import InputError
from sinospect.io.files import reading
from sinospect.io.units import in_mm
from sinospect.volumes.volume import Volume

Datasets = dict[str, h5py.Dataset]
_DEEPEST = 6
_MOST_BYTES_AT_ONCE = 2**27


def datasets_in(path: Path) -> Datasets:
    """Return every dataset under each of its names."""
    with reading(path, "HDF5"):
        return dict(_walk((h5py.File(path, "r")["/"],)))


def _walk(groups: tuple[h5py.Group, ...], name: str = "") -> Iterator[tuple[str, h5py.Dataset]]:
    """Walk the last of these nested groups.

    Links are followed, which h5py's own walk does not do, unless they are broken or lead back.
    """
    for key in groups[-1]:
        item = groups[-1].get(key)
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            yield f"{name}/{key}", item
        elif isinstance(item, h5py.Group) and len(groups) <= _DEEPEST and item not in groups:
            yield from _walk((*groups, item), f"{name}/{key}")


def values_of(dataset: h5py.Dataset) -> np.ndarray:
    check_size(dataset.shape)
    return np.asarray(dataset[()])


def text_of(value: Any) -> str:
    """Return an attribute or a value as lower-case text, however it is stored."""
    value = np.ravel(value)[0] if np.size(value) else ""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text.strip().lower()


def _unit(dataset: h5py.Dataset) -> str:
    return text_of(dataset.attrs.get("units", dataset.attrs.get("unit", "")))


def degrees_of(angles: h5py.Dataset) -> Floats:
    values = values_of(angles).ravel().astype(float)
    return np.rad2deg(values) if _unit(angles).startswith("rad") else values


def mm_of(lengths: h5py.Dataset) -> Floats:
    """Return lengths in mm, or zeros if they have no unit."""
    mm = in_mm(_unit(lengths))
    return values_of(lengths).ravel().astype(float) * mm if mm else np.zeros(lengths.size)


def first_length(datasets: Datasets, *names: str) -> float | None:
    """Return in mm the first of these lengths that the file gives with a unit."""
    sizes = (size for name in names if name in datasets for size in mm_of(datasets[name])[:1])
    return next((abs(float(size)) for size in sizes if abs(size) > 0), None)


def frames_of(dataset: h5py.Dataset) -> Any:
    """Return images that are read on demand, with any damage reported as bad input."""
    check_voxels(dataset.shape)
    _check_readable(dataset, dataset.size)
    path = Path(dataset.file.filename)
    if dataset.ndim != 3:
        with reading(path, "HDF5"):
            return values_of(dataset)
    axis = int(text_of(dataset.attrs.get("axes", "")).startswith("y:theta"))
    shape = dataset.shape[axis], dataset.shape[1 - axis], dataset.shape[2]
    # A compressed chunk that spans several images would be unpacked again for each of them.
    fitting = _MOST_BYTES_AT_ONCE // max(1, math.prod(shape[1:]) * dataset.dtype.itemsize)
    step = max(1, min(dataset.chunks[axis] if dataset.chunks else 1, fitting))

    @lru_cache(maxsize=1)
    def block(number: int) -> np.ndarray:
        images = slice(number * step, (number + 1) * step)
        with reading(path, "HDF5"):
            return dataset[:, images].swapaxes(0, 1) if axis else dataset[images]

    return Volume(shape=shape, dtype=dataset.dtype, page=lambda k: block(k // step)[k % step])


def _check_readable(dataset: h5py.Dataset, needed: int, depth: int = 0) -> None:
    """HDF5 would silently read a missing source, or what was never written, as zeros."""
    if dataset.is_virtual:
        held = _mapped_values(dataset, depth)
    else:
        held = round(written_share(dataset) * dataset.size)
    if held < needed:
        raise InputError(
            f"only {100 * held // needed}% of {dataset.name} was ever written, as after a scan "
            "that was broken off; give a whole scan, or save the written part on its own"
        )
    pipeline = dataset.id.get_create_plist()
    for code, *_ in map(pipeline.get_filter, range(pipeline.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise InputError(
                f"it is compressed with HDF5's filter {code}, which is not installed; "
                "set HDF5_PLUGIN_PATH to that plugin's folder, or save the scan with gzip"
            )


def _mapped_values(dataset: h5py.Dataset, depth: int) -> int:
    """Check each source of a virtual dataset, and return how many values they give."""
    own, total = Path(dataset.file.filename), 0
    if depth > _DEEPEST:
        raise InputError(f"{dataset.name} is its own source; write the file again")
    for space, file_name, name, _ in dataset.virtual_sources():
        # Where HDF5 looks for it.
        places = (own.parent / file_name, own.parent / Path(file_name).name, Path(file_name))
        path = own if file_name == "." else next(filter(Path.exists, places), None)
        if path is None:
            raise InputError(f"its data lie in {file_name}; put that file in place")
        with reading(path, "HDF5"):
            source = h5py.File(path, "r").get(name)
        if not isinstance(source, h5py.Dataset):
            raise InputError(
                f"its data lie in the dataset {name} of {path.name}, which that file lacks; "
                "restore the file that was written with the scan"
            )
        unlimited = (
            space.get_select_type() == h5py.h5s.SEL_HYPERSLABS
            and space.is_regular_hyperslab()
            and h5py.h5s.UNLIMITED in np.ravel(space.get_regular_hyperslab()).tolist()
        )
        needed = source.size if unlimited else space.get_select_npoints()
        _check_readable(source, needed, depth + 1)
        total += needed
    return total


def written_share(dataset: h5py.Dataset) -> float:
    if dataset.chunks is None or not dataset.size:
        return float(dataset.is_virtual or bool(dataset.external or dataset.id.get_storage_size()))
    counts = (-(-size // side) for size, side in zip(dataset.shape, dataset.chunks, strict=True))
    return dataset.id.get_num_chunks() / math.prod(counts)
