"""Opening a scan from its path, with options that override what the file says."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sinospect.classical.distortion.calibration import Calibration
from sinospect.errors import InputError
from sinospect.io.angles import Angles
from sinospect.io.formats.raw import reordered
from sinospect.io.recording import Recording
from sinospect.io.scans import open_frames, open_scan
from sinospect.io.series import files_named
from sinospect.scans.checks import check_scan
from sinospect.volumes.volume import Volume, span


@dataclass(frozen=True, kw_only=True)
class Source:
    """The command line's options. Lengths are in mm; `flats` and `darks` are paths or patterns."""

    angles: str | None = None
    include_endpoint: bool = False
    center: float | None = None
    values: str | None = None
    flats: str | None = None
    darks: str | None = None
    transpose: bool = False
    rows: str | None = None
    pixel_size: float | None = None
    source_axis: float | None = None
    source_detector: float | None = None
    calibration: Path | None = None

    @cached_property
    def _angles(self) -> Angles | None:
        return Angles.parse(self.angles, self.include_endpoint) if self.angles else None

    @cached_property
    def _given(self) -> dict[str, Any]:
        options: dict[str, Any] = {
            "center": self.center,
            "values": self.values and str(self.values),
            "pixel_size_mm": self.pixel_size,
            "source_axis_mm": self.source_axis,
            "source_detector_mm": self.source_detector,
        }
        if self.rows:
            try:
                options["rows"] = span(self.rows)
            except ValueError:
                raise InputError(f"--rows {self.rows!r} is not START:STOP, such as 10:20") from None
        if self.calibration:
            options["calibration"] = Calibration.load(self.calibration)
        return {name: value for name, value in options.items() if value is not None}

    def check(self) -> None:
        """Refuse options that are wrong whatever the scan."""
        _ = self._angles, self._given

    def open(self, path: Path) -> Recording:
        """Return the scan, with all the keyword arguments for `detect` or `reconstruct`."""
        fields = {}
        for name, pattern in (("flats", self.flats), ("darks", self.darks)):
            if pattern:
                fields[name] = files_named(pattern, path if path.is_dir() else path.parent)
                if not fields[name]:
                    raise InputError(f"--{name} {pattern!r} matches no file; check it")
        recording = open_scan(path, [file for files in fields.values() for file in files])
        data = _swap_first_axes(recording.data) if self.transpose else recording.data
        check_scan(data)
        options = {name: value for name, value in recording.options.items() if value is not None}
        options |= self._given | {name: open_frames(files) for name, files in fields.items()}
        if self._angles is not None:
            options["angles"] = self._angles.of(data.shape[0], recording.places)
        if "angles" not in options:
            raise InputError("the file gives no angles; add --angles START:STOP, such as 0:180")
        return replace(recording, data=data, options=options)


def _swap_first_axes(data: Any) -> Any:
    if len(data.shape) != 3:
        return np.asarray(data).T
    return reordered(Volume.of(data).__getitem__, data.shape, data.dtype, [1, 0, 2])
