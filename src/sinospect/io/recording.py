"""A scan as a file holds it, with whatever the file says about how it was taken."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sinospect.arrays import Floats, Ints
from sinospect.io.angles import Angles
from sinospect.io.pages import with_each_page
from sinospect.volumes.volume import Volume

FIELDS = ("flats", "darks")
_MOST_ASPECT_ERROR = 0.005


@dataclass(frozen=True, kw_only=True, eq=False)
class Recording:
    """`data` is (views, columns) or (views, rows, columns), and may be read on demand.

    `options` holds keyword arguments of `detect`. If projections are missing, `places` has the
    place of each remaining one in the full series. `numbers` is (views, n), the numbers in each
    projection's file name. `notes` say what the reader decided.
    """

    data: Any
    options: dict[str, Any] = field(default_factory=dict)
    places: Ints | None = None
    numbers: Floats | None = None
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        given = ", ".join(name for name, value in self.options.items() if value is not None)
        return f"Recording({tuple(self.data.shape)} of {self.data.dtype}, with [{given}])"

    def angles_of(self, given: Angles, views: int) -> Floats:
        """Return each view's angle. Files whose names hold the given angles each get their own."""
        angles = given.of(views, self.places)
        if self.numbers is None or angles.shape != self.numbers.shape[:1] or len(angles) < 2:
            return angles
        ascending = np.sort(angles)
        tolerance = np.ptp(angles) / len(angles) / 2
        for named in self.numbers.T:
            shuffled = (np.diff(named) < 0).any() and (np.diff(named) > 0).any()
            if shuffled and np.abs(np.sort(named) - ascending).max() <= tolerance:
                return ascending[named.argsort().argsort()]
        return angles

    def changed(self, change: Any, note: str) -> "Recording":
        """Apply `change` to each (rows, columns) frame of the projections, flats and darks."""

        def apply(frames: Any) -> Any:
            if isinstance(frames, Volume):
                return with_each_page(frames, change)
            return None if frames is None else change(frames)

        options = self.options | {name: apply(self.options.get(name)) for name in FIELDS}
        return replace(self, data=apply(self.data), options=options, notes=(*self.notes, note))

    def with_square_pixels(self, width: float | None, height: float | None) -> "Recording":
        """Resample the rows to the columns' pitch, since every length is measured in one px."""
        if not (width and height) or len(self.data.shape) < 3 or self.data.shape[1] < 2:
            return self
        if abs(height / width - 1) <= _MOST_ASPECT_ERROR:
            return self
        import cv2  # slow to import

        size = self.data.shape[2], max(1, round(self.data.shape[1] * height / width))
        method = cv2.INTER_AREA if height < width else cv2.INTER_LINEAR
        return self.changed(
            lambda frame: cv2.resize(frame.astype(np.float32), size, interpolation=method),
            f"its pixels are not square, so its {self.data.shape[1]} rows became {size[1]}",
        )


def some_frames(frames: Any, chosen: Ints) -> Volume | None:
    """Return `frames[chosen]` without reading it, or None if none is chosen."""
    if not len(chosen):
        return None
    shape = (len(chosen), *frames.shape[1:])
    return Volume(shape=shape, dtype=np.dtype(frames.dtype), page=lambda k: frames[int(chosen[k])])


def exposed(frames: Any, among: Ints) -> Ints:
    """Return those of these frames that are not all zero, as a placeholder is."""
    return np.array([k for k in among.tolist() if np.any(frames[k])], dtype=np.intp)


def even_flat(data: Any, level: float | None) -> Floats | None:
    """Return the flat of projections that were evened out to a known white level."""
    return np.full(data.shape[1:], level, np.float32) if level and level > 0 else None


def before_and_after(count: int, views: int) -> Ints:
    """Return the `flat_views` of flats of which half came before the scan, and half after it."""
    return np.where(np.arange(count) < count / 2, 0, views)
