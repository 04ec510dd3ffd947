"""NeXus files of the NXtomo definition, as ESRF's nxtomo and Diamond's beamlines write them."""

import re
from typing import Any

import h5py
import numpy as np

from sinospect.arrays import Ints, Mask
from sinospect.errors import InputError
from sinospect.io.formats.hdf5 import (
    Datasets,
    degrees_of,
    first_length,
    frames_of,
    mm_of,
    text_of,
    values_of,
)
from sinospect.io.recording import Recording, exposed, some_frames

_PROJECTION, _ALIGNMENT = 0, -1
_KEYS = {"flats": 1, "darks": 2}
_FARTHEST_FAN_MM = 5000
"""A source farther off than this is a beamline's, whose rays are parallel."""
_MOST_TRAVEL_PX = 5


def detectors_in(datasets: Datasets) -> list[str]:
    """Return the groups that hold frames and their keys, with each entry's NXdetector first.

    An NXdata group links to the same frames, but has none of the detector's geometry.
    """
    groups = [name.removesuffix("/image_key") for name in datasets if name.endswith("/image_key")]
    groups = [
        group
        for group in groups
        if (frames := datasets.get(f"{group}/data")) is not None
        and frames.ndim > 1
        and frames.shape[:1] == datasets[f"{group}/image_key"].shape
    ]
    return sorted(groups, key=lambda group: (_entry(group), "/instrument/" not in group))


def scanning_detectors(datasets: Datasets) -> dict[str, str]:
    """Return, by its name, the detector of each entry that holds projections of its own."""
    found: dict[str, str] = {}
    seen = set()
    for group in detectors_in(datasets):
        frames = datasets[f"{group}/data"]
        if frames not in seen and (_keys(datasets, group) == _PROJECTION).any():
            found.setdefault(_entry(group), group)
            seen.add(frames)
    return found


def _entry(group: str) -> str:
    return f"{group}/".split("/")[1]


def _keys(datasets: Datasets, detector: str) -> Ints:
    """The standard has no key for the views that are retaken to check the alignment."""
    keys = values_of(datasets[f"{detector}/image_key"]).astype(int)
    control = datasets.get(f"{detector}/image_key_control")
    if control is not None and control.shape == keys.shape:
        keys[values_of(control) == _ALIGNMENT] = _ALIGNMENT
    return keys


def field_frames(datasets: Datasets, detector: str, kind: str) -> Any:
    """Return the "flats" or "darks" of a file that is given for those alone."""
    frames = frames_of(datasets[f"{detector}/data"])
    marked = np.flatnonzero(_keys(datasets, detector) == _KEYS[kind])
    chosen = _some(frames, exposed(frames, marked))
    if chosen is None or not (flip := _flip(datasets, detector)):
        return chosen
    return _upright(Recording(data=chosen), flip).data


def read_nexus(datasets: Datasets, detector: str) -> Recording:
    frames, keys = frames_of(datasets[f"{detector}/data"]), _keys(datasets, detector)
    is_view = keys == _PROJECTION
    fields = {kind: exposed(frames, np.flatnonzero(keys == key)) for kind, key in _KEYS.items()}
    options: dict[str, Any] = {kind: _some(frames, each) for kind, each in fields.items()}
    if len(fields["flats"]):
        options["flat_views"] = np.cumsum(is_view)[fields["flats"]]
    instrument = detector.rpartition("/")[0]
    sample = f"{instrument.rpartition('/')[0]}/sample"
    options |= _lengths(datasets, detector, f"{instrument}/source", sample)
    _check_still(datasets, sample, is_view, options)
    notes = [f"left out {n} alignment views" for n in [(keys == _ALIGNMENT).sum()] if n]
    if name := _angles_name(datasets, _entry(detector), is_view):
        options["angles"] = degrees_of(datasets[name])[is_view]
        notes.append(f"the file's angles are in {name}")
    data = _some(frames, np.flatnonzero(is_view))
    recording = Recording(data=data, options=options, notes=tuple(notes))
    if flip := _flip(datasets, detector):
        recording = _upright(recording, flip)
    pitches = (first_length(datasets, f"{detector}/{axis}_pixel_size") for axis in "xy")
    return recording.with_square_pixels(*pitches)


