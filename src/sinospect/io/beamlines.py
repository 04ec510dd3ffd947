"""Telling the layouts of HDF5 files apart: Data Exchange, NeXus, or one plain dataset."""

from pathlib import Path
from typing import Any

from sinospect.errors import InputError
from sinospect.io.formats import data_exchange, nexus
from sinospect.io.formats.hdf5 import Datasets, datasets_in, frames_of
from sinospect.io.recording import Recording

_WORDS = {"flats": ("flat", "white", "bright"), "darks": ("dark",)}


def entries_in(path: Path) -> list[str]:
    """Return the names of the NeXus entries that hold projections."""
    return list(nexus.scanning_detectors(datasets_in(path)))


def read_hdf5(path: Path, entry: str | None = None) -> Recording:
    datasets = datasets_in(path)
    detectors = nexus.scanning_detectors(datasets)
    if entry is None and data_exchange.DATA in datasets:
        return data_exchange.read_data_exchange(datasets)
    if entry in detectors or (entry is None and len(detectors) == 1):
        return nexus.read_nexus(datasets, detectors[entry or next(iter(detectors))])
    if detectors:
        raise InputError(
            f"its scans are {', '.join(detectors)}; "
            f"name one, as in {path.name}::{next(iter(detectors))}"
        )
    if nexus.detectors_in(datasets):
        raise InputError("its image_key marks no frame as a projection; give the scan's own file")
    if len(images := _images(datasets)) == 1 and not any("image_key" in n for n in datasets):
        return Recording(data=frames_of(datasets[images[0]]), notes=(f"read {images[0]}",))
    raise InputError(
        "it has neither /exchange/data nor a NeXus detector with data and an image_key; "
        "if it links to other files, keep them beside it"
    )


def read_frames(path: Path, kind: str) -> Any:
    """Return the frames that a file marks as "flats" or "darks", or else its only frames."""
    datasets = datasets_in(path)
    marked = [data_exchange.field_frames(datasets, kind)]
    marked += [nexus.field_frames(datasets, each, kind) for each in nexus.detectors_in(datasets)]
    for frames in marked:
        if frames is not None:
            return frames
    images = [name for name in _images(datasets) if name not in data_exchange.FIELDS.values()]
    images = [name for name in images if any(w in name.lower() for w in _WORDS[kind])] or images
    if len(images) != 1:
        raise InputError(
            f"it has {len(images)} datasets of images, and none is marked as {kind}; "
            "give a file that holds only those"
        )
    return frames_of(datasets[images[0]])


def _images(datasets: Datasets) -> list[str]:
    """Return one name for each dataset of images, however many links lead to it."""
    names = {
        each: name
        for name, each in datasets.items()
        if each.ndim in (2, 3) and each.shape[-1] > 4 and each.size and each.dtype.kind in "uif"
    }
    return list(names.values())
