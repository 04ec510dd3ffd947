"""Opening a scan from its path, with options that override what the file says."""

from dataclasses import dataclass, make_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sinospect.errors import InputError
from sinospect.io.angles import Angles
from sinospect.io.formats.raw import reordered
from sinospect.io.recording import Recording
from sinospect.io.scans import open_frames, open_scan
from sinospect.io.series import files_named
from sinospect.scans.checks import check_scan
from sinospect.scans.options import FLAGS, KEYWORD_FLAGS
from sinospect.volumes.volume import Volume, span

_Flags: Any = make_dataclass(
    "_Flags",
    [
        (flag.name, bool, False) if flag.kind is bool else (flag.name, flag.kind | None, None)
        for flag in FLAGS
    ],
    frozen=True,
    kw_only=True,
)


@dataclass(frozen=True, kw_only=True)
class Source(_Flags):
    """A scan's options as they are typed: a field for each of `FLAGS`."""

    @cached_property
    def _angles(self) -> Angles | None:
        return Angles.parse(self.angles, self.include_endpoint) if self.angles else None

    @cached_property
    def _given(self) -> dict[str, Any]:
        options = {name: getattr(self, flag.name) for name, flag in KEYWORD_FLAGS.items()}
        options["values"] = self.values and str(self.values)
        if self.rows:
            try:
                options["rows"] = span(self.rows)
            except ValueError:
                raise InputError(f"--rows {self.rows!r} is not START:STOP, such as 10:20") from None
        if self.calibration:
            from sinospect.classical.distortion.calibration import Calibration  # slow to import

            options["calibration"] = Calibration.load(self.calibration)
        return {
            name: value
            for name, value in options.items()
            if value is not None and value is not False and value != ""
        }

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
        data, notes = recording.data, recording.notes
        listed = recording.options.get("angles") if self._angles is None else None
        if self.transpose:
            data = _swap_first_axes(data)
        elif listed is not None and data.shape[0] != np.size(listed) == data.shape[1]:
            data = _swap_first_axes(data)
            notes += ("the views are the second axis, as the file's angles fit only that",)
        check_scan(data, self.horizontal_axis or recording.options.get("horizontal_axis", False))
        options = {name: value for name, value in recording.options.items() if value is not None}
        options |= self._given | {name: open_frames(files, name) for name, files in fields.items()}
        if self.flats:
            options.pop("flat_views", None)
        if self._angles is not None:
            options["angles"] = recording.angles_of(self._angles, data.shape[0])
        if "angles" not in options:
            raise InputError("the file gives no angles; add --angles START:STOP, such as 0:180")
        return replace(recording, data=data, options=options, notes=notes)


def _swap_first_axes(data: Any) -> Any:
    if len(data.shape) != 3:
        return np.asarray(data).T
    return reordered(Volume.of(data).__getitem__, data.shape, data.dtype, [1, 0, 2])
