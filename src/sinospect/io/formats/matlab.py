"""MATLAB files: a sinogram or projections among plain variables, or the Helsinki challenge's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io.matlab import loadmat, matfile_version

from sinospect.errors import InputError
from sinospect.io.angles import in_degrees, names_angles
from sinospect.io.files import check_bytes, reading
from sinospect.io.recording import Recording

MOST_BYTES = 2**31
_HELSINKI_LENGTHS = {
    "pixel_size_mm": "pixelSizePost",
    "source_axis_mm": "distanceSourceOrigin",
    "source_detector_mm": "distanceSourceDetector",
}
_SCAN_WORDS = ("sino", "proj")


def read_matlab(path: Path) -> Recording:
    with reading(path, "a MATLAB file"):
        check_bytes(path, MOST_BYTES)
        variables = dict(_variables(path))
    name = _scan_name(variables)
    options: dict[str, Any] = {}
    listed = [each for each in variables if names_angles(each.rpartition("/")[2])]
    if len(listed) == 1 and variables[listed[0]].size in variables[name].shape[:2]:
        options["angles"] = in_degrees(variables[listed[0]].ravel(), listed[0])
    parameters = f"{name.removesuffix('sinogram')}parameters/"
    if any(parameters + field in variables for field in _HELSINKI_LENGTHS.values()):
        return _helsinki(variables[name], variables, parameters)
    return Recording(data=variables[name], options=options, notes=(f"read the variable {name}",))


def _variables(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the numeric variables, with a struct's fields as "struct/field"."""
    with path.open("rb") as file:
        if matfile_version(file)[0] < 2:
            yield from _flattened(loadmat(file, simplify_cells=True))
            return
    from sinospect.io.formats.hdf5 import datasets_in, values_of  # slow to import

    for name, dataset in datasets_in(path).items():  # format 7.3 is HDF5, with the axes reversed
        if dataset.dtype.kind in "uif" and not name.startswith("/#"):
            yield name[1:], values_of(dataset).T.squeeze()


def _flattened(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray | int | float) and np.asarray(value).dtype.kind in "uif":
            yield prefix + name, np.asarray(value)


def _scan_name(variables: dict[str, np.ndarray]) -> str:
    images = [name for name, each in variables.items() if sum(n > 4 for n in each.shape) >= 2]
    named = [name for name in images if name.lower().rpartition("/")[2].startswith(_SCAN_WORDS)]
    if len(chosen := named or images) != 1:
        found = f"several matrices ({', '.join(chosen[:5])})" if chosen else "no matrix"
        raise InputError(f"it holds {found}; save the scan alone, or name only that one sinogram")
    return chosen[0]


def _helsinki(sinogram: np.ndarray, variables: dict[str, np.ndarray], prefix: str) -> Recording:
    """Read one row of a cone beam, with the parameters that follow `prefix`."""
    needed = ("angles", *_HELSINKI_LENGTHS.values())
    if missing := [field for field in needed if prefix + field not in variables]:
        raise InputError(f"its parameters lack {', '.join(missing)}; add them, or save it as .npy")
    options: dict[str, Any] = {
        option: float(variables[prefix + field]) for option, field in _HELSINKI_LENGTHS.items()
    }
    options |= {"values": "integrals", "angles": variables[f"{prefix}angles"].astype(float)}
    if np.ptp(options["angles"]) < 200:  # too short to check that the layout's centring is exact
        options["center"] = (sinogram.shape[-1] - 1) / 2
    return Recording(data=sinogram, options=options)
