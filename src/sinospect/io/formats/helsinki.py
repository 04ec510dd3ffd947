"""The .mat files of the Helsinki Tomography Challenge: one row of a cone beam."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io.matlab import loadmat, matfile_version

from sinospect.errors import InputError
from sinospect.io.files import check_bytes, reading
from sinospect.io.recording import Recording

MOST_BYTES = 2**31
_LENGTHS = {
    "pixel_size_mm": "pixelSizePost",
    "source_axis_mm": "distanceSourceOrigin",
    "source_detector_mm": "distanceSourceDetector",
}


def read_helsinki(path: Path) -> Recording:
    with reading(path, "a MATLAB file"), path.open("rb") as file:
        check_bytes(path, MOST_BYTES)
        if matfile_version(file)[0] == 2:
            raise InputError("MATLAB's format 7.3 is not read; save it with the option -v7")
        structs = loadmat(file, simplify_cells=True).values()
    scans = [s for s in structs if isinstance(s, dict) and {"sinogram", "parameters"} <= set(s)]
    if len(scans) != 1:
        raise InputError(
            "it does not hold one struct with the fields sinogram and parameters; save it as .npy"
        )
    sinogram, parameters = np.asarray(scans[0]["sinogram"]), scans[0]["parameters"]
    if missing := [field for field in ("angles", *_LENGTHS.values()) if field not in parameters]:
        raise InputError(f"its parameters lack {', '.join(missing)}; add them, or save it as .npy")
    options: dict[str, Any] = {name: float(parameters[field]) for name, field in _LENGTHS.items()}
    options |= {"values": "integrals", "angles": np.asarray(parameters["angles"], dtype=float)}
    if np.ptp(options["angles"]) < 200:  # too short to check that the layout's centring is exact
        options["center"] = (sinogram.shape[-1] - 1) / 2
    return Recording(data=sinogram, options=options)