def _some(frames: Any, chosen: Ints) -> Any:
    """A detector of one row may keep its frames as (frames, columns)."""
    return some_frames(frames, chosen) if frames.ndim == 3 or not len(chosen) else frames[chosen]


def _lengths(datasets: Datasets, detector: str, source: str, sample: str) -> dict[str, Any]:
    """The sample's pixel size is the detector's after any optics and the beam's magnification."""
    pitch = first_length(datasets, f"{detector}/x_pixel_size")
    at_sample = first_length(datasets, f"{sample}/x_pixel_size")
    before = first_length(datasets, f"{source}/distance")
    beyond = first_length(datasets, f"{detector}/distance")
    if not ((pitch or at_sample) and before and beyond and before < _FARTHEST_FAN_MM):
        return {"pixel_size_mm": at_sample or pitch}
    return {
        "pixel_size_mm": at_sample * (before + beyond) / before if at_sample else pitch,
        "source_axis_mm": before,
        "source_detector_mm": before + beyond,
    }


def _check_still(datasets: Datasets, sample: str, is_view: Mask, lengths: dict[str, Any]) -> None:
    for name in (f"{sample}/{axis}_translation" for axis in "xyz"):
        if name in datasets and datasets[name].shape == is_view.shape and lengths["pixel_size_mm"]:
            travel = float(np.ptp(mm_of(datasets[name])[is_view]))
            if travel > _MOST_TRAVEL_PX * lengths["pixel_size_mm"]:
                raise InputError(
                    f"{name} moves by {travel:.3g} mm during the scan, as in a helical or tiled "
                    "one; give a scan of one circular orbit"
                )


def _angles_name(datasets: Datasets, entry: str, is_view: Mask) -> str | None:
    """NXtomo names it rotation_angle; a beamline may use its motor's name."""
    named = [
        name
        for name, each in datasets.items()
        if name.startswith(f"/{entry}/")
        and each.shape == is_view.shape
        and re.search("rotation|theta|omega", name.lower())
    ]
    named.sort(key=lambda name: not name.endswith("/rotation_angle"))
    return next((name for name in named if np.ptp(degrees_of(datasets[name])[is_view])), None)


def _flip(datasets: Datasets, detector: str) -> tuple[int, ...]:
    """Return the axes of a frame, -2 for rows and -1 for columns, that are stored mirrored."""
    mirrored = {
        axis
        for axis, name in ((-1, f"{detector}/x_flipped"), (-2, f"{detector}/y_flipped"))
        if name in datasets and values_of(datasets[name]).any()
    }
    turned: set[int] = set()
    for name, turn in datasets.items():
        if name.startswith(f"{detector}/transformations/") and _is_half_turn(turn):
            about = int(np.argmax(np.abs(turn.attrs["vector"])))
            turned ^= _mirrored_by(datasets[f"{detector}/image_key"].file[_entry(detector)])[about]
    return tuple(mirrored | turned)


def _is_half_turn(turn: h5py.Dataset) -> bool:
    is_rotation = text_of(turn.attrs.get("transformation_type", "")) == "rotation"
    return is_rotation and "vector" in turn.attrs and abs(degrees_of(turn)[0] % 360 - 180) < 1


def _mirrored_by(entry: h5py.Group) -> list[set[int]]:
    """Return the frame's axes that a half turn about x, y and z mirrors.

    In NeXus the beam is z, and y is up. Before version 3, nxtomo had the beam as x, and z up.
    """
    system = text_of(entry.attrs.get("NeXus_Coordinate_System", ""))
    older = system == "esrf" or (not system and "version" in entry.attrs)
    return [{-2, -1}, {-2}, {-1}] if older else [{-2}, {-1}, {-2, -1}]


def _upright(recording: Recording, flip: tuple[int, ...]) -> Recording:
    axes = tuple(axis for axis in flip if axis == -1 or recording.data.ndim == 3)
    return recording.changed(
        lambda frame: np.ascontiguousarray(np.flip(frame, axes)),
        "the detector is marked as flipped, so its frames were flipped back",
    )
