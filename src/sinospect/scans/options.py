"""The options of a scan. The command line's options and `Source` are derived from them."""

# ruff: noqa: RUF009

import math
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from sinospect.errors import InputError

if TYPE_CHECKING:
    from sinospect.classical.distortion.calibration import Calibration

Values = Literal["counts", "integrals"]


class Flag(NamedTuple):
    """How an option is typed on the command line or in a config."""

    name: str
    kind: Any
    metavar: str | None
    help: str


def _option(name: str, kind: Any, metavar: str | None, text: str, default: Any = None) -> Any:
    return field(default=default, metadata={"flag": Flag(name, kind, metavar, text)})


@dataclass(frozen=True, kw_only=True, eq=False)
class ScanOptions:
    """How a scan was taken. Rows, columns and the pixel size are those before any binning.

    Attributes:
        center: The column of the rotation axis. By default it is found from the data.
        values: "counts" or "integrals". By default it is told from the data.
        flats: One or many frames of the open beam, each the shape of a projection.
        darks: The same, with the beam off.
        flat_views: How many views were taken before each frame of `flats`. By default, flats
            that change part way are taken to be from before and after the scan.
        horizontal_axis: Whether the rotation axis runs along the images' rows. Each projection's
            two axes are then swapped first, and the other options refer to the swapped image.
        rows: The detector rows to use. By default all.
        binning: How many rows and columns to average into one. A px of the results is that wide.
        pixel_size_mm: The detector's pitch, for results in mm.
        source_axis_mm: For a fan or cone beam, the distance from the source to the rotation axis.
        source_detector_mm: For such a beam, the distance from the source to the detector.
        center_row: The row that the source faces. By default the middle one.
        roll_deg: The detector's turn about the beam. By default it is found from the data.
        calibration: A distortion to take out of each projection first.
    """

    center: float | None = _option(
        "center", float, "COLUMN", "The rotation axis, from 0. By default it is found."
    )
    values: Values | None = _option(
        "values", Values, None, "What the scan holds. By default it is told from the data."
    )
    flats: Any = _option(
        "flats", str, "PATH", "Open-beam frames: a file, a folder or a quoted pattern."
    )
    darks: Any = _option("darks", str, "PATH", "Dark frames: a file, a folder or a quoted pattern.")
    flat_views: Any = None
    horizontal_axis: bool = _option(
        "horizontal_axis", bool, None, "The rotation axis runs along the images' rows.", False
    )
    rows: slice | None = _option("rows", str, "START:STOP", "The detector rows to use.")
    binning: int = _option("bin", int, "N", "Average N by N pixels, for a quick look.", 1)
    pixel_size_mm: float | None = _option("pixel_size", float, "MM", "The detector's pitch.")
    source_axis_mm: float | None = _option(
        "source_axis", float, "MM", "A fan or cone beam's distance from the source to the axis."
    )
    source_detector_mm: float | None = _option(
        "source_detector", float, "MM", "Its distance from the source to the detector."
    )
    center_row: float | None = _option(
        "center_row", float, "ROW", "The row that the source faces. By default the middle one."
    )
    roll_deg: float | None = _option(
        "roll", float, "DEG", "The detector's turn about the beam. By default it is found."
    )
    calibration: "Calibration | None" = _option(
        "calibration", Path, "FILE", "A calibration.json, to undistort the projections."
    )

    def __post_init__(self) -> None:
        if self.values not in (None, "counts", "integrals"):
            raise InputError(f"--values is counts or integrals, not {self.values!r}")
        if self.values == "integrals" and (self.flats is not None or self.darks is not None):
            raise InputError("flats and darks apply to counts, not to --values integrals")
        lengths = (self.pixel_size_mm, self.source_axis_mm, self.source_detector_mm)
        if not all(length is None or 0 < length < math.inf for length in lengths):
            raise InputError(f"the pixel size and the distances must be positive, not {lengths}")
        if any(lengths[1:]) and not all(lengths):
            raise InputError(
                "a fan or cone beam needs --source-axis, --source-detector and --pixel-size"
            )
        if (self.source_axis_mm or 0) > (self.source_detector_mm or 0):
            raise InputError("the axis lies beyond the detector; swap the two distances")
        if not (self.binning >= 1 and self.binning % 1 == 0):
            raise InputError(f"--bin is a whole number from 1 up, not {self.binning}")
        if not abs(self.roll_deg or 0) < 45:
            raise InputError(
                f"--roll lies between -45 and 45 degrees, not {self.roll_deg}; "
                "for a quarter turn, add --horizontal-axis"
            )
        if not math.isfinite(self.center_row or 0):
            raise InputError(f"--center-row is a finite number, not {self.center_row}")

    @property
    def px_mm(self) -> float | None:
        """The size of one px, which is a binned detector pixel scaled to the axis."""
        if not self.pixel_size_mm:
            return None
        magnification = (self.source_detector_mm or 1) / (self.source_axis_mm or 1)
        return self.binning * self.pixel_size_mm / magnification

    @property
    def source_px(self) -> float | None:
        """The source's distance from the axis, or None for a parallel beam."""
        return self.source_axis_mm / self.px_mm if self.source_axis_mm and self.px_mm else None

    def binned(self, place: float) -> float:
        """Turn a row or a column of the input into one of the binned projections."""
        return (place + 0.5) / self.binning - 0.5 if self.binning > 1 else place

    def unbinned(self, place: float) -> float:
        """Turn a row or a column of the binned projections into one of the input."""
        return (place + 0.5) * self.binning - 0.5 if self.binning > 1 else place


KEYWORD_FLAGS: dict[str, Flag] = {
    each.name: each.metadata["flag"] for each in fields(ScanOptions) if each.metadata
}
"""The flag of each field of `ScanOptions`."""
FLAGS = (
    Flag("angles", str, "START:STOP|FILE", "The views' angles in degrees. STOP is left out."),
    Flag("include_endpoint", bool, None, "Include STOP."),
    Flag("transpose", bool, None, "The views are the second axis."),
    *KEYWORD_FLAGS.values(),
)
"""Those, after the flags that say how to read a scan's file."""
