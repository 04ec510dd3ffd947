"""Data Exchange and NeXus (NXtomo) files."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sinospect.arrays import Floats, check_size, check_voxels
from sinospect.errors import InputError
from sinospect.io.files import reading
from sinospect.io.recording import Recording, some_frames
from sinospect.io.units import in_mm
from sinospect.volumes.volume import Volume

_PROJECTION, _FLAT, _DARK = 0, 1, 2
_DEEPEST = 6
_MOST_BYTES_AT_ONCE = 2**27
_FARTHEST_FAN_MM = 5000
"""A source farther off than this is a beamline's, whose rays are parallel."""


def read_hdf5(path: Path) -> Recording:
    with reading(path, "HDF5"):
        datasets = dict(_datasets((h5py.File(path, "r")["/"],)))
    if "/exchange/data" in datasets:
        return _data_exchange(path, datasets)
    for name, keys in datasets.items():
        group, _, leaf = name.rpartition("/")
        frames = datasets.get(f"{group}/data")
        if leaf == "image_key" and frames is not None and frames.shape[:1] == keys.shape:
            return _nexus(path, datasets, group)
    raise InputError(
        "it has neither /exchange/data nor a NeXus detector with data and an image_key; "
        "if it links to other files, keep them beside it"
    )


def _datasets(groups: tuple[h5py.Group, ...], name: str = "") -> Iterator[tuple[str, h5py.Dataset]]:
    """Walk the last of these nested groups.

    Links are followed, which h5py's own walk does not do, unless they are broken or lead back.
    """
    for key in groups[-1]:
        item = groups[-1].get(key)
        if isinstance(item, h5py.Dataset):
            yield f"{name}/{key}", item
        elif isinstance(item, h5py.Group) and len(groups) <= _DEEPEST and item not in groups:
            yield from _datasets((*groups, item), f"{name}/{key}")


def _values(dataset: h5py.Dataset) -> np.ndarray:
    check_size(dataset.shape)
    return np.asarray(dataset[()])


def _text(dataset: h5py.Dataset, attribute: str) -> str:
    value = np.ravel(dataset.attrs.get(attribute, ""))[0]
    return (
        (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip().lower()
    )


def _degrees(angles: h5py.Dataset) -> Floats:
    values = _values(angles).ravel().astype(float)
    return np.rad2deg(values) if _text(angles, "units").startswith("rad") else values


def _mm(datasets: dict[str, h5py.Dataset], *names: str) -> float | None:
    """Return the first of these lengths that the file gives with a unit."""
    for length in (datasets[name] for name in names if name in datasets):
        size = abs(float(_values(length).flat[0])) * (in_mm(_text(length, "units")) or 0)
        if size > 0:
            return size
    return None


def _frames(path: Path, dataset: h5py.Dataset) -> Any:
    """Return images that are read on demand, with any damage reported as bad input."""
    check_voxels(dataset.shape)
    _check_readable(dataset)
    if dataset.ndim != 3:
        return _values(dataset)
    axis = int(_text(dataset, "axes").startswith("y:theta"))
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


def _check_readable(dataset: h5py.Dataset) -> None:
    """HDF5 would silently read a missing source, or what was never written, as zeros."""
    if dataset.is_virtual:
        folder = Path(dataset.file.filename).parent
        for source in dataset.virtual_sources():
            if source.file_name != "." and not (folder / source.file_name).exists():
                raise InputError(f"its data lie in {source.file_name}; put that file in place")
    elif dataset.size and (share := _written_share(dataset)) < 1:
        raise InputError(
            f"only {math.floor(100 * share)}% of {dataset.name} was ever written, as after a scan "
            "that was broken off; give a whole scan, or save the written part on its own"
        )
    pipeline = dataset.id.get_create_plist()
    for code, *_ in map(pipeline.get_filter, range(pipeline.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise InputError(
                f"it is compressed with HDF5's filter {code}, which is not installed; "
                "set HDF5_PLUGIN_PATH to that plugin's folder, or save the scan with gzip"
            )


def _written_share(dataset: h5py.Dataset) -> float:
    if dataset.chunks is None:
        return float(dataset.is_virtual or bool(dataset.external or dataset.id.get_storage_size()))
    counts = (-(-size // side) for size, side in zip(dataset.shape, dataset.chunks, strict=True))
    return dataset.id.get_num_chunks() / math.prod(counts)


def _data_exchange(path: Path, datasets: dict[str, h5py.Dataset]) -> Recording:
    detector = "/measurement/instrument/detector"
    options: dict[str, Any] = {"pixel_size_mm": _mm(datasets, f"{detector}/actual_pixel_size_x")}
    if "/exchange/theta" in datasets:
        options["angles"] = _degrees(datasets["/exchange/theta"])
    for option, name in (("flats", "/exchange/data_white"), ("darks", "/exchange/data_dark")):
        # Beamlines lay these out even if they take no such frames.
        if name in datasets and datasets[name].size and _written_share(datasets[name]):
            options[option] = _frames(path, datasets[name])
    return Recording(data=_frames(path, datasets["/exchange/data"]), options=options)


def _nexus(path: Path, datasets: dict[str, h5py.Dataset], detector: str) -> Recording:
    frames, keys = (
        _frames(path, datasets[f"{detector}/data"]),
        _values(datasets[f"{detector}/image_key"]),
    )
    data, flats, darks = (
        some_frames(frames, np.flatnonzero(keys == key)) for key in (_PROJECTION, _FLAT, _DARK)
    )
    if data is None:
        raise InputError("its image_key marks no frame as a projection; give the scan's own file")
    pixel = _mm(datasets, f"{detector}/x_pixel_size")
    options: dict[str, Any] = {"flats": flats, "darks": darks, "pixel_size_mm": pixel}
    source = _mm(datasets, f"{detector.rpartition('/')[0]}/source/distance")
    beyond = _mm(datasets, f"{detector}/distance")
    if pixel and source and beyond and source < _FARTHEST_FAN_MM:
        options |= {"source_axis_mm": source, "source_detector_mm": source + beyond}

    # NXtomo names it rotation_angle; a beamline may use its motor's name.
    entry, notes = "/".join(detector.split("/")[:2]) + "/", []
    named = [
        name
        for name, each in datasets.items()
        if name.startswith(entry)
        and each.shape == keys.shape
        and re.search("rotation|theta|omega", name.lower())
    ]
    for name in sorted(named, key=lambda name: not name.endswith("/rotation_angle")):
        if np.ptp(angles := _degrees(datasets[name])[keys == _PROJECTION]):
            options["angles"] = angles
            notes.append(f"the file's angles are in {name}")
            break
    return Recording(data=data, options=options, notes=tuple(notes))
