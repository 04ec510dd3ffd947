"""Data Exchange files (De Carlo et al., 2014), as dxfile and TomoScan write them."""

from typing import Any

import numpy as np

from sinospect.arrays import Ints
from sinospect.io.formats.hdf5 import (
    Datasets,
    degrees_of,
    first_length,
    frames_of,
    text_of,
    values_of,
    written_share,
)
from sinospect.io.recording import Recording, before_and_after, even_flat, exposed, some_frames

DATA = "/exchange/data"
FIELDS = {"flats": "/exchange/data_white", "darks": "/exchange/data_dark"}
_INSTRUMENT = "/measurement/instrument"
_FLAT_FIELDS = "/process/acquisition/flat_fields"


def read_data_exchange(datasets: Datasets) -> Recording:
    data = frames_of(datasets[DATA])
    options: dict[str, Any] = {kind: field_frames(datasets, kind) for kind in FIELDS}
    options["pixel_size_mm"] = first_length(
        datasets,
        f"{_INSTRUMENT}/objective/resolution",
        f"{_INSTRUMENT}/detection_system/objective/resolution",
        f"{_INSTRUMENT}/detector/actual_pixel_size_x",
    )
    if "/exchange/theta" in datasets:
        options["angles"] = degrees_of(datasets["/exchange/theta"])
    if options["flats"] is not None:
        options["flat_views"] = _flat_views(datasets, options["flats"], len(data))
    elif (level := datasets.get(f"{_FLAT_FIELDS}/flat_field_value")) is not None:
        options["flats"] = even_flat(data, float(values_of(level).flat[0]))
    return Recording(data=data, options=options)


def field_frames(datasets: Datasets, kind: str) -> Any:
    """Return the "flats" or "darks". Beamlines lay these out, or zero them, if they take none."""
    dataset = datasets.get(FIELDS[kind])
    if dataset is None or not (dataset.size and written_share(dataset)):
        return None
    frames = frames_of(dataset)
    if dataset.ndim != 3:
        return frames if frames.any() else None
    return some_frames(frames, exposed(frames, np.arange(len(frames))))


def _flat_views(datasets: Datasets, flats: Any, views: int) -> Ints | None:
    mode = datasets.get(f"{_FLAT_FIELDS}/flat_field_mode")
    if mode is not None and text_of(values_of(mode)) == "both" and flats.ndim == 3:
        return before_and_after(len(flats), views)
    return None
