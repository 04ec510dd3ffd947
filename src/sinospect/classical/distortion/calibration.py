"""A saved correction: the displacement on a mesh over the whole image, whatever model gave it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import make_interp_spline

from sinospect.arrays import Floats, check_size
from sinospect.errors import InputError, naming
from sinospect.io.files import MOST_TEXT_BYTES, check_bytes, reading
from sinospect.io.results import write_whole
from sinospect.parallel.blas import one_blas_thread

FORMAT, VERSION = "sinospect-calibration", 1
LONGEST_SIDE = 32_766  # OpenCV's limit for remapping


def check_shape(shape: tuple[int, ...]) -> None:
    check_size(shape)
    if not 2 <= min(shape) <= max(shape) <= LONGEST_SIDE:
        raise InputError(f"the shape {shape} needs sides of 2 to {LONGEST_SIDE:,} px; check it")


def _interpolator(places: Floats, count: int) -> Floats:
    """Return the matrix from values at 0..count − 1 to their not-a-knot spline at `places`."""
    return make_interp_spline(np.arange(count), np.eye(count))(np.clip(places, 0, count - 1))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Calibration:
    """Where each pixel of the corrected image lies in the distorted one. x is the column.

    `shifts` is (2, m, n): the displacement along x and y in px, at nodes spread evenly from the
    first pixel to the last, with a bicubic spline between them. `covered` is the polygon (k, 2)
    around the dots, in the corrected image, where the grid's pitch is `pitch_px`.
    """

    shape: tuple[int, int]
    shifts: Floats
    covered: Floats
    pitch_px: float
    method: str

    def __repr__(self) -> str:
        return f"Calibration({self.method}, for {self.shape[1]} × {self.shape[0]} px)"

    def source_map(self) -> tuple[Floats, Floats]:
        """Return the column and the row to sample for each corrected pixel, as for cv2.remap."""
        return self._map

    @cached_property
    def _map(self) -> tuple[Floats, Floats]:
        rows, columns = (np.arange(size, dtype=np.float32) for size in self.shape)
        with one_blas_thread():
            down, across = (each.astype(np.float32) for each in self._weights(rows, columns))
            x, y = (down @ (shift @ across.T) for shift in self.shifts.astype(np.float32))
        return np.add(x, columns, out=x), np.add(y, rows[:, None], out=y)

    def _weights(self, rows: Floats, columns: Floats) -> list[Floats]:
        return [
            _interpolator(at * np.float64((n - 1) / (size - 1)), n)
            for at, size, n in zip((rows, columns), self.shape, self.shifts.shape[1:], strict=True)
        ]

    def distort_points(self, points: Floats) -> Floats:
        """Return where points (n, 2) of the corrected image lie in the distorted one."""
        down, across = self._weights(points[:, 1], points[:, 0])
        return points + ((down @ self.shifts) * across).sum(axis=-1).T

    def correct_points(self, points: Floats) -> Floats:
        """Return where points (n, 2) of the distorted image lie in the corrected one."""
        corrected = np.array(points, dtype=float)
        for _ in range(100):
            miss = points - self.distort_points(corrected)
            corrected += 0.8 * miss
            if np.abs(miss).max(initial=0) < 1e-5:
                break
        return corrected

    def check(self, shape: tuple[int, ...]) -> None:
        if tuple(shape) != self.shape:
            theirs, ours = (" × ".join(map(str, each[::-1])) for each in (shape, self.shape))
            raise InputError(
                f"the image is {theirs} px, but the calibration is for {ours} px; "
                "calibrate at this size, with the same binning and cropping"
            )

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Correct one image, grey or colour, and keep its type. The edge fills what is unseen."""
        self.check(image.shape[:2])
        if image.dtype.kind not in "buif":
            raise InputError(f"the image holds {image.dtype} values; save it as real numbers")
        exact = np.promote_types(image.dtype, np.float32)
        # A mask must not ring, and elsewhere cubic interpolation keeps edges sharper.
        kind = cv2.INTER_LINEAR if image.dtype == bool else cv2.INTER_CUBIC
        values = image.astype(exact, order="C")
        out = cv2.remap(values, *self._map, kind, borderMode=cv2.BORDER_REPLICATE)
        # Overshoot would turn low counts negative, or wrap integers around.
        low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        np.clip(out, low, high, out=out)
        return (out if image.dtype.kind == "f" else np.rint(out, out=out)).astype(image.dtype)

    def save(self, path: str | Path) -> None:
        content = {
            "format": FORMAT,
            "version": VERSION,
            "shape": self.shape,
            "method": self.method,
            "pitch_px": self.pitch_px,
            "covered": self.covered.round(2).tolist(),
            "shifts": self.shifts.round(4).tolist(),
        }
        write_whole(Path(path), json.dumps(content) + "\n")

    @classmethod
    def load(cls, path: str | Path) -> "Calibration":
        with naming(path), reading(Path(path), "a calibration"):
            check_bytes(Path(path), MOST_TEXT_BYTES)
            content = json.loads(Path(path).read_bytes())
            if not isinstance(content, dict) or content.get("format") != FORMAT:
                raise InputError(
                    "this is no calibration; give the calibration.json of `sinospect calibrate`"
                )
            if content["version"] != VERSION:
                raise InputError(
                    f"its format is version {content['version']}, not {VERSION}; "
                    "upgrade sinospect, or calibrate again"
                )
            rows, columns = map(int, content["shape"])
            check_shape((rows, columns))
            shifts = np.array(content["shifts"], dtype=float)
            meshed = shifts.ndim == 3 and len(shifts) == 2 and min(shifts.shape[1:]) >= 4
            if not meshed or not np.isfinite(shifts).all():
                raise InputError("its displacements are damaged; calibrate again")
            return cls(
                shape=(rows, columns),
                shifts=shifts,
                covered=np.array(content["covered"], dtype=float),
                pitch_px=float(content["pitch_px"]),
                method=str(content["method"]),
            )
